{{- /* The CRD is a template, because Helm never upgrades what is in a chart's crds folder. */}}
{{- if .Values.crds.enabled }}
{{- $crd := .Files.Get "files/leaderelections.zoocrat.io.yaml" | fromYaml }}
{{- $metadata := dict "labels" (include "zoocrat.operator.labels" . | fromYaml) }}
{{- if .Values.crds.keep }}
{{- $_ := set $metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- end }}
{{- $_ := merge $crd.metadata $metadata }}
{{- toYaml $crd }}
{{- end }}
