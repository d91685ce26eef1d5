# A MariaDB primary with two replicas. The user `app` writes to the database `app` at the Service mariadb-leader, and reads
# from mariadb-followers. A commit returns only once a replica has received it. docs/guides/primary-with-replicas.md has more.
#
# Change the image of the container `zoocrat` to your operator's, and make the passwords first:
#
#   kubectl create secret generic mariadb --from-literal=admin=$(openssl rand -hex 16) --from-literal=app=$(openssl rand -hex 16)
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata: {name: mariadb}
spec:
  path: /databases/{namespace}/mariadb
  podSelector: {matchLabels: {app: mariadb}}
  # A replica must be able to copy the whole database in this time.
  listener: {port: events, timeoutSeconds: 60}
  probe: {httpGet: {port: events, path: /probe}, periodMilliseconds: 1000, timeoutMilliseconds: 2000}
  candidates: {check: {httpGet: {port: events, path: /check}, timeoutMilliseconds: 2000}}
  service: {followers: true, ports: [{port: 3306, gatePort: 13306}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: mariadb-hooks}
data:
  run: |
    #!/bin/bash
    set -euo pipefail
    login=(--no-defaults --protocol=tcp --user=admin)
    sql() { mariadb "${login[@]}" --host="${at:-127.0.0.1}" --connect-timeout=2 --batch "$@"; }
    value() { sql --skip-column-names -e "SELECT $1"; }
    replication() { sql -e 'SHOW SLAVE STATUS\G' | sed -n "s/^ *$1: //p"; }
    quote() { printf "'%s'" "$(sed "s/[\\\\']/\\\\&/g" <<<"$1")"; }
    # The number of the last transaction that the server has received. Its argument is SQL to run first.
    position() { sql -e "${1:-}SHOW SLAVE STATUS\G SELECT @@gtid_current_pos AS Gtid_IO_Pos\G" |
      sed -n 's/^ *Gtid_IO_Pos: \(.*-\)*/0/p' | sort -n | tail -1; }

    serve() {
      if [[ ! -d /data/db ]]; then
        rm -rf /data/new
        mariadb-install-db --no-defaults --datadir=/data/new --skip-test-db --skip-name-resolve
        mv /data/new /data/db
      fi
      (umask 077; cat >/tmp/users.sql) <<END
    SET sql_log_bin = 0;
    CREATE OR REPLACE USER admin IDENTIFIED BY $(quote "$MYSQL_PWD");
    CREATE OR REPLACE USER app IDENTIFIED BY $(quote "$APP_PASSWORD");
    GRANT ALL ON *.* TO admin;
    GRANT ALL ON app.* TO app;
    END
      exec mariadbd --no-defaults --datadir=/data/db --socket=/tmp/socket --init-file=/tmp/users.sql --skip-name-resolve \
        --read-only --skip-slave-start --server-id=$((${HOSTNAME##*-} + 1)) \
        --log-bin=log --log-slave-updates --sync-binlog=1 --expire-logs-days=7 --gtid-strict-mode \
        --rpl-semi-sync-slave-enabled --rpl-semi-sync-master-wait-point=AFTER_SYNC --rpl-semi-sync-master-timeout=4294967295
    }

    # Stops the other two servers from taking or confirming writes, and prints the lower position of those that answer.
    fence() {
      for pod in mariadb-{0,1,2}; do
        [[ $pod == "$HOSTNAME" ]] || at=$pod.mariadb timeout 2 "$0" freeze &
      done | sort -n | sed -n 1p
    }

    # Two of the three servers have each committed write. So a server that has all that one other has, has them all.
    promote() {
      until needed=$(fence); [[ $needed ]]; do echo 'no other server answers'; sleep 1; done
      for _ in {1..50}; do [ "$(position)" -lt "$needed" ] || break; sleep 0.1; done
      [ "$(position)" -ge "$needed" ] || { echo 'this server may lack committed writes'; exit 1; }
      sql -e 'STOP SLAVE IO_THREAD'
      sql -e "DO MASTER_GTID_WAIT('$(replication Gtid_IO_Pos)'); STOP SLAVE; RESET SLAVE ALL"
      # The numbers leap ahead, so that an old primary's unconfirmed transactions never make it look the most recent.
      sql -e "SET GLOBAL rpl_semi_sync_master_enabled = 0;
        SET gtid_seq_no = GREATEST($(position), UNIX_TIMESTAMP() * 1000000) + 1000000; CREATE DATABASE IF NOT EXISTS app;
        SET GLOBAL rpl_semi_sync_master_enabled = 1, GLOBAL read_only = 0"
    }

    replicate() {
      sql -e "STOP SLAVE; SET GLOBAL gtid_slave_pos = @@gtid_current_pos;
        CHANGE MASTER TO MASTER_HOST = '$ZOOCRAT_LEADER_IP', MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 1,
          MASTER_USER = 'admin', MASTER_PASSWORD = $(quote "$MYSQL_PWD"); START SLAVE" || exit
      goal=$(at=$ZOOCRAT_LEADER_IP value @@gtid_current_pos) || exit
      until result=$(value "MASTER_GTID_WAIT('$goal', 0.2)") || exit; [[ $result == 0 ]]; do
        # The primary lacks a transaction that this server has, or no longer has one that it needs.
        [[ $(replication Last_IO_Errno) != 1236 ]] || return 1
        if replication Last_SQL_Error | grep .; then exit 1; fi
      done
    }

    # What the server had is kept in /data/replaced.sql.
    copy() {
      local dump=(mariadb-dump "${login[@]}" --single-transaction --routines --events --databases app)
      "${dump[@]}" --host="$ZOOCRAT_LEADER_IP" --gtid --master-data >/data/copy.sql
      [[ -e /data/copying || ! -d /data/db/app ]] || "${dump[@]}" --host=127.0.0.1 >/data/replaced.sql
      touch /data/copying
      sql -e "STOP SLAVE; RESET SLAVE ALL; SET sql_log_bin = 0; DROP DATABASE IF EXISTS app; RESET MASTER; SET GLOBAL gtid_slave_pos = ''"
      sql --init-command='SET sql_log_bin = 0' </data/copy.sql
      rm /data/copy.sql /data/copying
    }

    case $1 in
      serve | promote) "$1" ;;
      demote) sql -e 'KILL USER app; SET GLOBAL rpl_semi_sync_master_enabled = 0, GLOBAL read_only = 1' ;;
      follow) own=$(position); { [[ ! -e /data/copying && $own != 0 ]] && replicate; } || { copy; replicate; } ;;
      freeze) [[ ! -e /data/copying ]] && position 'STOP SLAVE IO_THREAD; SET GLOBAL read_only = 1;' ;;
      check) [[ ! -e /data/copying ]] && position ;;
    esac
---
# The servers find each other by the names that this Service gives them.
apiVersion: v1
kind: Service
metadata: {name: mariadb}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: mariadb}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: mariadb}
spec:
  replicas: 3
  serviceName: mariadb
  podManagementPolicy: Parallel
  selector: &selector {matchLabels: {app: mariadb}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
  template:
    metadata: {labels: {app: mariadb}}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 90
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: *selector}
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        - name: zoocrat
          image: registry.example.com/team/zoocrat:0.3.0
          args: [copy, /opt/zoocrat]
          volumeMounts: [&program {name: zoocrat, mountPath: /opt/zoocrat}]
          securityContext: &restricted {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        - name: zoocrat-sidecar
          restartPolicy: Always
          image: docker.io/library/mariadb:10.11
          command: [/opt/zoocrat/zoocrat, sidecar, "--gate=13306:3306", --probe=/hooks/run check, --check=/hooks/run check,
                    --on-promote=/hooks/run promote, --on-demote=/hooks/run demote, --on-follow=/hooks/run follow]
          env:
            - {name: ZOOCRAT_POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - &admin {name: MYSQL_PWD, valueFrom: {secretKeyRef: {name: mariadb, key: admin}}}
          ports: [{name: events, containerPort: 9090}, {containerPort: 13306}]
          readinessProbe: {httpGet: {port: events, path: /ready}, periodSeconds: 1, failureThreshold: 1000000}
          volumeMounts:
            - *program
            - {name: zoocrat-key, mountPath: /run/zoocrat}
            - &data {name: data, mountPath: /data}
            - &hooks {name: hooks, mountPath: /hooks}
          securityContext: *restricted
      containers:
        - name: mariadb
          image: docker.io/library/mariadb:10.11
          command: [/hooks/run, serve]
          env: [*admin, {name: APP_PASSWORD, valueFrom: {secretKeyRef: {name: mariadb, key: app}}}]
          ports: [{containerPort: 3306}]
          readinessProbe: {exec: {command: [/hooks/run, check]}, periodSeconds: 2, timeoutSeconds: 5}
          lifecycle: {preStop: {httpGet: {port: 9090, path: /pre-stop}}}
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          volumeMounts: [*data, *hooks]
          securityContext: *restricted
      volumes:
        - {name: hooks, configMap: {name: mariadb-hooks, defaultMode: 0555}}
        - {name: zoocrat, emptyDir: {}}
        - {name: zoocrat-key, downwardAPI: {items: [{path: key, fieldRef: {fieldPath: "metadata.annotations['zoocrat.io/key']"}}]}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: mariadb}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: mariadb}}}
