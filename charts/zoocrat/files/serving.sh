# shellcheck shell=bash disable=SC2016
ask() { timeout 2 bash -c 'exec 3<>"/dev/tcp/$0/2181" && printf "$1" >&3 && cat <&3' "$1" "$2"; }
serves() { [[ $(ask "$1" srvr) == *Mode:* ]]; }
others_serve() { for server; do [[ $server == "$HOSTNAME".* ]] || serves "$server" || return; done; }
