#!/bin/sh
# One member of a Patroni cluster. ZooKeeper may grant a shorter session than the ttl, which cannot be less than 20 s.
set -eu
cat >/tmp/patroni.yaml <<END
name: $POD
namespace: /$NAMESPACE/service
scope: postgres
zookeeper: {hosts: ["$ZOOKEEPER"]}
restapi: {listen: "0.0.0.0:8008", connect_address: "$IP:8008"}
bootstrap:
  dcs:
    ttl: 20
    loop_wait: 2
    retry_timeout: 3
    failsafe_mode: true
    primary_start_timeout: 0
    postgresql: {use_pg_rewind: true}
  initdb: [no-sync, data-checksums]
postgresql:
  listen: 0.0.0.0:5432
  connect_address: $IP:5432
  data_dir: /data/postgresql
  bin_dir: $(echo /opt/postgresql/usr/lib/postgresql/*/bin)
  pgpass: /tmp/pgpass
  authentication: {superuser: {username: test}, replication: {username: replicator}}
  pg_hba: [host all all all trust, host replication all all trust]
  basebackup: [no-sync, {checkpoint: fast}]
  parameters: {unix_socket_directories: /tmp, fsync: "off", shared_buffers: 16MB, test.pod: $POD}
END
PYTHONPATH=/opt/app exec /usr/bin/python3 -m patroni /tmp/patroni.yaml
