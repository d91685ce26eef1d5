{{- $name := include "zoocrat.fullname" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
rules:
  # To learn which elections to run.
  - apiGroups: [zoocrat.io]
    resources: [leaderelections]
    verbs: [get, list, watch]
  # To claim a term before a pod is promoted, and to report who leads.
  - apiGroups: [zoocrat.io]
    resources: [leaderelections/status]
    verbs: [patch]
  # To follow the members, and to write their role labels and token annotations.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  # To point selectors at the leader, and to create and delete the Service of spec.service.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  # To record handovers and refused requests.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "zoocrat.operator.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
rules:
  # To create the Lease by which the replicas choose one writer. RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # To take, renew and release that Lease.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote $name }}]
    verbs: [get, update]
  # To read the namespace's UID, which names this installation in ZooKeeper.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ quote .Release.Namespace }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "zoocrat.operator.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
