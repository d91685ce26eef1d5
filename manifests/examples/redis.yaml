# A Redis primary with two replicas. Write to the Service redis-leader, and read from redis-followers. A crash can lose
# the latest writes: see docs/guides/primary-with-replicas.md. Change the image of the container `zoocrat` to your operator's.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata: {name: redis}
spec:
  path: /databases/{namespace}/redis
  podSelector: {matchLabels: {app: redis}}
  listener: {port: events, timeoutSeconds: 25}
  probe: {httpGet: {port: events, path: /probe}, periodMilliseconds: 1000, timeoutMilliseconds: 2000}
  candidates: {check: {httpGet: {port: events, path: /check}, timeoutMilliseconds: 2000}}
  service: {followers: true, ports: [{port: 6379, gatePort: 16379}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: redis-hooks}
data:
  run: |
    #!/bin/sh
    ask() { timeout 2 redis-cli -e -n 15 -h "${at:-127.0.0.1}" "$@"; }
    info() { ask INFO replication | tr -d '\r' | sed -nE "/^$1:/ { s/.*$1://p; q; }"; }
    offset() { printf %019d "$(info '(slave|master)_repl_offset')"; }
    # A position is a term and an offset. The primary stores its own with the data, where it outlasts a restart.
    stamp() { [ -e /tmp/term ] && ask SET zoocrat:position "$(cat /tmp/term)$(offset)" && touch /tmp/term; }
    stored() { ask GET zoocrat:position; }
    position() { it=$(stored) && printf '%s\n%.19s%s\n' "$it" "${it:-$(printf %019d 0)}" "$(offset)" | sort | tail -1; }
    at_primary() (at=$(info master_host); "$@")
    is_behind() { theirs=$(at_primary position) && [ "$(position)" \< "$theirs" ]; }
    is_copied() { [ "$(info connected_slaves)" = 0 ] || printf 'PUBLISH zoocrat 1\nWAIT 1 500\n' | ask | tail -1 | grep -q '[1-9]'; }
    case $1 in promote | demote | follow) echo "${ZOOCRAT_TERM:-0}" >/data/heard ;; esac
    case $1 in
      promote) if is_behind; then at_primary ask CONFIG SET min-replicas-to-write 99; sleep 2; fi
        if is_behind; then echo 'the old primary has writes that this server lacks'; exit 1; fi
        printf %019d "$ZOOCRAT_TERM" >/tmp/term
        ask REPLICAOF NO ONE && ask CONFIG SET min-replicas-to-write 0 && stamp && ask CONFIG SET min-replicas-to-write 1 ;;
      demote) stamp; rm -f /tmp/term
        ask CONFIG SET min-replicas-to-write 99 && for _ in $(seq 40); do ! is_copied || break; done ;;
      follow) ask REPLICAOF "$ZOOCRAT_LEADER_IP" 6379 ;;
      probe) ask PING && { stamp || [ ! -e /tmp/term ] || [ $(($(date +%s) - $(stat -c %Y /tmp/term))) -lt 30 ]; } ;;
      check) ask PING && position ;;
      # A server is Ready if it has what its primary had at the last look. Before the first term, any data will do.
      ready) touch /data/goal; goal=$(cat /data/goal) ours=$(stored) || exit
        printf '%s\n' "$goal" "$(at_primary stored | grep -x '[0-9]*')" | sort | tail -1 >/data/goal
        grep -qx 0 /data/heard || { [ -n "$ours" ] && ! [ "$ours" \< "$goal" ]; } ;;
    esac
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  replicas: 3
  serviceName: redis
  selector: &selector {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: *selector}]
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        - name: zoocrat
          image: registry.example.com/team/zoocrat:0.3.0
          args: [copy, /opt/zoocrat]
          volumeMounts: [&program {name: zoocrat, mountPath: /opt/zoocrat}]
          securityContext: &restricted {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        - name: zoocrat-sidecar
          restartPolicy: Always
          image: docker.io/library/redis:7.4
          command: [/opt/zoocrat/zoocrat, sidecar, "--gate=16379:6379", --probe=/hooks/run probe, --check=/hooks/run check,
                    --on-promote=/hooks/run promote, --on-demote=/hooks/run demote, --on-follow=/hooks/run follow]
          env: [{name: ZOOCRAT_POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}]
          ports: [{name: events, containerPort: 9090}, {containerPort: 16379}]
          volumeMounts: [*program, {name: zoocrat-key, mountPath: /run/zoocrat}, &data {name: data, mountPath: /data}, &hooks {name: hooks, mountPath: /hooks}]
          securityContext: *restricted
      containers:
        - name: redis
          image: docker.io/library/redis:7.4
          # It starts as the replica of nobody, so it takes no writes. It has no password: the NetworkPolicy keeps strangers out.
          command: [redis-server, --dir /data, --appendonly yes, --repl-diskless-sync-delay 0, --min-replicas-max-lag 5, --replicaof 127.0.0.1 1, --protected-mode no]
          readinessProbe: {exec: {command: [/hooks/run, ready]}, periodSeconds: 2, timeoutSeconds: 5}
          lifecycle: {preStop: {httpGet: {port: 9090, path: /pre-stop}}}
          resources: {requests: {cpu: 10m, memory: 64Mi}}
          volumeMounts: [*data, *hooks]
          securityContext: *restricted
      volumes:
        - {name: data, emptyDir: {}}
        - {name: hooks, configMap: {name: redis-hooks, defaultMode: 0555}}
        - {name: zoocrat, emptyDir: {}}
        - {name: zoocrat-key, downwardAPI: {items: [{path: key, fieldRef: {fieldPath: "metadata.annotations['zoocrat.io/key']"}}]}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: redis}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: redis}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: redis}
spec: {podSelector: {matchLabels: {app: redis}}, ingress: [{from: [{podSelector: {}}]}, {ports: [{port: 9090}]}]}
