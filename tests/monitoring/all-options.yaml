# Chart values that turn every optional template on. They are rendered, and never installed.
logFormat: json
watchNamespaces: [zoocrat, team-a]
rbac: {evict: true}
agent: {enabled: true, nodeSelector: {pool: apps}, priorityClassName: system-node-critical}
networkPolicy:
  enabled: true
  metricsPeers:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
metrics:
  serviceMonitor: {enabled: true, interval: 15s, labels: {release: prometheus}}
  alerts: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true, annotations: {grafana_folder: Operators}}
zookeeper:
  connectString: "127.0.0.1:2281, 127.0.0.1:2282"
  namespace: "/tenants/{namespace}/"
  allowedNamespaces: [team-a]
  markerPath: /operators/zoocrat
  acl: CreatorWorldReadable
  tls: {caSecret: zk-ca, caKey: bundle.pem, clientSecret: zk-client}
  auth: {scheme: Sasl, secret: zk-login}
ensembles:
  billing:
    connectString: 127.0.0.1:2283
    sessionTimeoutSeconds: 30
    allowedNamespaces: ["*"]
    acl: Creator
    tls: {caSecret: zk-ca}
    auth: {scheme: Digest, secret: billing-login}
  "2":
    connectString: 127.0.0.1:2181
