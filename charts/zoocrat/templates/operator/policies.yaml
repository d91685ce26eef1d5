{{- /* Takes the root context, a word for the name, the resources, the operations, and the rest of the spec. */}}
{{- define "zoocrat.operator.policy" }}
{{- $root := first . }}
{{- $name := printf "%s-%s-%s" (include "zoocrat.fullname" $root) (index . 1) $root.Release.Namespace }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "zoocrat.operator.labels" $root | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [{{ index . 2 }}]
        operations: [{{ index . 3 }}]
  # The account's namespace is left open, since kustomize can change it. Only an operator may write an election's status.
  matchConditions:
    - name: is-the-operator
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:')
        && request.userInfo.username.endsWith(':{{ include "zoocrat.operator.serviceAccount" $root }}')
        && authorizer.group('zoocrat.io').resource('leaderelections').subresource('status')
        .namespace({{ with $root.Values.watchNamespaces }}'{{ first . }}'{{ else }}''{{ end }}).check('patch').allowed()
  {{- last . | trim | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "zoocrat.operator.labels" $root | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}

{{- /* For a create or a delete, the variables old and new are the same. */}}
{{- define "zoocrat.operator.policyVariables" }}
variables:
  - name: old
    expression: "dyn(request.operation == 'CREATE' ? object : oldObject)"
  - name: new
    expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"
  {{- range $map := list "labels" "annotations" }}
  - name: {{ $map }}
    expression: "[variables.old, variables.new].map(it, has(it.metadata.{{ $map }}) ? it.metadata.{{ $map }} : dyn({}))"
  {{- end }}
  - name: changedKeys
    expression: >-
      [variables.labels, variables.annotations].map(pair,
      pair[0].filter(key, !(key in pair[1])) + pair[1].filter(key, !(key in pair[0]) || pair[0][key] != pair[1][key]))
  - name: keepsOwners
    expression: "['ownerReferences', 'finalizers'].all(field, variables.old.metadata[?field] == variables.new.metadata[?field])"
{{- end }}

{{- define "zoocrat.operator.podPolicy" }}
{{- include "zoocrat.operator.policyVariables" . }}
  - name: otherConditions
    expression: >-
      [variables.old, variables.new].map(it,
      has(it.status.conditions) ? it.status.conditions.filter(each, each.type != 'zoocrat.io/release') : dyn([]))
validations:
  - message: zoocrat may not change a pod's spec, owners or finalizers
    expression: variables.old.spec == variables.new.spec && variables.keepsOwners
  - message: zoocrat may change only its own labels and annotations on a pod
    expression: >-
      variables.changedKeys.all(keys, keys.all(key, key.matches('^(role|member|follower|term|ended|retired)[.]zoocrat[.]io/')
      || key in ['zoocrat.io/key', 'controller.kubernetes.io/pod-deletion-cost']))
  - message: zoocrat may change only its own condition in a pod's status
    expression: >-
      variables.otherConditions[0] == variables.otherConditions[1]
      && [variables.old, variables.new].all(it, it.status.all(field,
      field == 'conditions' || variables.old.status[?field] == variables.new.status[?field]))
{{- end }}

{{- define "zoocrat.operator.servicePolicy" }}
{{- include "zoocrat.operator.policyVariables" . }}
  - name: selectors
    expression: "[variables.old, variables.new].map(it, has(it.spec.selector) ? it.spec.selector : dyn({}))"
  - name: isOwn
    expression: >-
      variables.old.metadata.name.matches('-(leader|followers)$')
      && (variables.labels[0][?'app.kubernetes.io/managed-by'] == optional.of('zoocrat')
      || has(variables.old.metadata.ownerReferences) && variables.old.metadata.ownerReferences.exists(it, it.kind == 'LeaderElection'))
  - name: isSteered
    expression: >-
      [variables.labels[0], variables.annotations[0], variables.selectors[0]].exists(keys, keys.exists(key,
      key in ['zoocrat.io/election', 'zoocrat.io/term', 'zoocrat.io/stale-connections'] || key.startsWith('member.zoocrat.io/')))
validations:
  - message: zoocrat may write only its own Services, and those that are labelled for an election
    expression: variables.isOwn || request.operation == 'UPDATE' && variables.isSteered
  - message: zoocrat may make a Service select only the members of an election
    expression: >-
      request.operation == 'DELETE' || variables.selectors[1].all(key, key.matches('^(member|follower)[.]zoocrat[.]io/')
      || request.operation == 'UPDATE' && variables.selectors[0][?key] == variables.selectors[1][?key])
  - message: zoocrat may not open a Service to the outside
    expression: >-
      request.operation == 'CREATE' ? variables.new.spec.type == 'ClusterIP' && !has(variables.new.spec.externalIPs)
      : (variables.new.spec.type == 'ClusterIP' || variables.new.spec.type == variables.old.spec.type)
      && variables.old.spec.?externalIPs == variables.new.spec.?externalIPs
  - message: zoocrat may change only the selector of a Service that is not its own
    expression: >-
      variables.isOwn || variables.keepsOwners
      && variables.changedKeys.all(keys, keys.all(key, key in ['zoocrat.io/term', 'zoocrat.io/stale-connections']))
      && [variables.old, variables.new].all(it, it.spec.all(field,
      field in ['selector', 'ipFamilyPolicy', 'ipFamilies'] || variables.old.spec[?field] == variables.new.spec[?field]))
{{- end }}

{{- /* RBAC cannot limit a create by name, and Kubernetes would fill a Secret of another type with an account's token. */}}
{{- define "zoocrat.operator.secretPolicy" }}
validations:
  - message: zoocrat may create only the Secret for its own keys
    expression: object.type == 'Opaque' && object.metadata.name.endsWith('-keys')
{{- end }}

{{- $enabled := (.Values.rbac).admissionPolicies }}
{{- if ternary $enabled (empty .Values.watchNamespaces) (kindIs "bool" $enabled) }}
{{- include "zoocrat.operator.policy" (list . "pods" "pods, pods/status" "UPDATE" (include "zoocrat.operator.podPolicy" .)) }}
{{- include "zoocrat.operator.policy" (list . "services" "services" "CREATE, UPDATE, DELETE" (include "zoocrat.operator.servicePolicy" .)) }}
{{- include "zoocrat.operator.policy" (list . "secrets" "secrets" "CREATE" (include "zoocrat.operator.secretPolicy" .)) }}
{{- end }}
