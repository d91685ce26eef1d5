# shellcheck shell=bash
# Two or three nodes that each have a cable to a switch, and a machine outside the cluster that has a cable to node-a.
# Each is a network namespace. None has a default route, so nothing gets out.
#
#   node-a  10.200.0.1 and fd00:200::1, pods in 10.244.1.0/24 and fd00:244:1::/64, and the control plane
#   node-b  10.200.0.2 and fd00:200::2, pods in 10.244.2.0/24 and fd00:244:2::/64
#   node-c  10.200.0.3 and fd00:200::3, pods in 10.244.3.0/24 and fd00:244:3::/64, with LAB_NODES=3
#   outside 10.200.1.2 and fd00:201::2
#
# The cables always carry both families. LAB_IP chooses the families that Kubernetes uses.

declare -A node_number=([node-a]=1 [node-b]=2 [node-c]=3)

# The first family is the primary family.
case $LAB_IP in
  ipv4) families=(4) ;;
  ipv6) families=(6) ;;
  dual) families=(4 6) ;;
esac

# Each of these functions takes a family, and also a node if its answer depends on the node.
by_family() { if (($1 == 4)); then echo "$2"; else echo "$3"; fi; }
node_ip() { by_family "$1" "10.200.0.${node_number[$2]}" "fd00:200::${node_number[$2]}"; }
pod_gateway() { by_family "$1" "10.244.${node_number[$2]}.1/24" "fd00:244:${node_number[$2]}::1/64"; }
pod_range() { by_family "$1" "10.244.${node_number[$2]}.0/24" "fd00:244:${node_number[$2]}::/64"; }
cluster_range() { by_family "$1" 10.244.0.0/16 fd00:244::/32; }
service_range() { by_family "$1" 10.96.0.0/16 fd00:96::/112; }
api_service_ip() { by_family "$1" 10.96.0.1 fd00:96::1; }

# for_families FUNCTION [NODE]: the function's answer for each of the cluster's families, with commas between.
for_families() {
  local family
  for family in "${families[@]}"; do "$1" "$family" "${@:2}"; done | paste -sd,
}

netns_name() { echo "zoocrat-$name-$1"; }
netns_path() { echo "/run/netns/$(netns_name "$1")"; }
in_netns() { nsenter --net="$(netns_path "$1")" "${@:2}"; }

create_network() {
  local node family
  # Without br_netfilter, a reply between two pods of one node would miss kube-proxy's rules.
  [[ -d /proc/sys/net/bridge ]] || modprobe br_netfilter || die "the kernel lacks the module br_netfilter"
  for node in "${nodes[@]}" switch; do ip netns add "$(netns_name "$node")"; done
  in_netns switch sysctl -qw net.bridge.bridge-nf-call-ip{,6}tables=0
  in_netns switch ip link add switch up type bridge mcast_snooping 0
  for node in "${nodes[@]}"; do
    in_netns switch ip link add "$node" up master switch type veth peer name cable netns "$(netns_name "$node")"
    # Detecting duplicates would keep each IPv6 address from use for its first second.
    in_netns "$node" sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-ip{,6}tables=1 \
      net.ipv6.conf.all.forwarding=1 net.ipv6.conf.{default,cable}.accept_dad=0
    # A bridge with no address of its own borrows a pod's, and changes it when that pod goes.
    in_netns "$node" ip -batch - <<END
link set lo up
address add $(node_ip 4 "$node")/24 dev cable
address add $(node_ip 6 "$node")/64 dev cable
link set cable up
link add pods address 02:00:00:00:00:01 type bridge
link set pods up
END
  done
  for node in "${nodes[@]}"; do
    for family in "${families[@]}"; do route_family "$family" "$node"; done
  done
  create_outside
}

create_outside() {
  ip netns add "$(netns_name outside)"
  in_netns node-a ip -batch - <<END
link add uplink type veth peer name uplink netns $(netns_name outside)
address add 10.200.1.1/24 dev uplink
address add fd00:201::1/64 dev uplink nodad
link set uplink up
END
  in_netns outside ip -batch - <<END
link set lo up
address add 10.200.1.2/24 dev uplink
address add fd00:201::2/64 dev uplink nodad
link set uplink up
route add $(node_ip 4 node-a) via 10.200.1.1
route add $(node_ip 6 node-a) via fd00:201::1
END
}

# The route to the Services only lets a connection get as far as kube-proxy's rules.
route_family() {
  local peer hook
  for peer in "${nodes[@]}"; do
    [[ $peer == "$2" ]] || in_netns "$2" ip route add "$(pod_range "$1" "$peer")" via "$(node_ip "$1" "$peer")"
  done
  in_netns "$2" ip -batch - <<END
address add $(pod_gateway "$1" "$2") dev pods
route add $(service_range "$1") dev cable
END
  # A connection that came before kube-proxy's rules would leave an entry in conntrack that translates nothing. For two
  # minutes, any other connection that drew the same source port would fail too.
  for hook in output forward; do
    in_netns "$2" nft "add table inet early; add chain inet early $hook { type filter hook $hook priority 10; };
      add rule inet early $hook $(by_family "$1" ip ip6) daddr $(service_range "$1") reject"
  done
}

# Kills what still runs in the namespace, and succeeds only once it finds nothing there.
drain_netns() {
  local pids
  mapfile -t pids < <(ip netns pids "$(netns_name "$1")")
  ((${#pids[@]})) || return 0
  end_processes "${pids[@]}"
  return 1
}

remove_network() {
  local node
  for node in "${all_nodes[@]}" outside switch; do
    [[ -e $(netns_path "$node") ]] || continue
    await "the processes of $node to end" drain_netns "$node"
    ip netns delete "$(netns_name "$node")"
  done
}

# lose PERCENT: that share of node-b's packets vanishes, in each direction. A link that went down would give senders an
# error at once, which a dead machine does not. Loss of less than all spares ARP, as a switch under load does.
lose() {
  [[ $1 =~ ^(100|[1-9][0-9]?)$ ]] || die "the loss must be a percentage from 1 to 100, not \"$1\""
  local rule=drop
  (($1 == 100)) || rule="meta l4proto { tcp, udp } numgen random mod 100 < $1 drop"
  plug_in
  in_netns switch nft "add table netdev faulty;
    add chain netdev faulty cable { type filter hook ingress device node-b priority 0; }; add rule netdev faulty cable $rule"
  in_netns node-b nft "add table netdev faulty;
    add chain netdev faulty cable { type filter hook ingress device cable priority 0; }; add rule netdev faulty cable $rule"
}

plug_in() {
  local end
  for end in switch node-b; do in_netns "$end" nft 'add table netdev faulty; delete table netdev faulty'; done
}
