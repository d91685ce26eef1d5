{{- define "zoocrat.operator.selector" -}}
{{ include "zoocrat.selector" . }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "zoocrat.operator.labels" -}}
{{ include "zoocrat.operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{ include "zoocrat.provenance" . }}
{{- end }}

{{- define "zoocrat.operator.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "zoocrat.fullname" .) }}
{{- else -}}
{{ required "serviceAccount.create is false, so serviceAccount.name must name an existing account" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "zoocrat.operator.config" -}}
ensembles:
  default:
    connectString: {{ .Values.zookeeper.connectString | default (include "zoocrat.zookeeper.connectString" (list . "")) | quote }}
    {{- with .Values.zookeeper.namespace }}
    namespace: {{ quote . }}
    {{- end }}
    sessionTimeoutSeconds: {{ int .Values.zookeeper.sessionTimeoutSeconds }}
{{- end }}
