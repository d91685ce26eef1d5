# shellcheck shell=bash
image_name curlimages/curl:8.11.1
image_config '{"User": "100", "Env": ["PATH=/bin"], "Entrypoint": ["curl"]}'
add_busybox
add_program curl
