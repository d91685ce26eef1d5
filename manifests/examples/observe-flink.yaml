# The Service jobmanager-leader reaches the REST endpoint of the JobManager that leads, with
# high-availability.type: zookeeper. Each JobManager's rest.address must be its pod's IP or DNS name.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: jobmanager
spec:
  mode: Observe
  # Under high-availability.zookeeper.path.root and high-availability.cluster-id.
  path: /flink/default/leader/rest_server/connection_info
  # The node holds a Java object stream, with the leader's URL in it.
  idPattern: '://([^:/]+)'
  podSelector:
    matchLabels:
      app: jobmanager
  service:
    ports:
      - port: 8081
