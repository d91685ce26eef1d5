# shellcheck shell=bash
# Holds a pod's namespaces open.
image_name pause:lab
image_config '{"User": "65535:65535", "Entrypoint": ["/sleep", "2147483647"]}'
install "$(type -P busybox)" sleep
