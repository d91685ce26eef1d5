{{- define "zoocrat.agent.operatorRules" }}
# To find the agents, and so ask them whether they work.
- apiGroups: [apps]
  resources: [daemonsets]
  resourceNames: [{{ include "zoocrat.agent.name" . | quote }}]
  verbs: [get]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}
{{- if .Values.agent.enabled }}
{{- include "zoocrat.operator.role" (list . (print (include "zoocrat.fullname" .) "-finds-agents") (include "zoocrat.agent.operatorRules" .)) }}
{{- end }}
