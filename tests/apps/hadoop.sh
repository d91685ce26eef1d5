#!/bin/sh
# Hadoop's elector, as a NameNode's failover controller runs it.
set -eu
jars=/opt/app/pyspark/jars
exec "$JAVA" -cp "/opt/classes:$(printf '%s:' "$jars"/hadoop-client-* "$jars"/slf4j-api-* "$jars"/jcl-over-slf4j-*)" Elector \
  "$ZOOKEEPER" "/$NAMESPACE/hadoop-ha/mycluster" "$POD" "$POD.namenode.$NAMESPACE.svc.cluster.local"
