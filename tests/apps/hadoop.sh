#!/bin/sh
# Hadoop's elector, as a NameNode's failover controller runs it.
set -eu
exec "$JAVA" -cp '/opt/classes:/opt/app/pyspark/jars/*' Elector \
  "$ZOOKEEPER" "/$NAMESPACE/hadoop-ha/mycluster" "$POD" "$POD.namenode.$NAMESPACE.svc.cluster.local"
