# shellcheck shell=bash
# Two network namespaces joined by one cable. Neither has a default route, so nothing gets out.
#
#   node-a  10.200.0.1, pods in 10.244.1.0/24, and the control plane
#   node-b  10.200.0.2, pods in 10.244.2.0/24

declare -A node_ip=([node-a]=10.200.0.1 [node-b]=10.200.0.2)
declare -A pod_net=([node-a]=10.244.1 [node-b]=10.244.2)
declare -A peer_of=([node-a]=node-b [node-b]=node-a)
service_range=10.96.0.0/16

netns_name() { echo "zoocrat-$name-$1"; }
netns_path() { echo "/run/netns/$(netns_name "$1")"; }
in_netns() { nsenter --net="$(netns_path "$1")" "${@:2}"; }

create_network() {
  local node peer
  # Without it, a reply between two pods of one node would miss kube-proxy's rules.
  [[ -d /proc/sys/net/bridge ]] || modprobe br_netfilter || die "the kernel lacks the module br_netfilter"
  for node in "${nodes[@]}"; do ip netns add "$(netns_name "$node")"; done
  in_netns node-a ip link add cable type veth peer name cable netns "$(netns_name node-b)"
  for node in "${nodes[@]}"; do
    peer=${peer_of[$node]}
    in_netns "$node" sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
    # A bridge with no address of its own borrows a pod's, and changes it when that pod goes.
    # The route to the Services only lets a connection get as far as kube-proxy's rules.
    in_netns "$node" ip -batch - <<END
link set lo up
address add ${node_ip[$node]}/24 dev cable
link set cable up
link add pods address 02:00:00:00:00:01 type bridge
address add ${pod_net[$node]}.1/24 dev pods
link set pods up
route add ${pod_net[$peer]}.0/24 via ${node_ip[$peer]}
route add $service_range dev pods
END
  done
}

# Kills what still runs in the namespace, and succeeds only once it finds nothing there.
drain_netns() {
  local pids
  mapfile -t pids < <(ip netns pids "$(netns_name "$1")")
  ((${#pids[@]})) || return 0
  kill -KILL "${pids[@]}"
  return 1
}

remove_network() {
  local node
  for node in "${nodes[@]}"; do
    [[ -e $(netns_path "$node") ]] || continue
    await "the processes of $node to end" drain_netns "$node"
    ip netns delete "$(netns_name "$node")"
  done
}

# Packets vanish in both directions. A link that went down would give senders an error at once,
# which a dead machine does not.
unplug() {
  local node
  for node in "${nodes[@]}"; do
    in_netns "$node" nft -f - <<END
table netdev unplugged {
  chain cable { type filter hook ingress device cable priority 0; policy drop; }
}
END
  done
}

plug_in() {
  local node
  for node in "${nodes[@]}"; do
    in_netns "$node" nft 'add table netdev unplugged; delete table netdev unplugged'
  done
}
