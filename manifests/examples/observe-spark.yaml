# The Service spark-master-leader reaches the standalone master that is alive, with
# spark.deploy.recoveryMode=ZOOKEEPER.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: spark-master
spec:
  mode: Observe
  # Under spark.deploy.zookeeper.dir.
  path: /spark/leader_election
  podSelector:
    matchLabels:
      app: spark-master
  # Spark's seats are empty, so the probe shows who leads. It needs spark.master.rest.enabled=true.
  probe:
    httpGet: {port: 6066, path: /v1/submissions/readyz}
    timeoutMilliseconds: 2000
  service:
    ports:
      - {name: rpc, port: 7077}
      - {name: rest, port: 6066}
      - {name: web, port: 8080}
