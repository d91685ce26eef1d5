# shellcheck shell=bash
# Starting a lab, running commands in it, and removing it.

is_up() { pid_of node-a node-a >/dev/null; }

require_down() {
  ! is_up || die "the lab \"$name\" is already up; remove it with \"$0 down\", or name another with LAB=name"
}

# Replaces this process. Nothing that the command inherits points at the user's cluster or home.
run() {
  unset "${!HELM_@}" "${!KUBE@}" {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
  export ZOOCRAT_LAB=$dir PATH=$dir/bin:$PATH LAB_ADDRESS=$control_ip LAB_REGISTRY=$registry
  export SSL_CERT_FILE=$dir/pki/ca.crt DOCKER_CONFIG=$dir/home/docker
  export KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/home/kubectl KUBERC=off
  export HELM_CACHE_HOME=$dir/home/helm/cache HELM_CONFIG_HOME=$dir/home/helm/config HELM_DATA_HOME=$dir/home/helm/data
  # Bash starts a background command with SIGINT ignored.
  exec env --default-signal=INT,QUIT nsenter --net="$(netns_path node-a)" -- "$@"
}

lab_kubectl() (run kubectl --request-timeout=5s "$@")

routes_services() { in_netns "$1" busybox nc -w 1 "$(api_service_ip "${families[0]}")" 443 -e true; }

up() {
  local node program began=$SECONDS
  require_down
  # A lab that was killed, or that a reboot interrupted, leaves its folder behind.
  down
  mkdir -m 700 "$dir"
  mkdir "$dir"/{bin,log,pid}
  ln -s "$lab_source/lab" "$dir/bin/lab"
  save_variant

  say "starting ZooKeeper and Kubernetes $LAB_KUBERNETES ($LAB_PROXY, $LAB_IP, DNS cached for $LAB_DNS_CACHE s)"
  create_network
  configure_control_plane
  for program in etcd apiserver zookeeper registry; do launch "$program"; done
  favour_pods
  for node in "${nodes[@]}"; do boot_node "$node"; done
  load_images
  await_serving apiserver

  say "starting ${nodes[*]}"
  for node in "${nodes[@]}"; do launch_kubelet "$node"; done
  start_clients
  await_serving zookeeper
  await_serving registry
  await "the nodes to be Ready" lab_kubectl wait --for=condition=Ready --timeout=0 "${nodes[@]/#/node/}"
  await "the default service account" lab_kubectl get serviceaccount default
  for node in "${nodes[@]}"; do await "kube-proxy on $node" routes_services "$node"; done
  say "up after $((SECONDS - began)) s, in $dir"
}

heal() {
  plug_in
  start_api
  start_clients
}

down() {
  local node
  [[ ! -e $dir || (-O $dir && ! -L $dir) ]] || die "$dir is not the lab's own folder; remove it, or name another lab with LAB=name"
  [[ ! /proc/self/ns/net -ef $(netns_path node-a) ]] || die "down would end this very command; leave the lab first"
  for node in "${all_nodes[@]}"; do remove_node "$node"; done
  remove_network
  rm -rf --one-file-system "$dir"
}

keep_logs() {
  local kept
  [[ -d $dir/log ]] || return 0
  kept=$(mktemp -d /tmp/zoocrat-logs.XXXXXX)
  lab_kubectl get pods,services,events --all-namespaces --output=wide >"$kept/cluster.txt" 2>&1 || true
  # Pods come and go during the copy.
  cp -r "$dir/log/." "$kept" 2>/dev/null || true
  chown -R "${SUDO_UID:-0}:${SUDO_GID:-0}" "$kept"
  say "the logs are in $kept"
}

finish() {
  local status=$?
  # Neither a second Ctrl-C nor a closed terminal may cut the clean-up short.
  trap '' HUP INT TERM PIPE
  if ((status != 0)) && [[ ! -v interrupted ]]; then keep_logs || true; fi
  say "cleaning up" || true
  # Bash would report the command that down kills.
  disown -a
  down
  exit "$status"
}

with() {
  require_down
  trap finish EXIT
  trap 'interrupted=1; exit 129' HUP
  trap 'interrupted=1; exit 130' INT
  trap 'interrupted=1; exit 143' TERM
  up
  # The command runs in the background, because Bash runs no trap while it waits for a foreground command.
  run "$@" <&0 &
  wait $!
}
