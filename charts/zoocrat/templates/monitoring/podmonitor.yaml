{{- if and ((.Values.metrics).serviceMonitor).enabled .Values.agent.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "zoocrat.agent.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.monitoring.labels" (list . .Values.metrics.serviceMonitor) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "zoocrat.agent.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - path: /metrics
      # The agent's pod declares no port. There is a rule for each IP family.
      relabelings:
        {{- range $pattern, $host := dict "([^:]+)" "$1" "(.*:.*)" "[$1]" }}
        - sourceLabels: [__meta_kubernetes_pod_ip]
          regex: {{ quote $pattern }}
          targetLabel: __address__
          replacement: "{{ $host }}:{{ int $.Values.agent.port }}"
        {{- end }}
      # Keeps a Service's namespace label, which the agent's own namespace would replace.
      honorLabels: true
      {{- with .Values.metrics.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
