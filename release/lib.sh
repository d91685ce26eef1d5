# shellcheck shell=bash
# What building and pushing a release have in common.

cd "$(dirname "$0")/.." || exit
dist=target/dist

say() { echo "release: $*" >&2; }

die() {
  say "$@"
  exit 1
}

# need PROGRAM WHAT: stops before any work is done if the program is missing.
need() { type -P "$1" >/dev/null || die "$1 is not on the PATH; install $2"; }

version=${VERSION:-$(sed -n 's/^version: //p' charts/zoocrat/Chart.yaml)}
version=${version#v}
# The version is both an image's tag and a chart's version.
[[ $version =~ ^(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){2}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$ ]] ||
  die "VERSION must be like 1.2.3 or 1.2.3-rc.1, not ${version@Q}"
