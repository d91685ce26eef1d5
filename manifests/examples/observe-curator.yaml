# The Service billing-leader reaches the leader of a service that runs its own LeaderLatch or
# LeaderSelector, here with the id "billing/" + its host name.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: billing
spec:
  mode: Observe
  path: /services/billing/leader
  # Leave this out if the id is the pod's IP, name or DNS name.
  participantId: billing/{name}
  podSelector:
    matchLabels:
      app: billing
  service:
    ports:
      - port: 8080
