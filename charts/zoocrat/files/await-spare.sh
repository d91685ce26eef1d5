# shellcheck shell=bash
# await-spare SECONDS SERVER...: returns once the other servers can do without this one, for they
# have served for that long. A rollout stops the last server first, even if the others are not ready.
settled=$(($1 * 1000)) deadline=$((SECONDS + 75)) served_at=$SECONDS
shift

# Prints for how many milliseconds the server has served, or 0.
served_for() {
  if [[ $(ask "$1" mntr) =~ zk_uptime[[:space:]]([0-9]+) ]]; then echo "${BASH_REMATCH[1]}"; else echo 0; fi
}

# A drain evicts leaders along with this server. Their handovers must not wait for ZooKeeper to form a new quorum.
sleep 5

# Once no server has served for ten seconds, as when all are being removed, there is nothing to protect.
while ((SECONDS < deadline && SECONDS < served_at + 10)); do
  needed=0
  for server; do
    up=$(served_for "$server")
    if ((up > 0)); then served_at=$SECONDS; fi
    if [[ $server != "$HOSTNAME".* ]] && ((up < settled)); then needed=1; fi
  done
  ((needed)) || break
  sleep 1
done
