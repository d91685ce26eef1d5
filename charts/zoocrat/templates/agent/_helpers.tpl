{{- define "zoocrat.agent.name" -}}
{{ include "zoocrat.fullname" . | trunc 57 | trimSuffix "-" }}-agent
{{- end }}

{{- define "zoocrat.agent.selector" -}}
{{ include "zoocrat.selector" . }}
app.kubernetes.io/component: agent
{{- end }}

{{- define "zoocrat.agent.labels" -}}
{{ include "zoocrat.agent.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{ include "zoocrat.provenance" . }}
{{- end }}

{{/* Where the agent's pods would be refused, Helm would wait for them until it times out. */}}
{{- define "zoocrat.agent.refuseWhereForbidden" -}}
{{- $namespace := lookup "v1" "Namespace" "" .Release.Namespace }}
{{- $default := ternary "restricted" "privileged" (and (not (empty $namespace)) (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
{{- $level := dig "metadata" "labels" "pod-security.kubernetes.io/enforce" $default $namespace }}
{{- if ne $level "privileged" }}
{{- fail (printf "the namespace %s has the Pod Security level %s, which refuses the node agent. To allow the agent, run `kubectl label namespace %s --overwrite pod-security.kubernetes.io/enforce=privileged`. To go on without it, add --set agent.enabled=false; open connections then stay with an old leader" .Release.Namespace $level .Release.Namespace) }}
{{- end }}
{{- end }}
