# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: zoocrat-agent
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: agent
    app.kubernetes.io/version: "0.3.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zoocrat-agent
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: agent
    app.kubernetes.io/version: "0.3.0"
rules:
  # To learn the addresses of the Services that ask for resets.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  # To learn the address of the leader behind each Service that asks for resets.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zoocrat-agent
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: agent
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: zoocrat-agent
subjects:
  - kind: ServiceAccount
    name: zoocrat-agent
    namespace: "zoocrat"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: zoocrat-agent
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: agent
    app.kubernetes.io/version: "0.3.0"
spec:
  # A new agent catches up on what it has missed.
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
  selector:
    matchLabels:
      app.kubernetes.io/name: "zoocrat"
      app.kubernetes.io/instance: "zoocrat"
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "zoocrat"
        app.kubernetes.io/instance: "zoocrat"
        app.kubernetes.io/component: agent
        app.kubernetes.io/version: "0.3.0"
    spec:
      serviceAccountName: zoocrat-agent
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      # Services are translated in the node's own network namespace.
      hostNetwork: true
      containers:
        - name: agent
          image: "zoocrat:0.3.0"
          imagePullPolicy: IfNotPresent
          args: [agent]
          env:
            - name: ZOOCRAT_LISTEN
              value: ":9742"
            - name: ZOOCRAT_POD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: ZOOCRAT_LOG
              value: info
            - name: ZOOCRAT_LOG_FORMAT
              value: text
          # The agent declares no port and has no probe, so that it starts and is ready also where its port is taken or it
          # cannot work. The operator asks it, and reports that on the elections.
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 24Mi
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # To read and delete entries in conntrack, and to send probes and nudges.
              add: [NET_ADMIN, NET_RAW]
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
      nodeSelector:
        kubernetes.io/os: linux
      # These nodes never start a DaemonSet's pod.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
                  - {key: type, operator: NotIn, values: [virtual-kubelet]}
      # A client can be on any node.
      tolerations:
        - operator: Exists
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zoocrat-finds-agents
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
rules:
  # To find the agents, and so ask them whether they work.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: ["zoocrat-agent"]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zoocrat-finds-agents
  namespace: "zoocrat"
  labels:
    app.kubernetes.io/name: "zoocrat"
    app.kubernetes.io/instance: "zoocrat"
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zoocrat-finds-agents
subjects:
  - kind: ServiceAccount
    name: zoocrat
    namespace: "zoocrat"
