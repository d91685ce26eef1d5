# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
---
apiVersion: v1
kind: Service
metadata:
  name: zoocrat-zookeeper
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: zookeeper
spec:
  clusterIP: None
  # Servers must find each other before any of them can be ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: zookeeper
  # With appProtocol, a service mesh passes the bytes on and does not try to read them as HTTP.
  ports:
    - name: client
      port: 2181
      appProtocol: tcp
    - name: quorum
      port: 2888
      appProtocol: tcp
    - name: election
      port: 3888
      appProtocol: tcp
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zoocrat-zookeeper
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: zookeeper
    zoocrat.io/password: required
    zoocrat.io/servers: "3"
spec:
  serviceName: zoocrat-zookeeper
  # Do not scale this StatefulSet: each server is told the whole ensemble when it starts.
  replicas: 3
  # No server is ready before a majority runs.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/component: zookeeper
      app.kubernetes.io/instance: zoocrat
      app.kubernetes.io/name: zoocrat
      zoocrat.io/password: required
      zoocrat.io/servers: "3"
  template:
    metadata:
      labels:
        app.kubernetes.io/component: zookeeper
        app.kubernetes.io/instance: zoocrat
        app.kubernetes.io/name: zoocrat
        zoocrat.io/password: required
        zoocrat.io/servers: "3"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 1000
        runAsGroup: 1000
        runAsUser: 1000
      # Most of this time is for the preStop hook.
      terminationGracePeriodSeconds: 90
      containers:
        - name: zookeeper
          image: "docker.io/library/zookeeper:3.9.4"
          imagePullPolicy: IfNotPresent
          command:
            - bash
            - -c
            - |
              export ZOO_MY_ID=$((${HOSTNAME##*-} + 1)) ZK_SERVER_HEAP=$((MEMORY_LIMIT_MIB / 2))
              # A server looks up its own name once, and tells the others to call it back there. Cached DNS
              # may still give the address of the pod before, so it is told its own instead.
              if [[ $POD_IP == *:* ]]; then address=[$POD_IP]; else address=$POD_IP; fi
              export ZOO_SERVERS=${ZOO_SERVERS/"$HOSTNAME.zoocrat-zookeeper.zoocrat.svc"/$address}
              rm -f /config/zoo.cfg
              # Java reads sun.net.inetaddr.negative.ttl only if this setting of its own is empty.
              echo networkaddress.cache.negative.ttl= >/config/java.security
              JVMFLAGS+=" -Djava.security.properties=/config/java.security"
              # shellcheck shell=bash
              # Java reads the password from a file, so that it is in no command line and in no log.
              # The password is a hash of the Secret's value, which may have any characters.
              sha256sum </secret/password >/config/password
              read -r password _ </config/password
              module="org.apache.zookeeper.server.auth.DigestLoginModule required"
              printf '%s { %s %s; };\n' >/config/jaas.conf \
                Server "$module" "user_zoocrat=\"$password\"" \
                QuorumServer "$module" "user_zoocrat=\"$password\"" \
                QuorumLearner "$module" "username=\"zoocrat\" password=\"$password\""
              # In FIPS mode, newer versions refuse DIGEST-MD5.
              JVMFLAGS+=" -Djava.security.auth.login.config=/config/jaas.conf -Dzookeeper.fips-mode=false"
              # shellcheck shell=bash disable=SC2016
              ask() { timeout 2 bash -c 'exec 3<>"/dev/tcp/$0/2181" && printf "$1" >&3 && cat <&3' "$1" "$2"; }
              serves() { [[ $(ask "$1" srvr) == *Mode:* ]]; }
              others_serve() { for server; do [[ $server == "$HOSTNAME".* ]] || serves "$server" || return; done; }
              # Two empty servers start a history of their own, which the third can join only without its data.
              if others_serve zoocrat-zookeeper-0.zoocrat-zookeeper.zoocrat.svc zoocrat-zookeeper-1.zoocrat-zookeeper.zoocrat.svc zoocrat-zookeeper-2.zoocrat-zookeeper.zoocrat.svc; then rm -rf /data/version-2; fi
              # Both histories number their writes alike, so a joining server copies everything.
              JVMFLAGS+=" -Dzookeeper.forceSnapshotSync=true"
              exec /docker-entrypoint.sh zkServer.sh start-foreground
          env:
            - name: MEMORY_LIMIT_MIB
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: 1Mi
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            # With client ports in these lines, Curator would put them in place of its user's connect string.
            - name: ZOO_SERVERS
              value: >-
                server.1=zoocrat-zookeeper-0.zoocrat-zookeeper.zoocrat.svc:2888:3888
                server.2=zoocrat-zookeeper-1.zoocrat-zookeeper.zoocrat.svc:2888:3888
                server.3=zoocrat-zookeeper-2.zoocrat-zookeeper.zoocrat.svc:2888:3888
            # The entrypoint writes zoo.cfg. A volume on /conf would hide the image's logging set-up.
            - name: ZOO_CONF_DIR
              value: /config
            - name: ZOOCFGDIR
              value: /config
            # A replaced server has a new address, so Java must not remember DNS answers for long.
            - name: JVMFLAGS
              value: >-
                -Dlogback.configurationFile=/conf/logback.xml
                -Dsun.net.inetaddr.ttl=1
                -Dsun.net.inetaddr.negative.ttl=1
            - name: ZOO_DATA_LOG_DIR
              value: /data
            - name: ZOO_LOG_DIR
              value: /tmp
            - name: ZOO_TICK_TIME
              value: "1000"
            - name: ZOO_INIT_LIMIT
              value: "10"
            # After this many silent seconds the servers elect another of them. That interrupts Curator's clients, so
            # the limit is shorter only where there are none.
            - name: ZOO_SYNC_LIMIT
              value: "3"
            # The interval is in hours. By default, old snapshots and logs stay until the disk is full.
            - name: ZOO_AUTOPURGE_PURGEINTERVAL
              value: "1"
            # ZooKeeper silently shortens a longer session, and Curator asks for 60 seconds.
            # Listening on all addresses lets a server start before its own name resolves.
            - name: ZOO_CFG_EXTRA
              value: >-
                maxSessionTimeout=60000
                quorumListenOnAllIPs=true
                clientPort=2181
                authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider
                sessionRequireClientSASLAuth=true
                quorum.auth.enableSasl=true
                quorum.auth.learnerRequireSasl=true
                quorum.auth.serverRequireSasl=true
            - name: ZOO_4LW_COMMANDS_WHITELIST
              value: ruok,srvr,mntr
            - name: ZOO_ADMINSERVER_ENABLED
              value: "false"
            - name: JMXDISABLE
              value: "true"
          ports:
            - name: client
              containerPort: 2181
            - name: quorum
              containerPort: 2888
            - name: election
              containerPort: 3888
          startupProbe:
            exec:
              command:
                - bash
                - -c
                - |
                  exec 3<>/dev/tcp/127.0.0.1/2181 && printf ruok >&3 && read -rd '' answer <&3
                  echo "$answer" && [[ $answer == *imok* ]]
            timeoutSeconds: 5
            periodSeconds: 2
            failureThreshold: 150
          # The liveness probe passes without a quorum, which a restart would not bring back.
          livenessProbe:
            # It fails if the other two servers have a quorum without this one.
            exec:
              command:
                - bash
                - -c
                - |
                  # shellcheck shell=bash disable=SC2016
                  ask() { timeout 2 bash -c 'exec 3<>"/dev/tcp/$0/2181" && printf "$1" >&3 && cat <&3' "$1" "$2"; }
                  serves() { [[ $(ask "$1" srvr) == *Mode:* ]]; }
                  others_serve() { for server; do [[ $server == "$HOSTNAME".* ]] || serves "$server" || return; done; }
                  [[ $(sha256sum </secret/password) == "$(</config/password)" ]] || { echo "the password has changed"; exit 1; }
                  [[ $(ask 127.0.0.1 ruok) == imok ]] && { serves 127.0.0.1 || ! others_serve "$@"; }
                - liveness
                - zoocrat-zookeeper-0.zoocrat-zookeeper.zoocrat.svc
                - zoocrat-zookeeper-1.zoocrat-zookeeper.zoocrat.svc
                - zoocrat-zookeeper-2.zoocrat-zookeeper.zoocrat.svc
            timeoutSeconds: 10
            periodSeconds: 20
          # Only a server that serves is ready, so a rollout waits until a replaced server has caught up.
          readinessProbe:
            exec:
              command:
                - bash
                - -c
                - |
                  exec 3<>/dev/tcp/127.0.0.1/2181 && printf srvr >&3 && read -rd '' answer <&3
                  echo "$answer" && [[ $answer == *Mode:* ]]
            timeoutSeconds: 5
            periodSeconds: 5
            # A rollout or a drain also waits until no cache of cluster DNS has this server's old address.
            initialDelaySeconds: 32
          lifecycle:
            preStop:
              exec:
                command:
                  - bash
                  - -c
                  - |
                    # shellcheck shell=bash disable=SC2016
                    ask() { timeout 2 bash -c 'exec 3<>"/dev/tcp/$0/2181" && printf "$1" >&3 && cat <&3' "$1" "$2"; }
                    serves() { [[ $(ask "$1" srvr) == *Mode:* ]]; }
                    others_serve() { for server; do [[ $server == "$HOSTNAME".* ]] || serves "$server" || return; done; }
                    # shellcheck shell=bash
                    # await-spare SECONDS SERVER...: returns once the other servers can do without this one, for they
                    # have served for that long. A rollout stops the last server first, even if the others are not ready.
                    settled=$(($1 * 1000)) deadline=$((SECONDS + 75)) served_at=$SECONDS
                    shift
                    
                    # Prints for how many milliseconds the server has served, or 0.
                    served_for() {
                      if [[ $(ask "$1" mntr) =~ zk_uptime[[:space:]]([0-9]+) ]]; then echo "${BASH_REMATCH[1]}"; else echo 0; fi
                    }
                    
                    # A drain evicts leaders along with this server. Their handovers must not wait for ZooKeeper to form a new quorum.
                    sleep 5
                    
                    # Once no server has served for ten seconds, as when all are being removed, there is nothing to protect.
                    while ((SECONDS < deadline && SECONDS < served_at + 10)); do
                      needed=0
                      for server; do
                        up=$(served_for "$server")
                        if ((up > 0)); then served_at=$SECONDS; fi
                        if [[ $server != "$HOSTNAME".* ]] && ((up < settled)); then needed=1; fi
                      done
                      ((needed)) || break
                      sleep 1
                    done
                  - await-spare
                  - "32"
                  - zoocrat-zookeeper-0.zoocrat-zookeeper.zoocrat.svc
                  - zoocrat-zookeeper-1.zoocrat-zookeeper.zoocrat.svc
                  - zoocrat-zookeeper-2.zoocrat-zookeeper.zoocrat.svc
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: data
              mountPath: /data
            - name: config
              mountPath: /config
            - name: tmp
              mountPath: /tmp
            - name: secret
              mountPath: /secret
              readOnly: true
      volumes:
        # The pod starts only once the operator has filled the Secret.
        - name: secret
          secret:
            secretName: zoocrat-keys
            items:
              - {key: password, path: password}
        - name: data
          emptyDir: {}
        - name: config
          emptyDir: {}
        - name: tmp
          emptyDir: {}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: "zoocrat"
                    app.kubernetes.io/instance: "zoocrat"
                    app.kubernetes.io/component: zookeeper
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: zoocrat-zookeeper
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: zookeeper
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: "zoocrat"
      app.kubernetes.io/instance: "zoocrat"
      app.kubernetes.io/component: zookeeper
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 2181
        # In Istio's ambient mode, every connection arrives through this port.
        - port: 15008
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: "zoocrat"
              app.kubernetes.io/instance: "zoocrat"
              app.kubernetes.io/component: operator
    - ports:
        - port: 2888
        - port: 3888
        - port: 15008
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: "zoocrat"
              app.kubernetes.io/instance: "zoocrat"
              app.kubernetes.io/component: zookeeper
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: zoocrat-zookeeper
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: zookeeper
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "zoocrat"
      app.kubernetes.io/instance: "zoocrat"
      app.kubernetes.io/component: zookeeper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zoocrat-finds-servers
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
rules:
  # To see where the bundled servers run, and whether they were replaced.
  - apiGroups: [""]
    resources: [pods]
    resourceNames: ["zoocrat-zookeeper-0","zoocrat-zookeeper-1","zoocrat-zookeeper-2"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zoocrat-finds-servers
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zoocrat-finds-servers
subjects:
  - kind: ServiceAccount
    name: zoocrat
    namespace: "zoocrat"
