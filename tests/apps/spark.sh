#!/bin/sh
# A standalone master.
set -eu
export SPARK_HOME=/opt/app/pyspark SPARK_LOCAL_IP="$IP"
exec "$JAVA" -cp "$SPARK_HOME/jars/*" -Dspark.master.rest.enabled=true -Dspark.deploy.recoveryMode=ZOOKEEPER \
  -Dspark.deploy.zookeeper.url="$ZOOKEEPER" -Dspark.deploy.zookeeper.dir="/$NAMESPACE/spark" \
  org.apache.spark.deploy.master.Master --host "$IP"
