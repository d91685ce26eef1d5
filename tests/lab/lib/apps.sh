# shellcheck shell=bash
# Real applications for the tests, which mount them into pods.

from_pypi() { /usr/bin/python3 -m pip install --quiet --no-input --root-user-action=ignore --target "$@"; }

from_conda_forge() {
  local client
  client=$(conda_client) || die "$2 comes from conda-forge, which needs micromamba, mamba or conda"
  "$client" create --quiet --yes --no-deps --prefix "$1" --override-channels --channel conda-forge "$2" >/dev/null
}

# from_apt FOLDER PACKAGE OTHER...: unpacks a package that would start a service, and installs its libraries and the others.
from_apt() {
  local libraries
  unpack_package "$2"
  mv "$cache/apt/$2" "$1"
  mapfile -t libraries < <(LC_ALL=C apt-cache depends "$2" | awk '$1 == "Depends:" && $2 ~ /^lib/ { print $2 }')
  apt_install --no-upgrade "${libraries[@]}" "${@:3}"
}

# install_app NAME: into $cache/apps/NAME, unless that version is there.
install_app() {
  local folder=$cache/apps/$1 package
  case $1 in
    patroni) package='patroni[zookeeper]==4.1.5' ;;
    flink) package=apache-flink-libraries==2.3.0 ;;
    # This package also carries Curator and Hadoop's elector.
    spark) package=pyspark==4.3.0 ;;
    solr) package=apache-solr=9.10.1 ;;
    celery) package='celery[redis]==5.5.3' ;;
    mosquitto | haproxy) package=$1 ;;
    mariadb) package=mariadb-server-core ;;
    traefik) package=traefik=3.7.1 ;;
    *) die "there is no application \"$1\"; there are patroni, flink, spark, solr, celery, mosquitto, traefik, haproxy and mariadb" ;;
  esac
  [[ ! -e $folder.installed || $(<"$folder.installed") != "$package" ]] || return 0
  say "installing $package into $folder"
  rm -rf "$folder" "$folder.installed"
  mkdir -p "$cache/apps"
  case $1 in
    patroni | celery) from_pypi "$folder" "$package" ;;
    flink | spark) from_pypi "$folder" --no-deps --no-compile "$package" ;;
    solr | traefik) from_conda_forge "$folder" "$package" ;;
    mosquitto) from_apt "$folder" "$package" python3-paho-mqtt ;;
    haproxy) from_apt "$folder" "$package" ;;
    mariadb) from_apt "$folder" "$package" mariadb-client ;;
  esac
  # The pods do not run as the owner of these files.
  chmod -R a+rX "$folder"
  echo "$package" >"$folder.installed"
}

# load_app NAME: loads the image of an application that `lab app` has installed.
load_app() {
  [[ -e $lab_source/images/apps/$1.sh && -e $cache/apps/$1.installed ]] || die "$1 has no image, or needs: lab app $1"
  assemble "$dir/$1.tar" source "$lab_source/images/apps/$1.sh"
  load_image "$dir/$1.tar"
}
