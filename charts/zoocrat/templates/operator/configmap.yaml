apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "zoocrat.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "zoocrat.operator.config" . | nindent 4 }}
