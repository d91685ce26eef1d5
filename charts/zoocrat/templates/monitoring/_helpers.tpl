{{/* Takes the root context and a block of `metrics`. The block's labels win, so that they can meet any selector. */}}
{{- define "zoocrat.monitoring.labels" -}}
{{ merge (dict) ((last .).labels | default dict) (include "zoocrat.operator.labels" (first .) | fromYaml) | toYaml }}
{{- end }}
