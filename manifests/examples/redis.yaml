# A Redis primary with two replicas. Write to the Service redis-leader, read from redis-followers, and
# switch over with `kubectl zoocrat step-down redis`. A listener beside each server promotes and repoints it.
#
# In a step-down or a rollout the old primary refuses writes, and waits until a replica has them all.
# Then the replica with the most leads, so no acknowledged write is lost.
#
# A crash can lose some, because Redis acknowledges a write before any replica has it. So can a handover
# in which no replica catches up within 20 seconds.
#   - With a replica that keeps up, the last milliseconds are lost.
#   - A replica that falls about 10 seconds behind is unready: it neither leads nor serves reads. So that
#     much can be lost if the primary goes while the only replica left is falling behind.
#   - A primary that is cut off from both replicas acknowledges writes for 5 seconds more.
#   - A replica that cannot reach the primary does not know how far behind it is. If the primary and the
#     other replica both go, it leads with what it has.
#
# If no server with recent data is left, nobody leads. To go on with what there is, delete the election
# and apply this file again. The data is in an emptyDir: use a volumeClaimTemplate if it must outlive all
# three pods. The scripts keep one key of their own, in database 15.
#
# With the node agent of docs/connections.md, clients' open connections follow the primary however it goes. Without it
# the election says Stalled, and they follow only if the old primary can still close them.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: redis
spec:
  path: /databases/{namespace}/redis
  podSelector:
    matchLabels:
      app: redis
  # The kernel would accept a connection for a server that hangs, so this asks for a PING.
  probe:
    httpGet: {port: events, path: /cgi-bin/ping}
    periodMilliseconds: 1000
    timeoutMilliseconds: 2000
  candidates:
    check:
      httpGet: {port: events, path: /cgi-bin/position}
      timeoutMilliseconds: 2000
  staleConnections: Reset
  service:
    followers: true
    ports:
      - port: 6379
  listener:
    port: events
    path: /cgi-bin/event
    timeoutSeconds: 25
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: redis-listener
data:
  common: |
    # Each argument after the host is a command.
    ask_at() { host=$1; shift; printf '%s\r\n' "$@" | nc -w 1 "$host" 6379 | tr -d '\r'; }
    ask() { ask_at 127.0.0.1 "$@"; }
    reply() { printf 'Status: %s\r\n\r\n%s\n' "$1" "${2:-}"; }
    # A position is a term's token and then an offset, since offsets can be compared only within a term. Each second
    # the primary stores its own with the data, as a stamp. That tells the term, and outlasts a restart, which an
    # offset does not.
    stamp_at() { ask_at "$1" 'SELECT 15' 'GET zoocrat:position' | sed -n '3{/^[0-9]*$/p}'; }
    offset_at() {
      ask_at "$1" 'INFO replication' |
        awk -F : '/^(slave|master)_repl_offset/ { print substr("0000000000000000000" $2, length($2) + 1); exit }'
    }
    is_less() { [ ${#1} -lt ${#2} ] || { [ ${#1} = ${#2} ] && [ "$1" \< "$2" ]; }; }
    position_at() {
      offset=$(offset_at "$1")
      [ -n "$offset" ] || return 0
      stamp=$(stamp_at "$1") live=${stamp%???????????????????}$offset
      if is_less "$live" "$stamp"; then echo "$stamp"; else echo "$live"; fi
    }
    stamp() {
      token=$(cat /tmp/leads) && offset=$(offset_at 127.0.0.1) && [ -n "$token" ] && [ -n "$offset" ] &&
        [ "$(ask 'SELECT 15' "SET zoocrat:position $token$offset" | grep -c OK)" = 2 ] && touch /tmp/stamped
    }
    followed() { ask ROLE | awk 'NR == 3 { role = $0 } NR == 5 && role == "slave" && $0 != "127.0.0.1"'; }
  ping: |
    #!/bin/sh
    . ./common
    is_stuck() { [ -e /tmp/leads ] && [ $(($(date +%s) - $(stat -c %Y /tmp/stamped))) -gt 30 ]; }
    if [ "$(ask PING)" != +PONG ]; then reply 503 'no PONG'
    elif is_stuck; then reply 503 'no replica, so writes are refused'
    else reply 200; fi
  position: |
    #!/bin/sh
    . ./common
    position=$(position_at 127.0.0.1)
    if [ -n "$position" ] && [ "$(ask PING)" = +PONG ]; then reply 200 "$position"; else reply 503 'no offset'; fi
  ready: |
    #!/bin/sh
    # A server is Ready if it has what its primary had when this last ran. So a rollout waits for each to sync.
    . ./common
    goal=$(cat /data/goal 2>/dev/null) ours=$(stamp_at 127.0.0.1) primary=$(followed)
    theirs=${primary:+$(stamp_at "$primary")}
    ! is_less "$goal" "$theirs" || echo "$theirs" >/data/goal
    # Before an election's first term, any data will do.
    if [ "$(cat /tmp/term 2>/dev/null)" = 0 ]; then reply 200
    elif [ -n "$ours" ] && ! is_less "$ours" "$goal"; then reply 200
    else reply 503; fi
  leave: |
    #!/bin/sh
    . ./common
    for _ in $(seq 30); do [ -e /tmp/leads ] || break; sleep 1; done
    sleep 2
    reply 200
  event: |
    #!/bin/sh
    # One event at a time. A command that fails makes the call fail.
    set -eu
    . ./common
    body=$(head -c "$CONTENT_LENGTH")
    until mkdir /tmp/lock 2>/dev/null; do sleep 0.05; done
    trap 'code=$?; rmdir /tmp/lock; [ $code = 0 ] || reply 500' EXIT
    field() { echo "$body" | sed -n "s/.*\"$1\":\"\{0,1\}\([^\",]*\).*/\1/p"; }
    tell() { [ "$(ask "$@" | grep -c '^[+:]')" = $# ]; }
    refuse_writes() { tell 'CONFIG SET min-replicas-to-write 99'; }
    # A message is replicated though writes are refused. A replica that has it has all that came before.
    replicas_with_all() {
      { printf 'PUBLISH zoocrat:handover 1\r\nWAIT 2 100\r\n'; sleep 0.2; } | nc -w 1 127.0.0.1 6379 | sed -n '2s/[^0-9]//gp'
    }
    is_behind() { is_less "$(position_at 127.0.0.1)" "$(position_at "$1")"; }
    # For a cluster with no agent. A client that comes back before its node routes to the new primary is closed again.
    # These scripts' own connections are to 127.0.0.1, and stay.
    close_clients() {
      case $POD_IP in *:*) here="[$POD_IP]:6379" ;; *) here=$POD_IP:6379 ;; esac
      for pause in 0 2 3; do
        sleep $pause
        [ "$(ask ROLE | sed -n 3p)" = master ] || tell "CLIENT KILL TYPE normal LADDR $here" 'CLIENT KILL TYPE pubsub'
      done
    }

    # A stateChanged can arrive after a later event, so one of an earlier term is ignored. A new election has no term.
    term=$(field term | tr -cd 0-9)
    [ -z "$term" ] || [ "$term" -ge "$(cat /tmp/term 2>/dev/null || echo 0)" ] || { reply 200 stale && exit; }
    echo "${term:-0}" >/tmp/term

    case $(field event) in
      isLeader)
        # If the replica that has every write could not be chosen, this one catches up or lets another lead.
        primary=$(followed)
        if [ -n "$primary" ] && is_behind "$primary"; then
          ask_at "$primary" 'CONFIG SET min-replicas-to-write 99' >/dev/null
          sleep 2
          if is_behind "$primary"; then exit 1; fi
        fi
        tell 'REPLICAOF NO ONE' 'CONFIG SET min-replicas-to-write 0'
        touch /tmp/stamped
        echo "$term" >/tmp/leads
        stamp
        tell 'CONFIG SET min-replicas-to-write 1'
        ;;
      notLeader)
        # The successor is chosen after this reply.
        if [ "$(ask ROLE | sed -n 3p)" = master ]; then
          [ ! -e /tmp/leads ] || stamp || true
          refuse_writes
          deadline=$(($(date +%s) + 20))
          until [ "$(date +%s)" -ge $deadline ] || replicas_with_all | grep -q '[1-9]'; do :; done
        fi
        rm -f /tmp/leads
        ;;
      stateChanged)
        primary=$(field ip)
        if [ -n "$primary" ] && [ "$primary" != "$POD_IP" ]; then
          rm -f /tmp/leads
          refuse_writes
          was=$(ask ROLE | sed -n 3p)
          tell "REPLICAOF $primary 6379"
          [ "$was" != master ] || close_clients </dev/null >/dev/null 2>&1 &
        fi
        ;;
    esac
    reply 200
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  replicas: 3
  serviceName: redis
  selector:
    matchLabels:
      app: redis
  template:
    metadata:
      labels:
        app: redis
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: redis
      securityContext:
        runAsNonRoot: true
        runAsUser: 999  # on OpenShift, delete this line
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: docker.io/library/redis:7.4
          command: [redis-server, --dir, /data, --appendonly, "yes", --repl-diskless-sync-delay, "0", --min-replicas-max-lag, "5"]
          args:
            # It starts as the replica of nobody, so after a restart it neither takes writes nor feeds the others.
            - --replicaof
            - 127.0.0.1
            - "1"
            # It has no password. The NetworkPolicy below is what keeps strangers out.
            - --protected-mode
            - "no"
          ports:
            - containerPort: 6379
          readinessProbe:
            httpGet: {port: 9090, path: /cgi-bin/ready}
            periodSeconds: 2
            timeoutSeconds: 3
          # A primary that is deleted runs on until it has handed over, and any server until traffic has left it.
          lifecycle:
            preStop: &handed-over
              httpGet: {port: 9090, path: /cgi-bin/leave}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          volumeMounts:
            - name: data
              mountPath: /data
          securityContext: &restricted
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
        - name: listener
          image: docker.io/library/busybox:1.37
          command: [sh, -c]
          args:
            - |
              trap 'exit 0' TERM
              . /www/cgi-bin/common
              while sleep 1; do [ ! -e /tmp/leads ] || stamp; done &
              httpd -f -p 9090 -h /www & wait $!
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - name: events
              containerPort: 9090
          lifecycle:
            preStop: *handed-over
          resources:
            requests: {cpu: 10m, memory: 8Mi}
          volumeMounts:
            - name: scripts
              mountPath: /www/cgi-bin
            - name: data
              mountPath: /data
          securityContext: *restricted
      volumes:
        - name: data
          emptyDir: {}
        - name: scripts
          configMap:
            name: redis-listener
            defaultMode: 0555
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: redis
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: redis
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels:
      app: redis
  ingress:
    # Clients and the other servers: every pod of this namespace.
    - from:
        - podSelector: {}
      ports:
        - port: 6379
    # Only the operator may promote a server. Give the namespace that it is installed in.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: zoocrat
      ports:
        - port: 9090
