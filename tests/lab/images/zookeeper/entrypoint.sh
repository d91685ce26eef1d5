#!/bin/bash
# Keeps the official image's contract: root gives way to the user zookeeper, and zoo.cfg and myid
# are derived from ZOO_* variables unless they exist.
set -eu

state=("$ZOO_DATA_DIR" "$ZOO_DATA_LOG_DIR" "$ZOO_LOG_DIR")
mkdir -p "${state[@]}"

if ((EUID == 0)) && [[ ${1:-} == zkServer.sh ]]; then
  chown -R zookeeper "${state[@]}"
  exec nsenter -F -S 1000 -G 1000 -- "$0" "$@"
fi

settings() {
  local lines
  cat <<END
tickTime=$ZOO_TICK_TIME
initLimit=$ZOO_INIT_LIMIT
syncLimit=$ZOO_SYNC_LIMIT
dataDir=$ZOO_DATA_DIR
dataLogDir=$ZOO_DATA_LOG_DIR
maxClientCnxns=$ZOO_MAX_CLIENT_CNXNS
standaloneEnabled=$ZOO_STANDALONE_ENABLED
admin.enableServer=$ZOO_ADMINSERVER_ENABLED
autopurge.purgeInterval=$ZOO_AUTOPURGE_PURGEINTERVAL
autopurge.snapRetainCount=$ZOO_AUTOPURGE_SNAPRETAINCOUNT
${ZOO_4LW_COMMANDS_WHITELIST:+4lw.commands.whitelist=$ZOO_4LW_COMMANDS_WHITELIST}
END
  # Both variables hold lines of zoo.cfg, separated by any white space.
  read -rd '' -a lines <<<"${ZOO_SERVERS:-server.1=localhost:2888:3888;2181} ${ZOO_CFG_EXTRA:-}" || true
  printf '%s\n' "${lines[@]}"
}

[[ -f $ZOO_CONF_DIR/zoo.cfg ]] || settings >"$ZOO_CONF_DIR/zoo.cfg"
[[ -f $ZOO_DATA_DIR/myid ]] || echo "${ZOO_MY_ID:-1}" >"$ZOO_DATA_DIR/myid"

exec "$@"
