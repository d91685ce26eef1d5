# shellcheck shell=bash
# Finds or installs the lab's programs. Each is linked into $cache/bin, so root and the user run the same one.

kubernetes_version=1.34.3
helm_version=4.2.0
etcd_version=3.6.5
coredns_version=1.12.1

# Packages that start no service, each after a file or program that shows it is not needed.
system_packages=(
  conntrack:conntrack
  curl:curl
  ip:iproute2
  iptables:iptables
  javac:default-jdk-headless
  jlink:default-jdk-headless
  jq:jq
  luacheck:lua-check
  nft:nftables
  openssl:openssl
  pgrep:procps
  redis-check-rdb:redis-tools
  shellcheck:shellcheck
  strip:binutils
  /usr/lib/python3/dist-packages/kazoo:python3-kazoo
  /usr/share/java/curator-recipes.jar:libcurator-recipes-java
  /usr/share/zookeeper/bin/zkServer.sh:zookeeper
)

# Unpacked into the cache instead of installed: the packages of containerd and Prometheus start a
# service, and others can displace Docker's runtime or the system's busybox.
unpacked_programs=(
  busybox:busybox-static
  containerd:containerd
  containerd-shim-runc-v2:containerd
  ctr:containerd
  lua5.1:lua5.1
  prometheus:prometheus
  promtool:promtool
  runc:runc
)
cni_plugins=(bridge host-local loopback)

released_programs=(kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet kubectl helm etcd coredns)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_static() { [[ $(LC_ALL=C ldd "$1" 2>&1) =~ "statically linked"|"not a dynamic executable" ]]; }

# suits PROGRAM FILE: whether that copy is one the lab can use.
suits() {
  local minor=v${kubernetes_version%.*}.
  [[ -x $2 ]] || return
  case $1 in
    kubectl) [[ $(KUBECONFIG=/dev/null "$2" version --client 2>/dev/null) == "Client Version: $minor"* ]] ;;
    kube*) [[ $("$2" --version) == *" $minor"* ]] ;;
    helm) [[ $("$2" version --short 2>/dev/null) =~ ^v(3\.(1[4-9]|[2-9][0-9])|4)\. ]] ;;
    etcd) [[ $("$2" --version) =~ Version:\ 3\.[4-9]\. ]] ;;
    busybox) is_static "$2" ;;
  esac
}

# link_first PROGRAM FILE...: links the first file that suits, unless the link is good already.
link_first() {
  local file
  for file in "$cache/bin/$1" "${@:2}"; do
    if suits "$1" "$file"; then
      [[ $file == "$cache/bin/$1" ]] || ln -sfn "$file" "$cache/bin/$1"
      return 0
    fi
  done
  return 1
}

link_from_path() {
  local candidates
  mapfile -t candidates < <(type -aP "$1")
  link_first "$1" "${candidates[@]}"
}

refresh_apt() {
  [[ ! -v apt_is_fresh ]] || return 0
  have apt-get || die "only Debian and Ubuntu are set up automatically; this machine lacks: $*"
  as_root apt-get update -qq
  apt_is_fresh=1
}

install_system_packages() {
  local entry sign missing=()
  for entry in "${system_packages[@]}"; do
    sign=${entry%:*}
    if [[ $sign == /* && -e $sign ]] || have "$sign"; then continue; fi
    [[ " ${missing[*]} " == *" ${entry#*:} "* ]] || missing+=("${entry#*:}")
  done
  ((${#missing[@]})) || return 0
  say "installing with apt: ${missing[*]}"
  refresh_apt "${missing[@]}"
  as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
    apt-get install -qq --no-install-recommends --no-remove "${missing[@]}" >/dev/null
}

unpack_package() {
  local folder=$cache/apt/$1
  say "unpacking the apt package $1 into $folder"
  refresh_apt "$1"
  rm -rf "$folder"
  mkdir -p "$folder"
  (cd "$folder" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1" && dpkg-deb -x ./*.deb . && rm ./*.deb)
}

# Looks in every package, because Debian 12 has promtool in prometheus and no package of that name.
link_unpacked() { link_first "$1" "$cache"/apt/*/{usr/,}{bin,sbin}/"$1"; }

install_unpacked_programs() {
  local entry program package
  for entry in "${unpacked_programs[@]}"; do
    program=${entry%:*} package=${entry#*:}
    if link_from_path "$program" || link_unpacked "$program"; then continue; fi
    unpack_package "$package"
    link_unpacked "$program" || die "the package $package has no usable $program"
  done
}

link_cni_plugins() {
  local folder plugin
  for folder in /usr/lib/cni /opt/cni/bin "$cache/apt/containernetworking-plugins/usr/lib/cni"; do
    for plugin in "${cni_plugins[@]}"; do [[ -x $folder/$plugin ]] || continue 2; done
    ln -sfn "$folder" "$cache/cni"
    return 0
  done
  return 1
}

conda_package() {
  case $1 in
    kubectl) echo "kubernetes-client=$kubernetes_version" ;;
    kube*) echo "kubernetes-server=$kubernetes_version" ;;
    helm) echo "kubernetes-helm=$helm_version" ;;
    *) echo "$1" ;;
  esac
}

install_from_conda_forge() {
  local client package prefix
  client=$(type -P micromamba mamba conda | sed -n 1p) || true
  [[ $client ]] || return
  package=$(conda_package "$1")
  prefix=$cache/conda/${package/=/-}
  if link_first "$1" "$prefix/bin/$1"; then return 0; fi
  say "installing $package from conda-forge into $prefix"
  rm -rf "$prefix"
  "$client" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$package" >/dev/null &&
    link_first "$1" "$prefix/bin/$1"
}

# fetch URL SUMS_URL FILE: downloads a file whose SHA-256 its maker lists.
fetch() {
  local sums sum
  say "downloading $1"
  curl --fail --location --retry 3 --progress-bar --output "$3" "$1"
  sums=$(curl --fail --location --retry 3 --silent --show-error "$2")
  sum=$(sha256sum <"$3")
  [[ $sums == *"${sum%% *}"* ]] || die "$1 does not match its checksum in $2; try again"
}

install_from_release() {
  local folder=$cache/releases/$1 url sums
  case $1 in
    kube*)
      url=https://dl.k8s.io/release/v$kubernetes_version/bin/linux/$arch/$1
      sums=$url.sha256
      ;;
    helm)
      url=https://get.helm.sh/helm-v$helm_version-linux-$arch.tar.gz
      sums=$url.sha256sum
      ;;
    etcd)
      url=https://github.com/etcd-io/etcd/releases/download/v$etcd_version/etcd-v$etcd_version-linux-$arch.tar.gz
      sums=${url%/*}/SHA256SUMS
      ;;
    coredns)
      url=https://github.com/coredns/coredns/releases/download/v$coredns_version/coredns_${coredns_version}_linux_$arch.tgz
      sums=$url.sha256
      ;;
  esac
  rm -rf "$folder"
  mkdir -p "$folder"
  fetch "$url" "$sums" "$folder/download"
  if [[ $url == *gz ]]; then
    tar -xzf "$folder/download" -C "$folder" --no-same-owner
  else
    install -m 755 "$folder/download" "$folder/$1"
  fi
  rm "$folder/download"
  link_first "$1" "$folder/$1" "$folder"/*/"$1" || die "$url has no usable $1"
}

install_tools() {
  local program
  mkdir -p "$cache/bin"
  install_system_packages
  for program in java javac jlink; do link_from_path "$program" || die "the JDK has no $program"; done
  install_unpacked_programs
  if ! link_cni_plugins; then
    unpack_package containernetworking-plugins
    link_cni_plugins || die "the package containernetworking-plugins lacks one of: ${cni_plugins[*]}"
  fi
  for program in "${released_programs[@]}"; do
    link_from_path "$program" || install_from_conda_forge "$program" || install_from_release "$program"
  done
}

require_tools() {
  local program
  for program in "${released_programs[@]}" "${unpacked_programs[@]%:*}" java jlink; do
    [[ -x $cache/bin/$program ]] || die "$program is not set up; run: $0 tools"
  done
}
