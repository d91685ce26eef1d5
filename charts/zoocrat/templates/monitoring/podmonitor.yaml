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
    - port: http
      path: /metrics
      # Keeps a Service's namespace label, which the agent's own namespace would replace.
      honorLabels: true
      {{- with .Values.metrics.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
