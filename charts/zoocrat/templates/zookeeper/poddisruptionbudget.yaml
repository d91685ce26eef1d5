{{- /* A single server gets no budget: it could only block every drain of its node. */}}
{{- if and (not .Values.zookeeper.connectString) (gt (int (include "zoocrat.zookeeper.size" .)) 1) -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "zoocrat.zookeeper.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.zookeeper.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "zoocrat.zookeeper.selector" . | nindent 6 }}
{{- end }}
