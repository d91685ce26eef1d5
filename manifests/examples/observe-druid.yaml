# The Service coordinator-leader reaches the Druid Coordinator that leads. Its ids are URLs such as
# http://10.244.1.7:8081. For the Overlord, the path is /druid/overlord/_OVERLORD.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: coordinator
spec:
  mode: Observe
  # Under druid.zk.paths.base, and with no namespace on the ensemble.
  path: /druid/coordinator/_COORDINATOR
  podSelector:
    matchLabels:
      app: druid
      component: coordinator
  service:
    ports:
      - port: 8081
