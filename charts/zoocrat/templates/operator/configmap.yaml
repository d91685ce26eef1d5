apiVersion: v1
kind: ConfigMap
metadata:
  {{- /* The suffix keeps kustomize from taking the Role's resourceNames for this ConfigMap, and rewriting them. */}}
  name: {{ include "zoocrat.fullname" . }}-config
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "zoocrat.operator.config" . | nindent 4 }}
