# shellcheck shell=bash
# Finds or installs the lab's programs. Each is linked into the cache, so root and the user run the same one.

etcd_version=3.6.5
coredns_version=1.12.1
crane_version=0.20.7
actionlint_version=1.7.7

# Packages that start no service, each after a file or program that shows it is not needed.
system_packages=(
  conntrack:conntrack
  curl:curl
  flake8:flake8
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
  xmllint:libxml2-utils # For the libraries that PostgreSQL needs.
  /usr/lib/python3/dist-packages/cryptography:python3-cryptography
  /usr/lib/python3/dist-packages/grpc:python3-grpcio
  /usr/lib/python3/dist-packages/kazoo:python3-kazoo
  /usr/lib/python3/dist-packages/pip:python3-pip
  /usr/lib/python3/dist-packages/psycopg2:python3-psycopg2
  /usr/lib/python3/dist-packages/redis:python3-redis
  /usr/share/java/curator-recipes.jar:libcurator-recipes-java
  /usr/share/zookeeper/bin/zkServer.sh:zookeeper
)

# Unpacked into the cache instead of installed: the packages of containerd, Prometheus and the registry start a
# service, and others can displace Docker's runtime or the system's busybox.
unpacked_programs=(
  busybox:busybox-static
  containerd:containerd
  containerd-shim-runc-v2:containerd
  ctr:containerd
  docker-registry:docker-registry
  lua5.1:lua5.1
  prometheus:prometheus
  promtool:promtool
  runc:runc
)
cni_plugins=(bridge host-local loopback)

downloaded_programs=(
  kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet kubectl helm etcd coredns crane actionlint
)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_static() { [[ $(LC_ALL=C ldd "$1" 2>&1) =~ "statically linked"|"not a dynamic executable" ]]; }

# suits PROGRAM FILE: whether the lab can use this copy of the program.
suits() {
  local minor=v${LAB_KUBERNETES%.*}.
  [[ -x $2 ]] || return
  case $1 in
    kubectl) [[ $(KUBECONFIG=/dev/null "$2" version --client 2>/dev/null) == "Client Version: $minor"* ]] ;;
    kube*) [[ $("$2" --version) == *" $minor"* ]] ;;
    helm) [[ $("$2" version --short 2>/dev/null) == "v${LAB_HELM%.*}"[.+]* ]] ;;
    etcd) [[ $("$2" --version) =~ Version:\ 3\.[4-9]\. ]] ;;
    busybox) is_static "$2" ;;
  esac
}

# link_first PROGRAM FILE...: links the first file that suits, unless the link is good already.
link_first() {
  local file link
  link=$(bin_of "$1")/$1
  for file in "$link" "${@:2}"; do
    if suits "$1" "$file"; then
      [[ $file == "$link" ]] || ln -sfn "$file" "$link"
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

# Ubuntu 22.04 and Debian 11 package ZooKeeper 3.4, which has no container nodes.
require_recent_zookeeper() {
  local version
  version=$(LC_ALL=C apt-cache policy zookeeper | awk '/Installed:|Candidate:/ && $2 != "(none)" { print $2; exit }')
  [[ $version ]] || die "apt has no package zookeeper; on Ubuntu, enable the component universe"
  dpkg --compare-versions "$version" ge 3.7 ||
    die "the lab needs ZooKeeper 3.7 or later, and this system packages $version; use Debian 12, Ubuntu 24.04 or later"
}

install_system_packages() {
  local entry sign missing=()
  for entry in "${system_packages[@]}"; do
    sign=${entry%:*}
    if [[ $sign == /* && -e $sign ]] || have "$sign"; then continue; fi
    [[ " ${missing[*]} " == *" ${entry#*:} "* ]] || missing+=("${entry#*:}")
  done
  if ((${#missing[@]})); then refresh_apt "${missing[@]}"; fi
  if have apt-cache; then require_recent_zookeeper; fi
  ((${#missing[@]})) || return 0
  apt_install "${missing[@]}"
}

apt_install() {
  say "installing with apt: $*"
  as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
    apt-get install -qq --no-install-recommends --no-remove "$@" >/dev/null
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

# PostgreSQL is unpacked, because its package would start a server. Its programs find their files in any folder.
unpack_postgresql() {
  local package programs=("$cache"/postgresql/usr/lib/postgresql/*/bin/{postgre[s],pg_isread[y]})
  ((${#programs[@]} < 2)) || return 0
  refresh_apt postgresql
  package=$(LC_ALL=C apt-cache depends postgresql | awk '$1 == "Depends:" && $2 ~ /^postgresql-[0-9]+$/ { print $2 }')
  unpack_package "$package"
  # Patroni needs the client's programs beside the server's.
  unpack_package "${package/-/-client-}"
  cp -a "$cache/apt/${package/-/-client-}/usr" "$cache/apt/$package"
  ln -sfn "$cache/apt/$package" "$cache/postgresql"
}

conda_package() {
  case $1 in
    kubectl) echo "kubernetes-client=$LAB_KUBERNETES" ;;
    kube*) echo "kubernetes-server=$LAB_KUBERNETES" ;;
    helm) echo "kubernetes-helm=$LAB_HELM" ;;
    *) echo "$1" ;;
  esac
}

conda_client() { type -P micromamba || type -P mamba || type -P conda; }

install_from_conda_forge() {
  local client package prefix
  client=$(conda_client) || return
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

install_from_maker() {
  local folder url sums
  folder=$(bin_of "$1")-releases/$1
  case $1 in
    kube*)
      url=https://dl.k8s.io/release/v$LAB_KUBERNETES/bin/linux/$arch/$1
      sums=$url.sha256
      ;;
    helm)
      url=https://get.helm.sh/helm-v$LAB_HELM-linux-$arch.tar.gz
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
    crane)
      url=https://github.com/google/go-containerregistry/releases/download/v$crane_version/go-containerregistry_Linux_${arch/amd64/x86_64}.tar.gz
      sums=${url%/*}/checksums.txt
      ;;
    actionlint)
      url=https://github.com/rhysd/actionlint/releases/download/v$actionlint_version/actionlint_${actionlint_version}_linux_$arch.tar.gz
      sums=${url%_linux_*}_checksums.txt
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
  mkdir -p "$cache/bin" "$(bin_of kubectl)" "$(bin_of helm)"
  install_system_packages
  for program in java javac jlink; do link_from_path "$program" || die "the JDK has no $program"; done
  install_unpacked_programs
  unpack_postgresql
  install_app patroni
  if ! link_cni_plugins; then
    unpack_package containernetworking-plugins
    link_cni_plugins || die "the package containernetworking-plugins lacks one of: ${cni_plugins[*]}"
  fi
  for program in "${downloaded_programs[@]}"; do
    link_from_path "$program" || install_from_conda_forge "$program" || install_from_maker "$program"
  done
}

require_tools() {
  local program
  for program in "${downloaded_programs[@]}" "${unpacked_programs[@]%:*}" java jlink; do
    [[ -x $(bin_of "$program")/$program ]] || die "$program is not set up; run: $0 tools"
  done
}
