{{- define "zoocrat.zookeeper.operatorRules" }}
{{- with include "zoocrat.zookeeper.replaceablePod" . }}
# To have the bundled ZooKeeper replaced when its node is lost.
- apiGroups: [""]
  resources: [pods]
  resourceNames: [{{ quote . }}]
  verbs: [get, delete]
{{- end }}
{{- with include "zoocrat.zookeeper.serverPods" . }}
# To see where the bundled servers run, and whether they were replaced.
- apiGroups: [""]
  resources: [pods]
  resourceNames: {{ . }}
  verbs: [get]
{{- end }}
{{- end }}
{{- with include "zoocrat.zookeeper.operatorRules" . }}
{{- include "zoocrat.operator.role" (list $ (print (include "zoocrat.fullname" $) "-finds-servers") .) }}
{{- end }}
