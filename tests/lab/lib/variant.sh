# shellcheck shell=bash
# Which kind of cluster a lab is. The environment chooses, and a lab that is up remembers.

variant_settings=(LAB_KUBERNETES LAB_HELM LAB_PROXY LAB_IP LAB_DNS_CACHE LAB_NODES LAB_ZOOKEEPER)

save_variant() { declare -p "${variant_settings[@]}" >"$dir/variant"; }

# shellcheck source=/dev/null
case ${1:-} in
  up | with | tools | tool) ;;
  *) if [[ -O $dir && -f $dir/variant ]]; then source "$dir/variant"; fi ;;
esac

export LAB_KUBERNETES=${LAB_KUBERNETES:-1.34.3} LAB_HELM=${LAB_HELM:-4.2.0}
export LAB_PROXY=${LAB_PROXY:-iptables} LAB_IP=${LAB_IP:-ipv4} LAB_DNS_CACHE=${LAB_DNS_CACHE:-0}
export LAB_NODES=${LAB_NODES:-2} LAB_ZOOKEEPER=${LAB_ZOOKEEPER:-system}

# require_form VARIABLE PATTERN WORDS
require_form() { [[ ${!1} =~ ^($2)$ ]] || die "$1 must be $3, not \"${!1}\""; }

LAB_KUBERNETES=${LAB_KUBERNETES#v} LAB_HELM=${LAB_HELM#v}
require_form LAB_KUBERNETES '1\.[0-9]+\.[0-9]+' "a whole version, such as 1.30.3"
require_form LAB_HELM '[34]\.[0-9]+\.[0-9]+' "a whole version, such as 3.14.4"
require_form LAB_PROXY 'iptables|nftables' "iptables or nftables"
require_form LAB_IP 'ipv4|ipv6|dual' "ipv4, ipv6 or dual"
require_form LAB_DNS_CACHE '0|[1-9][0-9]{0,2}' "a number of seconds"
require_form LAB_NODES '2|3' "2 or 3"
require_form LAB_ZOOKEEPER 'system|3\.9' "system or 3.9"

# The class path of every ZooKeeper server that does not run in a pod. Version 3.9 comes with `lab app spark`.
export LAB_ZOOKEEPER_JARS=/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar:/usr/share/java/netty-codec.jar
newer_zookeeper=()
if [[ $LAB_ZOOKEEPER == 3.9 ]]; then
  newer_zookeeper=("$cache"/apps/spark/pyspark/jars/{zookeeper-{,jute-}3.9.,commons-io-}*.jar)
  ((${#newer_zookeeper[@]} == 3)) || die "ZooKeeper 3.9 is not installed; run: lab app spark"
  LAB_ZOOKEEPER_JARS=$(IFS=: && echo "${newer_zookeeper[*]}"):$LAB_ZOOKEEPER_JARS
fi

all_nodes=(node-a node-b node-c)
nodes=("${all_nodes[@]:0:LAB_NODES}")

# bin_of PROGRAM: the folder with the program's link. Each version has its own, so that different labs can run side by
# side.
bin_of() {
  case $1 in
    kube*) echo "$cache/bin-kubernetes-$LAB_KUBERNETES" ;;
    helm) echo "$cache/bin-helm-$LAB_HELM" ;;
    *) echo "$cache/bin" ;;
  esac
}

PATH=$(bin_of kubectl):$(bin_of helm):$cache/bin:$PATH:/usr/sbin:/sbin
