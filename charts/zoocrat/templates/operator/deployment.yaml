{{- $name := include "zoocrat.fullname" . -}}
{{- $secrets := include "zoocrat.operator.secrets" . | fromYamlArray -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  # A successor is ready before a replica stops, so the seats are adopted before they expire.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "zoocrat.operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "zoocrat.operator.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "zoocrat.operator.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "zoocrat.operator.serviceAccount" . }}
      automountServiceAccountToken: true
      # A Service named zoocrat would add ZOOCRAT_* variables, which the operator reads as flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 13
      containers:
        - name: operator
          image: {{ include "zoocrat.operator.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          env:
            - name: ZOOCRAT_CONFIG
              value: /etc/zoocrat/config.yaml
            - name: ZOOCRAT_LISTEN
              value: ":8080"
            - name: ZOOCRAT_LEASE
              value: {{ quote $name }}
            {{- /* glibc's caches keep small free blocks from merging, so frequent probes would fill the heap with holes. */}}
            - name: GLIBC_TUNABLES
              value: glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0
            - name: ZOOCRAT_NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- if .Values.agent.enabled }}
            - name: ZOOCRAT_AGENT
              value: {{ include "zoocrat.agent.name" . | quote }}
            {{- end }}
            {{- if include "zoocrat.readsNodes" . }}
            - name: ZOOCRAT_READ_NODES
              value: "true"
            {{- end }}
            {{- if (.Values.rbac).evict }}
            - name: ZOOCRAT_EVICT
              value: "true"
            {{- end }}
            {{- include "zoocrat.sharedEnv" . | nindent 12 }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
          # A drain evicts leaders along with this replica. Their handovers must not wait for the standby to take over.
          lifecycle:
            preStop:
              sleep:
                seconds: 3
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            {{- include "zoocrat.containerSecurityContext" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/zoocrat
              readOnly: true
            {{- /* No subPath and no checksum: the kubelet updates the files, and the operator reads them again. */}}
            {{- range $secrets }}
            - name: {{ .volume }}
              mountPath: {{ .folder }}
              readOnly: true
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}-config
        {{- range $secrets }}
        - name: {{ .volume }}
          secret:
            secretName: {{ quote .secret }}
            {{- /* 0444: root owns the files, and a fixed fsGroup would clash with platforms that assign ids. */}}
            defaultMode: 292
            {{- /* Only these keys, because a CA's Secret may also hold its private key. */}}
            items:
              {{- range $path, $key := .files }}
              - key: {{ quote $key }}
                path: {{ $path }}
              {{- end }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "zoocrat.operator.selector" . | nindent 14 }}
          # Pods that a rollout is about to remove do not count.
          matchLabelKeys: [pod-template-hash]
        {{- end }}
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
