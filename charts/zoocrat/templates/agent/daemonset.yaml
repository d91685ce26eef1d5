{{- if .Values.agent.enabled -}}
{{- include "zoocrat.agent.refuseWhereForbidden" . -}}
{{- $agent := .Values.agent -}}
{{- $port := int $agent.port -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "zoocrat.agent.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.agent.labels" . | nindent 4 }}
spec:
  # A new agent catches up on what it has missed.
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
  selector:
    matchLabels:
      {{- include "zoocrat.agent.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "zoocrat.agent.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "zoocrat.agent.name" . }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      # Services are translated in the node's own network namespace.
      hostNetwork: true
      containers:
        - name: agent
          image: {{ include "zoocrat.operator.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [agent]
          env:
            - name: ZOOCRAT_LISTEN
              value: ":{{ $port }}"
            - name: ZOOCRAT_POD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- include "zoocrat.sharedEnv" . | nindent 12 }}
          # The agent declares no port and has no probe, so that it starts and is ready also where its port is taken or it
          # cannot work. The operator asks it, and reports that on the elections.
          {{- with $agent.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # To read and delete entries in conntrack, and to send probes and nudges.
              add: [NET_ADMIN, NET_RAW]
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
      nodeSelector:
        {{- merge (dict) ($agent.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") | toYaml | nindent 8 }}
      # These nodes never start a DaemonSet's pod.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
                  - {key: type, operator: NotIn, values: [virtual-kubelet]}
      # A client can be on any node.
      tolerations:
        - operator: Exists
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $agent.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
{{- end }}
