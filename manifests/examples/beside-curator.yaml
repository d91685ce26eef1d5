# One queue for two kinds of pod: those of a Java service that runs its own LeaderLatch, and others for
# which the operator contends. One pod leads among them all, and the Service of its kind reaches it.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: invoices
spec:
  path: /services/{namespace}/invoices
  sharedPath: true
  podSelector:
    matchLabels:
      app: invoices
  service:
    ports:
      - port: 8080
---
# The Java service's latch has the same path, and its pod's name as the id. While one of the other pods
# leads, this election says ForeignLeader.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: invoices-java
spec:
  mode: Observe
  path: /services/{namespace}/invoices
  sharedPath: true
  podSelector:
    matchLabels:
      app: invoices-java
  service:
    ports:
      - port: 8080
