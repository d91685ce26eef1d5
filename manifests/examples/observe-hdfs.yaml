# The Service namenode-leader reaches the NameNode whose failover controller holds the lock.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: namenode
spec:
  mode: Observe
  # Under ha.zookeeper.parent-znode and the name of the nameservice.
  path: /hadoop-ha/mycluster/ActiveStandbyElectorLock
  # The node holds a protocol buffer, whose third field is the host.
  idPattern: '\x1a[\x80-\xff]?.([\w.:-]+)\x20'
  podSelector:
    matchLabels:
      app: namenode
  # The winner fences the old NameNode before it becomes active.
  probe:
    httpGet: {port: 9870, path: /isActive}
    timeoutMilliseconds: 2000
  service:
    ports:
      - {name: rpc, port: 8020}
      - {name: web, port: 9870}
