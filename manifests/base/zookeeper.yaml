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
    zoocrat.io/servers: "1"
spec:
  serviceName: zoocrat-zookeeper
  # Do not scale this StatefulSet: each server is told the whole ensemble when it starts.
  replicas: 1
  # No server is ready before a majority runs.
  podManagementPolicy: Parallel
  # A selector is immutable, so with the size in it no tool can grow a running ensemble and split it.
  selector:
    matchLabels:
      app.kubernetes.io/component: zookeeper
      app.kubernetes.io/instance: zoocrat
      app.kubernetes.io/name: zoocrat
      zoocrat.io/servers: "1"
  template:
    metadata:
      labels:
        app.kubernetes.io/component: zookeeper
        app.kubernetes.io/instance: zoocrat
        app.kubernetes.io/name: zoocrat
        zoocrat.io/servers: "1"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 1000
        runAsGroup: 1000
        runAsUser: 1000
      containers:
        - name: zookeeper
          image: "docker.io/library/zookeeper:3.9.4"
          imagePullPolicy: IfNotPresent
          command:
            - bash
            - -c
            - |
              export ZOO_MY_ID=$((${HOSTNAME##*-} + 1)) ZK_SERVER_HEAP=$((MEMORY_LIMIT_MIB / 2))
              exec /docker-entrypoint.sh zkServer.sh start-foreground
          env:
            - name: MEMORY_LIMIT_MIB
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: 1Mi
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
            - name: ZOO_SYNC_LIMIT
              value: "5"
            # The interval is in hours. By default, old snapshots and logs stay until the disk is full.
            - name: ZOO_AUTOPURGE_PURGEINTERVAL
              value: "1"
            # ZooKeeper silently shortens a longer session, and Curator asks for 60 seconds.
            # Listening on all addresses lets a server start before its own name resolves.
            - name: ZOO_CFG_EXTRA
              value: >-
                maxSessionTimeout=60000
                quorumListenOnAllIPs=true
            - name: ZOO_4LW_COMMANDS_WHITELIST
              value: ruok,srvr,mntr
            - name: ZOO_ADMINSERVER_ENABLED
              value: "false"
            - name: JMXDISABLE
              value: "true"
          ports:
            - name: client
              containerPort: 2181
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
            exec:
              command:
                - bash
                - -c
                - |
                  exec 3<>/dev/tcp/127.0.0.1/2181 && printf ruok >&3 && read -rd '' answer <&3
                  echo "$answer" && [[ $answer == *imok* ]]
            timeoutSeconds: 5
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
      volumes:
        - name: data
          emptyDir: {}
        - name: config
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
# ZooKeeper asks for no credentials, so whoever reaches it can join or disturb any election.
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
