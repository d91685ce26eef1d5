# shellcheck shell=bash
# Debian's server and its checker are one program, and only the checker's package starts no service.
image_name redis:7.4
image_config '{"Env": ["PATH=/bin"], "WorkingDir": "/data", "Cmd": ["redis-server"]}'
add_busybox
add_program redis-check-rdb
add_program redis-cli
mv bin/redis-check-rdb bin/redis-server
