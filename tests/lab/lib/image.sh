# shellcheck shell=bash
# Assembles container images from this machine's files, because the lab can reach no public registry.
#
# Every images/NAME.sh is a recipe, which `up` loads on all nodes. A recipe runs in the image's
# empty root folder, fills it, and describes the image with the functions below.

image_name() { tag=$1; }

# image_config JSON: the "config" object of the OCI image specification.
image_config() { config=$1; }

# image_owns UID PATH...: folders that belong to a user other than root.
image_owns() { owner=$1 owned=("${@:2}"); }

add_busybox() {
  local applet
  install -D "$cache/bin/busybox" bin/busybox
  for applet in $(bin/busybox --list); do [[ -e bin/$applet ]] || ln -s busybox "bin/$applet"; done
  install -D bin/busybox usr/bin/env
  install -d -m 1777 tmp
}

# Copies the shared libraries that these files need, each to the path it has on this machine.
add_libraries() {
  local library
  for library in $(ldd "$@" | awk '$2 == "=>" && $3 ~ /^\// { print $3 } $1 ~ /^\// && $2 ~ /^\(/ { print $1 }' | sort -u); do
    [[ $library == "$PWD"/* ]] || install -D "$library" ".$library"
  done
}

add_program() {
  local file
  file=$(type -P "$1") || die "an image needs $1, which is not installed"
  install -D "$file" "bin/$1"
  add_libraries "$file"
}

# A Java runtime in /opt/java, with the modules that ZooKeeper and Curator use.
add_java() {
  jlink --output opt/java --no-header-files --no-man-pages --add-modules \
    java.desktop,java.naming,java.security.jgss,java.sql,jdk.management,jdk.management.agent,jdk.unsupported
  add_libraries "$PWD"/opt/java/{bin/java,lib/server/libjvm.so,lib/lib{java,net,nio,zip}.so}
}

# add_jars NAME...: copies Debian's jars to /usr/share/java, with those that their manifests name.
add_jars() {
  local jar needed
  for jar; do
    jar=usr/share/java/$(basename "$jar" .jar).jar
    [[ ! -e $jar ]] || continue
    install -D -m 644 "/$jar" "$jar"
    for needed in $(class_path "$jar"); do
      if [[ -e /usr/share/java/${needed##*/} ]]; then add_jars "$needed"; fi
    done
  done
}

# A manifest folds its long lines, and marks each continuation with a space.
class_path() {
  busybox unzip -p "$1" META-INF/MANIFEST.MF | sed -z 's/\r//g; s/\n //g' | sed -n 's/^Class-Path: //p'
}

# assemble ARCHIVE CMD...: runs a recipe and writes the result in the format of `docker save`.
assemble() (
  archive=$1 owned=()
  work=$(mktemp -d)
  trap 'rm -rf "$work" "$archive.$$"' EXIT
  umask 022
  mkdir "$work/root"
  cd "$work/root" || exit
  "${@:2}"

  tar -cf ../layer.tar --numeric-owner --owner=0 --group=0 --anchored "${owned[@]/#/--exclude=.}" .
  if ((${#owned[@]})); then tar -rf ../layer.tar --numeric-owner --owner="$owner" --group="$owner" "${owned[@]/#/.}"; fi
  cd ..
  digest=$(sha256sum layer.tar)
  jq -n --arg arch "$arch" --argjson config "$config" --arg layer "sha256:${digest%% *}" \
    '{os: "linux", architecture: $arch, config: $config, rootfs: {type: "layers", diff_ids: [$layer]}}' >config.json
  jq -n --arg tag "$tag" '[{RepoTags: [$tag], Config: "config.json", Layers: ["layer.tar"]}]' >manifest.json
  # Another lab may be reading the archive.
  tar -cf "$archive.$$" manifest.json config.json layer.tar
  mv "$archive.$$" "$archive"
)

archive_of() {
  local image
  image=$(basename "$1" .sh)
  echo "$cache/images/${image/zookeeper/zookeeper-$LAB_ZOOKEEPER}.tar"
}

# An image is assembled again when a recipe, this file or the machine's set of packages has changed.
cache_images() {
  local key recipe archive
  key=$(find "$lab_source/images" "$lab_source/lib/image.sh" /var/lib/dpkg/status -type f -print0 | LC_ALL=C sort -z | xargs -0 cat | sha256sum)
  mkdir -p "$cache/images"
  for recipe in "$lab_source"/images/*.sh; do
    archive=$(archive_of "$recipe")
    if [[ -e $archive && -e $archive.key && $(<"$archive.key") == "$key" ]]; then continue; fi
    say "assembling the $(basename "$recipe" .sh) image"
    assemble "$archive" source "$recipe"
    echo "$key" >"$archive.key"
  done
}

load_image() {
  local node pid imports=()
  for node in "${nodes[@]}"; do
    node_ctr "$node" images import - <"$1" >/dev/null &
    imports+=($!)
  done
  for pid in "${imports[@]}"; do wait "$pid"; done
}

load_images() {
  local recipe
  for recipe in "$lab_source"/images/*.sh; do load_image "$(archive_of "$recipe")"; done
}

# Builds the image as a release does, and names it as the chart of the binary's version expects.
load_operator_image() {
  local version
  [[ -f $1 && -x $1 ]] || die "$1 is not a program"
  is_static "$1" || die "$1 needs shared libraries, and the image has none; build it with: make static"
  version=$("$(readlink -f "$1")" --version)
  "$lab_source/../../release/image" "$1" "$arch" "${version/ /:}" >"$dir/operator.tar"
  load_image "$dir/operator.tar"
}

# Loads the image, and puts the binary on the PATH of `run`, under its own name and as the kubectl plugin.
load_operator() {
  load_operator_image "$1"
  install "$1" "$dir/bin/zoocrat"
  ln -sfn zoocrat "$dir/bin/kubectl-zoocrat"
  ln -sfn zoocrat "$dir/bin/kubectl_complete-zoocrat"
}
