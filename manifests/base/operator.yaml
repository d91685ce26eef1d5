# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: zoocrat
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zoocrat
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zoocrat-nodes-zoocrat
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
rules:
  # To see nodes' labels and cordons, while an election's candidates ask about them, and which nodes lack an agent.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zoocrat-view
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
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
  name: zoocrat-edit
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  # To manage elections and request step-downs. Not their status, which holds the claim and the token.
  - apiGroups: [zoocrat.io]
    resources: [leaderelections]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zoocrat
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: zoocrat
subjects:
  - kind: ServiceAccount
    name: zoocrat
    namespace: "zoocrat"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zoocrat-nodes-zoocrat
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: zoocrat-nodes-zoocrat
subjects:
  - kind: ServiceAccount
    name: zoocrat
    namespace: "zoocrat"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zoocrat
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
rules:
  # To create the Lease by which the replicas choose one writer. RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # To take and renew the replicas' Lease, and to resign from it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["zoocrat"]
    verbs: [get, update]
  # For a standby to tell the active replica whether it reaches a leader that has fallen silent.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["zoocrat-standby"]
    verbs: [get, patch]
  # To keep the key that signs events, and the password of the bundled ZooKeeper.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["zoocrat-keys"]
    verbs: [get, update]
  # To make that Secret again if it is deleted.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # To read the namespace's UID, which names this installation in ZooKeeper.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: ["zoocrat"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zoocrat
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zoocrat
subjects:
  - kind: ServiceAccount
    name: zoocrat
    namespace: "zoocrat"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zoocrat-pods-zoocrat
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/status]
        operations: [UPDATE]
  # The account's namespace is left open, since kustomize can change it. Only an operator may write an election's status.
  matchConditions:
    - name: is-the-operator
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:')
        && request.userInfo.username.endsWith(':zoocrat')
        && authorizer.group('zoocrat.io').resource('leaderelections').subresource('status')
        .namespace('').check('patch').allowed()
  variables:
    - name: old
      expression: "dyn(request.operation == 'CREATE' ? object : oldObject)"
    - name: new
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"
    - name: labels
      expression: "[variables.old, variables.new].map(it, has(it.metadata.labels) ? it.metadata.labels : dyn({}))"
    - name: annotations
      expression: "[variables.old, variables.new].map(it, has(it.metadata.annotations) ? it.metadata.annotations : dyn({}))"
    - name: changedKeys
      expression: >-
        [variables.labels, variables.annotations].map(pair,
        pair[0].filter(key, !(key in pair[1])) + pair[1].filter(key, !(key in pair[0]) || pair[0][key] != pair[1][key]))
    - name: keepsOwners
      expression: "['ownerReferences', 'finalizers'].all(field, variables.old.metadata[?field] == variables.new.metadata[?field])"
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zoocrat-services-zoocrat
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE, DELETE]
  # The account's namespace is left open, since kustomize can change it. Only an operator may write an election's status.
  matchConditions:
    - name: is-the-operator
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:')
        && request.userInfo.username.endsWith(':zoocrat')
        && authorizer.group('zoocrat.io').resource('leaderelections').subresource('status')
        .namespace('').check('patch').allowed()
  variables:
    - name: old
      expression: "dyn(request.operation == 'CREATE' ? object : oldObject)"
    - name: new
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"
    - name: labels
      expression: "[variables.old, variables.new].map(it, has(it.metadata.labels) ? it.metadata.labels : dyn({}))"
    - name: annotations
      expression: "[variables.old, variables.new].map(it, has(it.metadata.annotations) ? it.metadata.annotations : dyn({}))"
    - name: changedKeys
      expression: >-
        [variables.labels, variables.annotations].map(pair,
        pair[0].filter(key, !(key in pair[1])) + pair[1].filter(key, !(key in pair[0]) || pair[0][key] != pair[1][key]))
    - name: keepsOwners
      expression: "['ownerReferences', 'finalizers'].all(field, variables.old.metadata[?field] == variables.new.metadata[?field])"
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zoocrat-secrets-zoocrat
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        operations: [CREATE]
  # The account's namespace is left open, since kustomize can change it. Only an operator may write an election's status.
  matchConditions:
    - name: is-the-operator
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:')
        && request.userInfo.username.endsWith(':zoocrat')
        && authorizer.group('zoocrat.io').resource('leaderelections').subresource('status')
        .namespace('').check('patch').allowed()
  validations:
    - message: zoocrat may create only the Secret for its own keys
      expression: object.type == 'Opaque' && object.metadata.name.endsWith('-keys')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: zoocrat-pods-zoocrat
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: zoocrat-pods-zoocrat
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: zoocrat-services-zoocrat
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: zoocrat-services-zoocrat
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: zoocrat-secrets-zoocrat
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: zoocrat-secrets-zoocrat
  validationActions: [Deny]
---
# The operator fills this Secret, so that no key is in Helm's release or in a rendered manifest.
apiVersion: v1
kind: Secret
metadata:
  name: zoocrat-keys
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
type: Opaque
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: zoocrat
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  # A successor is ready before a replica stops, so the seats are adopted before they expire.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: "zoocrat"
      app.kubernetes.io/instance: "zoocrat"
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: zoocrat
        app.kubernetes.io/name: zoocrat
        app.kubernetes.io/version: 0.3.0
    spec:
      serviceAccountName: zoocrat
      automountServiceAccountToken: true
      # A Service named zoocrat would add ZOOCRAT_* variables, which the operator reads as flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 13
      containers:
        - name: operator
          image: "zoocrat:0.3.0"
          imagePullPolicy: IfNotPresent
          args: [run]
          env:
            - name: ZOOCRAT_CONFIG
              value: /etc/zoocrat/config.yaml
            - name: ZOOCRAT_LISTEN
              value: ":8080"
            - name: ZOOCRAT_LEASE
              value: "zoocrat"
            - name: GLIBC_TUNABLES
              value: glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0
            - name: ZOOCRAT_NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: ZOOCRAT_AGENT
              value: "zoocrat-agent"
            - name: ZOOCRAT_READ_NODES
              value: "true"
            - name: ZOOCRAT_LOG
              value: info
            - name: ZOOCRAT_LOG_FORMAT
              value: text
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
          # A drain evicts leaders along with this replica. Their handovers must not wait for the standby to take over.
          lifecycle:
            preStop:
              sleep:
                seconds: 3
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/zoocrat
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: zoocrat-config
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "zoocrat"
              app.kubernetes.io/instance: "zoocrat"
              app.kubernetes.io/component: operator
          # Pods that a rollout is about to remove do not count.
          matchLabelKeys: [pod-template-hash]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: zoocrat
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  # A replica that is not ready protects nothing, so it must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "zoocrat"
      app.kubernetes.io/instance: "zoocrat"
      app.kubernetes.io/component: operator
