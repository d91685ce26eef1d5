{{- if ((.Values.metrics).dashboard).enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "zoocrat.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.monitoring.labels" (list . .Values.metrics.dashboard) | nindent 4 }}
  {{- with .Values.metrics.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  zoocrat.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
