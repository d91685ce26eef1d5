# Write to the Service postgres-leader, which reaches Patroni's primary, and read from postgres-followers.
# For about a second after a failover, that reaches the new primary too.
#
# Give the pods a readiness probe of /readiness on port 8008, which every running member passes, and not one of
# /primary. Two of Patroni's settings matter:
#   failsafe_mode: true         The primary stays writable while ZooKeeper is away. Otherwise it turns read-only.
#   primary_start_timeout: 0    A primary that crashes is replaced, at the cost of writes that no replica has yet.
#                               Otherwise it restarts, and is read-only for a moment.
# Without them a client can reach that read-only server, in the second or so that the Service takes to close.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: postgres
spec:
  mode: Observe
  # Patroni's namespace and scope. The node holds the member's name, which must be its pod's.
  path: /service/postgres/leader
  podSelector:
    matchLabels:
      app: postgres
  # A replica takes the lock before it is promoted. An old primary comes back as a replica after two seconds, and
  # the short period closes the Service before that.
  probe:
    httpGet: {port: 8008, path: /primary}
    periodMilliseconds: 200
    timeoutMilliseconds: 2000
  service:
    followers: true
    ports:
      - port: 5432
