# shellcheck shell=bash
# A node: containerd, the kubelet and kube-proxy, in mount and PID namespaces of their own.
# When the node's first process ends, the kernel ends every container and drops every mount.

# node_init NODE: the pid of the node's first process, as this machine sees it.
node_init() {
  local parent
  parent=$(pid_of "$1" "$1") && pgrep --parent "$parent"
}

spawn_on() { spawn "$2-$1" nsenter --target "$(node_init "$1")" --net --mount --pid "${@:3}"; }

node_ctr() {
  nsenter --target "$(node_init "$1")" --net --mount --pid \
    ctr --address "$dir/$1/containerd.sock" --namespace k8s.io "${@:2}"
}

configure_node() {
  local home=$dir/$1 ranges
  ranges=$(for_families pod_range "$1" | jq --raw-input --compact-output 'split(",") | map([{subnet: .}])')
  mkdir -p "$home/cni"
  cat >"$home/cni/pods.conflist" <<END
{
  "cniVersion": "0.4.0",
  "name": "pods",
  "plugins": [{
    "type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true,
    "ipam": {"type": "host-local", "ranges": $ranges}
  }]
}
END
  cat >"$home/containerd.toml" <<END
version = 2
root = "$home/containerd/root"
state = "$home/containerd/state"
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = "$home/containerd.sock"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:lab"
disable_apparmor = true
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$cache/cni"
conf_dir = "$home/cni"
END
  cat >"$home/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$home/containerd.sock
podLogsDir: $dir/log/pods-$1
volumePluginDir: $dir/volume-plugins
clusterDomain: cluster.local
clusterDNS: ["$control_ip"]
resolvConf: ""
# Only the lab's own networks can reach the kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# The machine is shared, so the kubelet manages none of its cgroups, memory or disk.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
# Without cgroups for QoS, 1.34 panics when it takes a force-deleted pod for one that is being resized.
featureGates: {InPlacePodVerticalScaling: false}
failSwapOn: false
oomScoreAdj: 0
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
END
}

# A real kubelet gives its pods most of a busy machine. Here each daemon has a session of its own, which the scheduler
# weighs like all pods together, so they would starve. The first branch is for cgroup v1, and the second for v2.
favour_pods() {
  if [[ -e /sys/fs/cgroup/cpu/cpu.shares ]]; then
    mkdir -p /sys/fs/cgroup/cpu/k8s.io
    echo 8192 >/sys/fs/cgroup/cpu/k8s.io/cpu.shares
  elif grep -qsw cpu /sys/fs/cgroup/cgroup.subtree_control; then
    mkdir -p /sys/fs/cgroup/k8s.io
    echo 800 >/sys/fs/cgroup/k8s.io/cpu.weight
  fi
}

boot_node() {
  local home=$dir/$1
  configure_node "$1"
  spawn "$1" nsenter --net="$(netns_path "$1")" unshare --mount --pid --fork --mount-proc \
    "$lab_source/lib/node-init" "$home/booted"
  await "$1 to boot" test -e "$home/booted"
  spawn_on "$1" containerd env SSL_CERT_FILE="$dir/pki/ca.crt" containerd --config "$home/containerd.toml"
  await "containerd on $1" node_ctr "$1" --connect-timeout 200ms version
}

launch_kubelet() {
  local home=$dir/$1
  spawn_on "$1" kubelet kubelet --kubeconfig="$dir/kubeconfig" --hostname-override="$1" \
    --config="$home/kubelet.yaml" --node-ip="$(for_families node_ip "$1")" \
    --root-dir="$home/kubelet" --cert-dir="$home/pki"
}

launch_proxy() {
  # The size of the conntrack table is the whole machine's.
  spawn_on "$1" kube-proxy kube-proxy --kubeconfig="$dir/kubeconfig" --hostname-override="$1" \
    --proxy-mode="$LAB_PROXY" --cluster-cidr="$(for_families cluster_range)" --conntrack-max-per-core=0
}

# Older versions of kube-proxy have one series for both families.
proxy_has_synced() {
  local synced="kubeproxy_sync_proxy_rules_last_timestamp_seconds(\{ip_family=\"IPv${families[0]}\"\})? [1-9]"
  [[ $(get http://127.0.0.1:10249/metrics "$1") =~ $synced ]]
}

# crash_on NODE PROGRAM. kube-proxy's rules stay, and so do a kubelet's pods. The recorded process is nsenter, which
# ends only after the last thread of the child that it has put into the node.
crash_on() {
  local parent
  parent=$(pid_of "$2-$1" "$1") || return 0
  pkill -KILL --parent "$parent"
  await "$2 on $1 to end" is_stopped "$2-$1" "$1"
}

node_is_gone() { ! pid_of "$1" "$1" >/dev/null; }

remove_node() {
  local init task cgroup
  if init=$(node_init "$1"); then
    kill -KILL "$init"
    await "$1 to end" node_is_gone "$1"
  fi
  # Cgroups outlive their processes. The patterns cover cgroup v2 and v1.
  for task in "$dir/$1"/containerd/state/io.containerd.runtime.v2.task/k8s.io/*; do
    for cgroup in /sys/fs/cgroup/{,*/}k8s.io/"${task##*/}"; do
      if [[ -d $cgroup ]]; then await "$cgroup to empty" rmdir "$cgroup"; fi
    done
  done
  # The kernel refuses this while another lab has containers there.
  rmdir /sys/fs/cgroup/{,*/}k8s.io 2>/dev/null || true
}
