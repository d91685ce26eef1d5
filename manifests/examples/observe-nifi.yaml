# The Service primary-leader reaches NiFi's Primary Node. Its ids are a host and the cluster
# protocol's port, such as nifi-0.nifi.data.svc.cluster.local:11443.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: primary
spec:
  mode: Observe
  # Under nifi.zookeeper.root.node. The other role is "Cluster Coordinator".
  path: /nifi/leaders/Primary Node
  podSelector:
    matchLabels:
      app: nifi
  service:
    ports:
      - port: 8443
