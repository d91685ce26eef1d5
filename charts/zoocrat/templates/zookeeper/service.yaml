{{- if not .Values.zookeeper.connectString -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "zoocrat.zookeeper.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.zookeeper.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # Servers must find each other before any of them can be ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "zoocrat.zookeeper.selector" . | nindent 4 }}
  # With appProtocol, a service mesh passes the bytes on and does not try to read them as HTTP.
  ports:
    - name: client
      port: 2181
      appProtocol: tcp
    {{- if gt (int (include "zoocrat.zookeeper.size" .)) 1 }}
    - name: quorum
      port: 2888
      appProtocol: tcp
    - name: election
      port: 3888
      appProtocol: tcp
    {{- end }}
{{- end }}
