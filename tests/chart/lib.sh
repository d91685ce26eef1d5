# shellcheck shell=bash
# Functions for checks of what the chart renders, with no cluster. The checks run in a folder of tests/.

chart=../../charts/zoocrat

fail() {
  echo "$0: $*" >&2
  exit 1
}

render() { helm template zoocrat "$chart" --namespace zoocrat --kube-version 1.30.0 "$@"; }

# Turns YAML objects into one JSON array. Patching with nothing makes kubectl a converter.
to_json() { KUBECONFIG=/dev/null kubectl patch --local --filename - --type merge --patch '{}' --output json | jq --slurp .; }

# holds WHAT JSON FILTER [JQ_ARG...]
holds() { jq --exit-status "${@:3}" <<<"$2" >/dev/null || fail "expected that $1"; }

# refuses VALUES MESSAGE [FLAG]. Helm's linter ignores a template's refusal, so this renders.
refuses() {
  local output
  if output=$(render "${3:---set}" "$1" 2>&1); then fail "the chart accepts $1"; fi
  [[ $output == *"$2"* ]] || fail "the refusal of $1 lacks \"$2\": $output"
}
