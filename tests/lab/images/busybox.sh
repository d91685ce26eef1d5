# shellcheck shell=bash
image_name busybox:1.37
image_config '{"Env": ["PATH=/bin"], "Cmd": ["sh"]}'
add_busybox
