# shellcheck shell=bash
# The programs that serve the whole cluster, as plain processes on node-a's network.

control_ip=$(node_ip "${families[0]}" node-a)
# As it stands before a port.
control_host=$(by_family "${families[0]}" "$control_ip" "[$control_ip]")
registry=$(node_ip 4 node-a):5000
api_clients=(controller-manager scheduler dns)

write_credentials() {
  local token key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
  mkdir "$dir/pki"
  # The server's certificate is not its own authority, because rustls refuses such a certificate.
  (
    cd "$dir/pki" || exit
    openssl ecparam -genkey -name prime256v1 -noout -out accounts.key
    openssl req -x509 "${key[@]}" -subj /CN=zoocrat-lab -keyout ca.key -out ca.crt
    openssl req -x509 "${key[@]}" -subj /CN=apiserver -keyout apiserver.key -out apiserver.crt \
      -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
      -addext "subjectAltName=IP:${registry%:*},IP:$control_ip,IP:$(api_service_ip "${families[0]}"),IP:127.0.0.1,DNS:kubernetes.default.svc"
  ) 2>>"$dir/log/openssl.log"
  token=$(openssl rand -hex 24)
  echo "$token,admin,admin,system:masters" >"$dir/pki/tokens.csv"
  (umask 077 && cat >"$dir/kubeconfig") <<END
apiVersion: v1
kind: Config
current-context: lab
contexts:
- name: lab
  context: {cluster: lab, user: admin}
clusters:
- name: lab
  cluster:
    server: https://$control_host:6443
    certificate-authority: $dir/pki/ca.crt
users:
- name: admin
  user:
    token: "$token"
END
}

configure_control_plane() {
  write_credentials
  cat >"$dir/zoo.cfg" <<END
dataDir=$dir/zookeeper
clientPort=2181
tickTime=500
maxSessionTimeout=60000
maxClientCnxns=0
4lw.commands.whitelist=*
admin.enableServer=false
END
  cat >"$dir/Corefile" <<END
. {
  bind $control_ip
  errors
  ready 127.0.0.1:8181
  kubernetes cluster.local in-addr.arpa ip6.arpa {
    kubeconfig $dir/kubeconfig lab
    ttl $((LAB_DNS_CACHE ? LAB_DNS_CACHE : 5))
  }
  $( ((LAB_DNS_CACHE == 0)) || echo "cache $LAB_DNS_CACHE")
}
END
  # The registry borrows the API server's certificate, which names this address too.
  cat >"$dir/registry.yaml" <<END
version: 0.1
storage: {filesystem: {rootdirectory: registry}}
http:
  addr: $registry
  tls: {certificate: pki/apiserver.crt, key: pki/apiserver.key}
END
}

launch() {
  local command
  case $1 in
    etcd)
      command=(etcd --data-dir=etcd --listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379)
      # Older versions of etcd cannot be asked for a watch's progress, and the API server's new watches would time out.
      if [[ $(etcd --version) =~ Version:\ 3\.[45]\. ]]; then
        command+=(--experimental-watch-progress-notify-interval=250ms)
      fi
      ;;
    zookeeper)
      command=(java -Xmx512m -XX:-UsePerfData -cp "$LAB_ZOOKEEPER_JARS"
        org.apache.zookeeper.server.ZooKeeperServerMain zoo.cfg)
      ;;
    apiserver)
      command=(kube-apiserver --advertise-address="$control_ip" --etcd-servers=http://127.0.0.1:2379
        --tls-cert-file=pki/apiserver.crt --tls-private-key-file=pki/apiserver.key
        --token-auth-file=pki/tokens.csv --client-ca-file=pki/ca.crt --authorization-mode=RBAC
        --service-account-issuer=https://kubernetes.default.svc
        --service-account-key-file=pki/accounts.key --service-account-signing-key-file=pki/accounts.key
        --service-cluster-ip-range="$(for_families service_range)" --kubelet-preferred-address-types=InternalIP
        --enable-admission-plugins=OwnerReferencesPermissionEnforcement)
      ;;
    controller-manager)
      command=(kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --root-ca-file=pki/ca.crt
        --service-account-private-key-file=pki/accounts.key --flex-volume-plugin-dir="$dir/volume-plugins")
      ;;
    scheduler) command=(kube-scheduler --kubeconfig=kubeconfig --leader-elect=false) ;;
    dns) command=(coredns -conf Corefile) ;;
    registry) command=(docker-registry serve registry.yaml) ;;
  esac
  spawn "$1" nsenter --net="$(netns_path node-a)" "${command[@]}"
}

get() { in_netns "${2:-node-a}" curl --disable --noproxy '*' --fail --silent --show-error --insecure --max-time 2 "$1"; }

serves() {
  case $1 in
    etcd) get http://127.0.0.1:2379/health ;;
    zookeeper) [[ $(in_netns node-a busybox nc -w 2 "$control_ip" 2181 <<<srvr) == *Mode:* ]] ;;
    apiserver) get "https://$control_host:6443/readyz" ;;
    controller-manager) get https://127.0.0.1:10257/healthz ;;
    scheduler) get https://127.0.0.1:10259/healthz ;;
    dns) get http://127.0.0.1:8181/ready ;;
    registry) get "https://$registry/v2/" ;;
  esac
}

await_serving() { await "$1 to serve (see its log, $1.log)" serves "$1"; }

is_stopped() { ! pid_of "$1" "${2:-node-a}" >/dev/null; }

# SIGKILL, as in a crash. After SIGTERM the API server would serve its open watches for another minute.
crash() {
  local pid
  pid=$(pid_of "$1" node-a) || return 0
  end_processes "$pid"
}

# Clients that outlive the API server retry their watches up to a minute late. The controller manager would meanwhile
# miss the nodes' heartbeats, and mark healthy pods unready. On a real cluster it loses its Lease and starts afresh.
stop_api() {
  local program node
  for program in apiserver "${api_clients[@]}"; do crash "$program"; done
  for node in "${nodes[@]}"; do crash_on "$node" kube-proxy; done
}

start_api() {
  if is_stopped apiserver; then launch apiserver; fi
  await_serving apiserver
}

save_etcd() {
  local pid
  pid=$(pid_of etcd node-a)
  kill -STOP "$pid"
  # A thread that is in the middle of a write stops only after that write.
  await "etcd to stop" threads_are T "$pid"
  cp -aT "$dir/etcd" "$dir/etcd-saved"
  kill -CONT "$pid"
}

# Revisions go back, as after `etcdutl snapshot restore` without --bump-revision. Kubernetes' own programs are
# restarted.
restore_etcd() {
  local node
  [[ -d $dir/etcd-saved ]] || die "there is nothing to restore; run save-etcd first"
  stop_api
  for node in "${nodes[@]}"; do crash_on "$node" kubelet; done
  crash etcd
  rm -r "$dir/etcd"
  mv "$dir/etcd-saved" "$dir/etcd"
  launch etcd
  start_api
  for node in "${nodes[@]}"; do launch_kubelet "$node"; done
  start_clients
}

# Starts the API server's clients that do not run, and waits until all serve.
start_clients() {
  local program node
  for program in "${api_clients[@]}"; do
    if is_stopped "$program"; then launch "$program"; fi
  done
  for node in "${nodes[@]}"; do
    if is_stopped "kube-proxy-$node" "$node"; then launch_proxy "$node"; fi
  done
  for program in "${api_clients[@]}"; do await_serving "$program"; done
  for node in "${nodes[@]}"; do await "kube-proxy on $node" proxy_has_synced "$node"; done
}
