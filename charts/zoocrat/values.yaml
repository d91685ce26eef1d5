## The operator

image:
  # In the chart that `make release` pushes, this is the image that was pushed with it.
  repository: zoocrat
  # The default tag is the chart's version. A digest starts with `sha256:`.
  tag: ""
  digest: ""
  # As in a container.
  pullPolicy: IfNotPresent

# Secrets for pulling the images, as `[{name: ...}]`.
imagePullSecrets: []

# These replace the chart's name, and the name that all object names start with.
nameOverride: ""
fullnameOverride: ""

# One replica is active, and the others stand by.
replicaCount: 2

# `error`, `warn`, `info`, `debug` or `trace`.
logLevel: info
# `text` or `json`.
logFormat: text

# Set no CPU limit, because a throttled operator is late for its work.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 512Mi

# For the operator's pods. By default the replicas are spread over nodes.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
topologySpreadConstraints: []

# Keeps a drain from evicting all replicas together.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

crds:
  # Installs and upgrades the CRD. Only one installation in a cluster can do that.
  enabled: true
  # Leaves the CRD, and so every election, when the chart is uninstalled.
  keep: true

## Access

# The namespaces whose elections this installation runs, or all if empty. With a list, the CRD is the only cluster-wide object.
watchNamespaces: []

serviceAccount:
  # With false, the chart uses the existing account that `name` gives.
  create: true
  # The account's name and annotations.
  name: ""
  annotations: {}

rbac:
  # Lets the role `view` read elections, and `edit` and `admin` change them. Ignored with `watchNamespaces`.
  aggregate: true
  # Limits the operator's writes with admission policies. The default is true, unless `watchNamespaces` is set.
  admissionPolicies: null
  # Lets the operator evict pods, for `staleConnections: Evict`.
  evict: false
  # Lets the operator read nodes, for `candidates`. The default is true, unless `watchNamespaces` is set.
  nodes: null

networkPolicy:
  # Closes the operator's port to all but `metricsPeers`. The policy leaves egress open. An egress policy of your own must allow DNS,
  # the API server, ZooKeeper, the members, and on the nodes port 64999 and `agent.port`.
  enabled: false
  # Entries of a NetworkPolicy's `from`.
  metricsPeers: []

## The agent

agent:
  # Runs the agent, which makes open connections follow the leader, as root in each node's network.
  enabled: true
  # The agent's port on each node. Each installation needs its own.
  port: 9742
  # As in a container.
  resources:
    requests:
      cpu: 10m
      memory: 24Mi
    limits:
      memory: 128Mi
  # As in a pod. On a node with no agent, clients keep their connections to an old leader.
  nodeSelector: {}
  priorityClassName: ""

## Monitoring

metrics:
  serviceMonitor:
    # Makes a ServiceMonitor and a PodMonitor. This needs the Prometheus Operator.
    enabled: false
    # The interval between scrapes, and the labels by which Prometheus selects the monitors.
    interval: ""
    labels: {}
  # A PrometheusRule with the alerts, and its labels.
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap with the dashboard, for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}

## ZooKeeper

# More ensembles, by the name that an election gives in `spec.ensemble`. Each takes the other keys of this table, without `zookeeper.` before them.
ensembles: {}

zookeeper:
  # Every server of your own ZooKeeper, as `HOST:PORT,HOST:PORT`, with an optional `/CHROOT`. If this is empty, the chart runs ZooKeeper.
  connectString: ""
  # A prefix for every election's path, which Curator calls a namespace. `{namespace}` stands for the election's namespace.
  namespace: ""
  # How long ZooKeeper keeps the queues after the operator has gone silent. From 4 to 600.
  sessionTimeoutSeconds: 15
  # The namespaces that may use the ensemble, or `["*"]` for all. With credentials, set this or have `{namespace}` in `namespace`.
  allowedNamespaces: []
  # Where the operator keeps its own data. The default is `/zoocrat`.
  markerPath: ""
  # Says that only this installation takes part in elections here, so that leaders stay while ZooKeeper is away.
  # The default is true for the chart's own servers with no `peers`. With false, those servers ask for no password.
  private: null
  # `Open`, `Creator` or `CreatorWorldReadable`. The last two need credentials.
  acl: Open
  tls:
    # Turns TLS on. The Secret and its key with the certificates that verify the servers.
    caSecret: ""
    caKey: ca.crt
    # A `kubernetes.io/tls` Secret, for mutual TLS.
    clientSecret: ""
  auth:
    # `Digest` or `Sasl`, and a Secret with the keys `username` and `password`.
    scheme: ""
    secret: ""

## The servers that the chart runs

  # 1 or 3. The default is 3. With persistence, peers or `private: false`, you must state the number.
  replicas: null
  image:
    # The official image, or a mirror of it.
    repository: docker.io/library/zookeeper
    tag: 3.9.4
    digest: ""
    pullPolicy: IfNotPresent
  persistence:
    # Gives each server a volume.
    enabled: false
    storageClass: ""
    size: 2Gi
  # Java's heap is half of the memory limit.
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      memory: 512Mi
  networkPolicy:
    # Admits only the operator and `peers`.
    enabled: true
    # Your own clients, as entries of a NetworkPolicy's `from`. With any peer, the servers ask for no password.
    peers: []
  # These ids are left out on OpenShift. Set them to null on another platform that assigns ids.
  podSecurityContext:
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
  # For the servers' pods. By default the servers are spread over nodes.
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  affinity: {}
