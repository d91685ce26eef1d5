image:
  # In the chart that `make release` pushes, this is the image that it pushed.
  repository: zoocrat
  # Empty means the chart's appVersion.
  tag: ""
  # Pins the image, as sha256:...
  digest: ""
  pullPolicy: IfNotPresent

# Secrets for pulling both images, as [{name: ...}].
imagePullSecrets: []

# Replaces the chart's name in labels and object names.
nameOverride: ""
# Replaces the name that all object names start with.
fullnameOverride: ""

# One replica works and the others stand by. With a standby, losing the operator moves no leader.
replicaCount: 2

# error, warn, info, debug or trace.
logLevel: info
# text or json.
logFormat: text

# The namespaces whose elections this installation runs. They must exist. Empty means all.
# With a list, the chart makes a Role in each, and nothing cluster-wide but the CRD.
watchNamespaces: []

# Memory grows with elections, pods and Services, and CPU with probes: see Sizing in
# docs/performance.md. There is no CPU limit, because a throttled operator is late for its deadlines.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 512Mi

# Added to the operator's pods.
podAnnotations: {}
podLabels: {}

# Where the operator's pods run.
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# Empty spreads the replicas over nodes where that is possible.
topologySpreadConstraints: []

podDisruptionBudget:
  # Keeps a drain from evicting all replicas together. It applies from two replicas up.
  enabled: true
  maxUnavailable: 1

serviceAccount:
  # When false, the roles are bound to the existing account that `name` gives.
  create: true
  # Empty means the installation's full name.
  name: ""
  annotations: {}

rbac:
  # Lets Kubernetes' role view read elections, and edit and admin change them. Ignored with watchNamespaces.
  aggregate: true
  # ValidatingAdmissionPolicies that let the operator write only its own keys on pods, and only the Services of elections.
  # null means true, unless watchNamespaces is set.
  admissionPolicies: null
  # Lets the operator evict pods in the namespaces that it watches. staleConnections: Evict needs this right.
  evict: false
  # Lets the operator watch nodes. nodeSelector and leaveCordonedNodes in an election's candidates need this right.
  # null means true, unless watchNamespaces is set.
  nodes: null

# The node agent makes open connections follow the leader. It runs as root on each node's own network, with the
# capabilities NET_ADMIN and NET_RAW, so the installation's namespace needs the Pod Security level privileged, or none.
agent:
  enabled: true
  # The port on every node at which the operator asks the agent whether it works. It also serves the agent's metrics.
  port: 9742
  resources:
    requests:
      cpu: 10m
      memory: 24Mi
    limits:
      memory: 128Mi
  # Clients on the nodes that this selector leaves out keep their connections to an old leader, which elections report.
  nodeSelector: {}
  priorityClassName: ""

# Closes the operator's port to all but `metricsPeers`. Egress stays open: the operator calls member pods
# on ports that each election chooses, and the chart cannot know the addresses of ZooKeeper or the API server.
networkPolicy:
  enabled: false
  # Entries of a NetworkPolicy's `from`. Empty admits nobody.
  metricsPeers: []

# The `labels` are added to each object, for whatever selects it.
metrics:
  # A ServiceMonitor and its Service, and a PodMonitor for the agent. Needs the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    # Empty means Prometheus' own scrape interval.
    interval: ""
    labels: {}
  # A PrometheusRule with files/alerts.yaml. The rules cover every installation, so enable them in only one.
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap with files/dashboard.json, for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}

crds:
  # Install and upgrade the LeaderElection CRD with the chart.
  enabled: true
  # Leave the CRD when the chart is uninstalled. Deleting it deletes every LeaderElection.
  keep: true

# More ensembles, by the name that an election gives in spec.ensemble: a DNS label other than default.
# Each needs connectString, and takes namespace, sessionTimeoutSeconds, allowedNamespaces, markerPath,
# private, acl, tls and auth, as under `zookeeper`.
ensembles: {}

# The ensemble named default.
zookeeper:
  # An existing ensemble, with every server listed: zk-0.zk:2181,zk-1.zk:2181,zk-2.zk:2181.
  # Empty runs the bundled ZooKeeper.
  connectString: ""
  # Curator's namespace: a prefix for every election's path, with no leading slash.
  # {namespace} stands for the election's Kubernetes namespace.
  namespace: ""
  # How long seats outlive an operator that has gone silent.
  sessionTimeoutSeconds: 15
  # The Kubernetes namespaces whose elections may use this ensemble. ["*"] or empty means all.
  # With `auth` or a client certificate, you must set this, or have {namespace} in `namespace`.
  allowedNamespaces: []
  # Where the operator keeps its own nodes, outside `namespace`. Empty means /zoocrat.
  markerPath: ""
  # Whether only this installation contends on the ensemble. Leaders then stay while ZooKeeper is away or loses its data.
  # null means true for the bundled ZooKeeper with no `networkPolicy.peers`, and otherwise false.
  private: null
  # For the nodes that the operator creates: Open, Creator or CreatorWorldReadable.
  # The last two need `auth` or a client certificate.
  acl: Open

  # `tls` and `auth` need connectString. They name existing Secrets in the installation's namespace,
  # whose content may change while the operator runs.
  tls:
    # Turns TLS on. Holds the certificates that the servers are verified with, under `caKey`.
    caSecret: ""
    caKey: ca.crt
    # A kubernetes.io/tls Secret, for mutual TLS.
    clientSecret: ""
  auth:
    # Digest or Sasl.
    scheme: ""
    # Has the keys username and password.
    secret: ""

  # Everything below concerns the bundled ZooKeeper only. It has no TLS.
  # It asks for a password that only the operator has, unless you set `networkPolicy.peers` or `private: false`.

  # 1 or 3. Three servers ride out the loss of one. With one server, no leader is replaced while its pod is away.
  # null means 3. With persistence, peers or private: false, you must state the number.
  # An ensemble keeps its size: to change it, first delete the StatefulSet and its volume claims.
  replicas: null

  # The official image, or a mirror of it.
  image:
    repository: docker.io/library/zookeeper
    tag: 3.9.4
    # Pins the image, as sha256:...
    digest: ""
    pullPolicy: IfNotPresent

  # Without persistence, a server's data goes with its pod. One of three servers copies the data from the others.
  # When a single server or two of three are replaced, the ensemble may start empty. Private elections keep their leaders.
  # Kubernetes cannot change these values on a StatefulSet that exists.
  persistence:
    enabled: false
    # Empty means the cluster's default class.
    storageClass: ""
    size: 2Gi

  # Java's heap is half of the memory limit.
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      memory: 512Mi

  # Admits only the operator and `peers`, provided that the cluster's network enforces policies.
  networkPolicy:
    enabled: true
    # Other clients, as entries of a NetworkPolicy's `from`:
    #   - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: billing}}
    #     podSelector: {matchLabels: {app: invoices}}
    peers: []

  # The image's own user. On OpenShift, ids of 1000 are left out. Set them to null on another platform that assigns ids.
  podSecurityContext:
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000

  # Added to ZooKeeper's pods.
  podAnnotations: {}
  podLabels: {}

  # Where ZooKeeper's pods run.
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  # Empty keeps the servers on different nodes where that is possible.
  affinity: {}
