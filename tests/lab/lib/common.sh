# shellcheck shell=bash
# Where a lab lives, and the helpers that all its parts use.

say() { echo "lab: $*" >&2; }

die() {
  say "$@"
  exit 1
}

have() { type -P "$1" >/dev/null; }

# await WHAT CMD...: polls until CMD succeeds, for at most 90 seconds.
await() {
  local deadline=$((SECONDS + 90)) output
  until output=$("${@:2}" 2>&1); do
    ((SECONDS < deadline)) || die "gave up waiting for $1${output:+: $output}"
    sleep 0.1
  done
}

# spawn ID CMD...: starts a daemon in its own session, where the terminal's Ctrl-C cannot reach it.
spawn() (
  cd "$dir" || exit
  setsid env --default-signal "${@:2}" </dev/null >>"log/$1.log" 2>&1 &
  echo $! >"pid/$1"
)

# pid_of ID NODE: prints the daemon's pid if it runs. A reused pid is in another network namespace.
pid_of() {
  local pid
  [[ -O $dir && -s $dir/pid/$1 ]] && pid=$(<"$dir/pid/$1") &&
    [[ /proc/$pid/ns/net -ef $(netns_path "$2") ]] && echo "$pid"
}

# threads_are STATE PID: whether every thread that the process still has is in this state, as ps shows it.
threads_are() { [[ $(ps -L -o state= -p "$2") != *[^$1$'\n']* ]]; }

# end_processes PID...: kills them, and waits for the last thread of each. A process leaves its network namespace, and so
# the sight of pid_of, when its first thread ends. Its ports stay bound and its files open until its last thread ends.
end_processes() {
  local pid
  # A process may have ended by itself meanwhile.
  kill -KILL "$@" 2>/dev/null || true
  for pid; do await "process $pid to end" threads_are Z "$pid"; done
}

name=${LAB:-lab}
[[ $name =~ ^[a-z0-9-]{1,24}$ ]] || die "LAB must be 1 to 24 lower-case letters, digits or dashes, not \"$name\""

# The lab's folder is not under TMPDIR: sudo drops that variable, and the sockets in here need a short path.
dir=/tmp/zoocrat-lab-$name
cache=${LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/zoocrat-lab}

case $(uname -sm) in
  "Linux x86_64") arch=amd64 ;;
  "Linux aarch64") arch=arm64 ;;
  *) die "the lab needs Linux on amd64 or arm64, not $(uname -sm)" ;;
esac

export LAB=$name LAB_CACHE=$cache
