{{- if not .Values.zookeeper.connectString -}}
{{- include "zoocrat.zookeeper.refuseAnotherKind" . -}}
{{- $name := include "zoocrat.zookeeper.name" . -}}
{{- $zookeeper := .Values.zookeeper -}}
{{- $domain := printf "%s.%s.svc" $name .Release.Namespace -}}
{{- $servers := int (include "zoocrat.zookeeper.size" .) -}}
{{- $rejoins := and (gt $servers 1) (not $zookeeper.persistence.enabled) -}}
{{- $hosts := list -}}
{{- range $index := until $servers }}{{ $hosts = append $hosts (printf "%s-%d.%s" $name $index $domain) }}{{ end -}}
{{- $hasPassword := include "zoocrat.zookeeper.hasPassword" . -}}
{{- $checkPassword := ternary "" `[[ $(sha256sum </secret/password) == "$(</config/password)" ]] || { echo "the password has changed"; exit 1; }` (empty $hasPassword) -}}
{{- $kind := include "zoocrat.zookeeper.kind" . | fromYaml -}}
{{- $selector := merge (include "zoocrat.zookeeper.selector" . | fromYaml) $kind -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.zookeeper.labels" . | nindent 4 }}
    {{- toYaml $kind | nindent 4 }}
spec:
  serviceName: {{ $name }}
  # Do not scale this StatefulSet: each server is told the whole ensemble when it starts.
  replicas: {{ $servers }}
  # No server is ready before a majority runs.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (deepCopy $selector) ($zookeeper.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $zookeeper.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with include "zoocrat.zookeeper.podSecurityContext" . }}
      securityContext:
        {{- nindent 8 . }}
      {{- end }}
      {{- if gt $servers 1 }}
      # Most of this time is for the preStop hook.
      terminationGracePeriodSeconds: 90
      {{- end }}
      containers:
        - name: zookeeper
          image: {{ include "zoocrat.image" (list "zookeeper.image" $zookeeper.image) | quote }}
          imagePullPolicy: {{ $zookeeper.image.pullPolicy }}
          command:
            - bash
            - -c
            - |
              export ZOO_MY_ID=$((${HOSTNAME##*-} + 1)) ZK_SERVER_HEAP=$((MEMORY_LIMIT_MIB / 2))
              {{- if gt $servers 1 }}
              # A server looks up its own name once, and tells the others to call it back there. Cached DNS
              # may still give the address of the pod before, so it is told its own instead.
              if [[ $POD_IP == *:* ]]; then address=[$POD_IP]; else address=$POD_IP; fi
              export ZOO_SERVERS=${ZOO_SERVERS/"$HOSTNAME.{{ $domain }}"/$address}
              rm -f /config/zoo.cfg
              # Java reads sun.net.inetaddr.negative.ttl only if this setting of its own is empty.
              echo networkaddress.cache.negative.ttl= >/config/java.security
              JVMFLAGS+=" -Djava.security.properties=/config/java.security"
              {{- end }}
              {{- if $hasPassword }}
              {{- .Files.Get "files/logins.sh" | trim | nindent 14 }}
              {{- end }}
              {{- if $rejoins }}
              {{- .Files.Get "files/serving.sh" | trim | nindent 14 }}
              # Two empty servers start a history of their own, which the third can join only without its data.
              if others_serve {{ join " " $hosts }}; then rm -rf /data/version-2; fi
              # Both histories number their writes alike, so a joining server copies everything.
              JVMFLAGS+=" -Dzookeeper.forceSnapshotSync=true"
              {{- end }}
              exec /docker-entrypoint.sh zkServer.sh start-foreground
          env:
            - name: MEMORY_LIMIT_MIB
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: 1Mi
            {{- if gt $servers 1 }}
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            # With client ports in these lines, Curator would put them in place of its user's connect string.
            - name: ZOO_SERVERS
              value: >-
                {{- range $index := until $servers }}
                server.{{ add1 $index }}={{ $name }}-{{ $index }}.{{ $domain }}:2888:3888
                {{- end }}
            {{- end }}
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
              value: {{ if and (gt $servers 1) (include "zoocrat.zookeeper.private" .) }}"3"{{ else }}"5"{{ end }}
            # The interval is in hours. By default, old snapshots and logs stay until the disk is full.
            - name: ZOO_AUTOPURGE_PURGEINTERVAL
              value: "1"
            # ZooKeeper silently shortens a longer session, and Curator asks for 60 seconds.
            # Listening on all addresses lets a server start before its own name resolves.
            - name: ZOO_CFG_EXTRA
              value: >-
                maxSessionTimeout={{ max 60 (int $zookeeper.sessionTimeoutSeconds) | mul 1000 }}
                quorumListenOnAllIPs=true
                {{- if gt $servers 1 }}
                clientPort=2181
                {{- end }}
                {{- if $hasPassword }}
                authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider
                sessionRequireClientSASLAuth=true
                {{- if gt $servers 1 }}
                quorum.auth.enableSasl=true
                quorum.auth.learnerRequireSasl=true
                quorum.auth.serverRequireSasl=true
                {{- end }}
                {{- end }}
            - name: ZOO_4LW_COMMANDS_WHITELIST
              value: ruok,srvr,mntr
            - name: ZOO_ADMINSERVER_ENABLED
              value: "false"
            - name: JMXDISABLE
              value: "true"
          ports:
            - name: client
              containerPort: 2181
            {{- if gt $servers 1 }}
            - name: quorum
              containerPort: 2888
            - name: election
              containerPort: 3888
            {{- end }}
          startupProbe:
            {{- include "zoocrat.zookeeper.probe" (list "ruok" "imok" "") | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 150
          # The liveness probe passes without a quorum, which a restart would not bring back.
          livenessProbe:
            {{- if $rejoins }}
            # It fails if the other two servers have a quorum without this one.
            exec:
              command:
                - bash
                - -c
                - |
                  {{- .Files.Get "files/serving.sh" | trim | nindent 18 }}
                  {{- with $checkPassword }}
                  {{ . }}
                  {{- end }}
                  [[ $(ask 127.0.0.1 ruok) == imok ]] && { serves 127.0.0.1 || ! others_serve "$@"; }
                - liveness
                {{- toYaml $hosts | nindent 16 }}
            timeoutSeconds: 10
            {{- else }}
            {{- include "zoocrat.zookeeper.probe" (list "ruok" "imok" $checkPassword) | nindent 12 }}
            {{- end }}
            periodSeconds: 20
          # Only a server that serves is ready, so a rollout waits until a replaced server has caught up.
          readinessProbe:
            {{- include "zoocrat.zookeeper.probe" (list "srvr" "Mode:" "") | nindent 12 }}
            periodSeconds: 5
          {{- if gt $servers 1 }}
          {{- $settle := include "zoocrat.zookeeper.settleSeconds" . }}
            # A rollout or a drain also waits until no cache of cluster DNS has this server's old address.
            initialDelaySeconds: {{ $settle }}
          lifecycle:
            preStop:
              exec:
                command:
                  - bash
                  - -c
                  - |
                    {{- .Files.Get "files/serving.sh" | trim | nindent 20 }}
                    {{- .Files.Get "files/await-spare.sh" | trim | nindent 20 }}
                  - await-spare
                  - {{ quote $settle }}
                  {{- toYaml $hosts | nindent 18 }}
          {{- end }}
          {{- with $zookeeper.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            {{- include "zoocrat.containerSecurityContext" . | nindent 12 }}
          volumeMounts:
            - name: data
              mountPath: /data
            - name: config
              mountPath: /config
            - name: tmp
              mountPath: /tmp
            {{- if $hasPassword }}
            - name: secret
              mountPath: /secret
              readOnly: true
            {{- end }}
      volumes:
        {{- if $hasPassword }}
        # The pod starts only once the operator has filled the Secret.
        - name: secret
          secret:
            secretName: {{ include "zoocrat.operator.ownSecret" . }}
            items:
              - {key: password, path: password}
        {{- end }}
        {{- if not $zookeeper.persistence.enabled }}
        - name: data
          emptyDir: {}
        {{- end }}
        - name: config
          emptyDir: {}
        - name: tmp
          emptyDir: {}
      {{- if and (gt $servers 1) (not $zookeeper.affinity) }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "zoocrat.zookeeper.selector" . | nindent 20 }}
      {{- end }}
      {{- range $key, $value := pick $zookeeper "affinity" "nodeSelector" "priorityClassName" "tolerations" | merge (pick .Values "imagePullSecrets") }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
  {{- if $zookeeper.persistence.enabled }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $zookeeper.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ $zookeeper.persistence.size }}
  {{- end }}
{{- end }}
