{{- if ((.Values.metrics).serviceMonitor).enabled -}}
{{- $name := include "zoocrat.fullname" . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name | trunc 55 | trimSuffix "-" }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A replica that has lost the API server is not ready, and its metrics matter most then.
  publishNotReadyAddresses: true
  selector:
    {{- include "zoocrat.operator.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.monitoring.labels" (list . .Values.metrics.serviceMonitor) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "zoocrat.operator.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      # Keeps an election's namespace label, which the operator's own namespace would replace.
      honorLabels: true
      {{- with .Values.metrics.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
