{{- if and (not .Values.zookeeper.connectString) .Values.zookeeper.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "zoocrat.zookeeper.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.zookeeper.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "zoocrat.zookeeper.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 2181
        # In Istio's ambient mode, every connection arrives through this port.
        - port: 15008
      from:
        - podSelector:
            matchLabels:
              {{- include "zoocrat.operator.selector" . | nindent 14 }}
        {{- with .Values.zookeeper.networkPolicy.peers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- if gt (int (include "zoocrat.zookeeper.size" .)) 1 }}
    - ports:
        - port: 2888
        - port: 3888
        - port: 15008
      from:
        - podSelector:
            matchLabels:
              {{- include "zoocrat.zookeeper.selector" . | nindent 14 }}
    {{- end }}
{{- end }}
