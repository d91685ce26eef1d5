# The Service overseer-leader reaches the SolrCloud node that is the Overseer. Each node's host must be its
# pod's IP or DNS name.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: overseer
spec:
  mode: Observe
  # Under the chroot of zkHost, if it has one.
  path: /overseer_elect/leader
  # The node holds {"id":"SESSION-HOST:PORT_solr-n_NUMBER"}.
  idPattern: '"id"\s*:\s*"-?\d+-([^"]+:\d+)_'
  podSelector:
    matchLabels:
      app: solr
  service:
    ports:
      - port: 8983
