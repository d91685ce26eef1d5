{{- if ((.Values.metrics).alerts).enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "zoocrat.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.monitoring.labels" (list . .Values.metrics.alerts) | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
