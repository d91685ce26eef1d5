{{- define "zoocrat.operator.ownRules" }}
{{- $name := include "zoocrat.fullname" . }}
# To create the Lease by which the replicas choose one writer. RBAC cannot limit a create by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
# To take and renew the replicas' Lease, and to resign from it.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote $name }}]
  verbs: [get, update]
# For a standby to tell the active replica whether it reaches a leader that has fallen silent.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ print $name "-standby" | quote }}]
  verbs: [get, patch]
# To keep the key that signs events, and the password of the bundled ZooKeeper.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "zoocrat.operator.ownSecret" . | quote }}]
  verbs: [get, update]
# To make that Secret again if it is deleted.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
# To read the namespace's UID, which names this installation in ZooKeeper.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [{{ quote .Release.Namespace }}]
  verbs: [get]
{{- end }}
{{- $name := include "zoocrat.fullname" . -}}
{{- /* The empty namespace stands for the whole cluster. */}}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- /* The suffix keeps this Role apart from the Lease's Role, when the installation's own namespace is watched. */}}
{{- $role := ternary $name (print $name "-elections") (empty $namespace) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $role }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "zoocrat.operator.labels" $ | nindent 4 }}
rules:
  # To learn which elections to run.
  - apiGroups: [zoocrat.io]
    resources: [leaderelections]
    verbs: [get, list, watch]
  # To claim a term before a pod is promoted, and to report who leads.
  - apiGroups: [zoocrat.io]
    resources: [leaderelections/status]
    verbs: [patch]
  # To follow the members, and to write their role labels, their tokens and the public key.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  # To set the readiness gate that `zoocrat inject` adds.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # To point selectors at the leader, and to create and delete the Service of spec.service.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  # To report a slice that someone else has added to a steered Service, and that takes traffic from the leader.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # To record handovers and refused requests.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- if ($.Values.rbac).evict }}
  # To evict old leaders, for staleConnections: Evict.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $role }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "zoocrat.operator.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "zoocrat.operator.serviceAccount" $ }}
    namespace: {{ $.Release.Namespace | quote }}
---
{{- end }}
{{- include "zoocrat.operator.role" (list . $name (include "zoocrat.operator.ownRules" .)) }}
{{- if include "zoocrat.readsNodes" . }}
{{- /* Installations with one name can be in several namespaces, if each has watchNamespaces. */}}
{{- $role := print $name "-nodes-" .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
rules:
  # To see nodes' labels and cordons, while an election's candidates ask about them, and which nodes lack an agent.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "zoocrat.operator.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- if and (.Values.rbac).aggregate (not .Values.watchNamespaces) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  # To see who leads.
  - apiGroups: [zoocrat.io]
    resources: [leaderelections]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  # To manage elections and request step-downs. Not their status, which holds the claim and the token.
  - apiGroups: [zoocrat.io]
    resources: [leaderelections]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
