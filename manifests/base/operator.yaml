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
  # To follow the members, and to write their role labels and token annotations.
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
      terminationGracePeriodSeconds: 10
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
