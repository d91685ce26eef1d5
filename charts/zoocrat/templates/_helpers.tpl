{{- define "zoocrat.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "zoocrat.fullname" -}}
{{- $name := include "zoocrat.name" . -}}
{{- $derived := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{ .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* The labels that never change for an installation, and so may go into a selector. */}}
{{- define "zoocrat.selector" -}}
app.kubernetes.io/name: {{ include "zoocrat.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "zoocrat.provenance" -}}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Takes the key of an `image` block in the values, and that block. */}}
{{- define "zoocrat.image" -}}
{{- $image := last . }}
{{- $tag := $image.tag }}
{{- /* Digits alone are a number: an integer from --set, a float from a file or the values that Helm has stored. 1.0 arrives as 1. */}}
{{- if and (kindIs "float64" $tag) (or (lt $tag 100.0) (ge $tag 1e15) (ne $tag (floor $tag))) }}
{{- fail (printf "%s.tag was read as the number %v, which may not be what was written; put it in quotes, or give it with --set-string" (first .) $tag) }}
{{- else if or (kindIs "float64" $tag) (kindIs "int64" $tag) }}
{{- $tag = int64 $tag | toString }}
{{- end }}
{{- $repository := trim $image.repository }}
{{- $tag = $tag | default "" | trim }}
{{- if not (regexMatch `^(\w[-.\w]{0,127}(@sha256:[0-9a-f]{64})?)?$` $tag) }}
{{- fail (printf "%s.tag is %q, but a tag has only letters, digits, '_', '.' and '-'; a digest goes in %s.digest" (first .) $tag (first .)) }}
{{- else if and $tag (regexMatch `:[^/]*$` $repository) }}
{{- fail (printf "%s.repository is %q; give its tag in %s.tag, or its digest in %s.digest" (first .) $repository (first .) (first .)) }}
{{- end }}
{{- $repository }}{{ with $tag }}:{{ . }}{{ end }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* The settings that the operator and the agent share. */}}
{{- define "zoocrat.sharedEnv" -}}
- name: ZOOCRAT_LOG
  value: {{ .Values.logLevel }}
- name: ZOOCRAT_LOG_FORMAT
  value: {{ .Values.logFormat | default "text" }}
{{- with .Values.watchNamespaces }}
- name: ZOOCRAT_WATCH_NAMESPACE
  value: {{ join "," . | quote }}
{{- end }}
{{- end }}

{{/* Meets the restricted Pod Security Standard. */}}
{{- define "zoocrat.containerSecurityContext" -}}
runAsNonRoot: true
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
seccompProfile:
  type: RuntimeDefault
{{- end }}

{{/* Not empty if the operator may watch nodes. */}}
{{- define "zoocrat.readsNodes" -}}
{{- $nodes := (.Values.rbac).nodes }}
{{- if ternary $nodes (empty .Values.watchNamespaces) (kindIs "bool" $nodes) }}true{{ end }}
{{- end }}
