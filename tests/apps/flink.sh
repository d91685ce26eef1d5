#!/bin/sh
# A JobManager of a session cluster. /shared stands for the storage that all of them use.
set -eu
cat >/tmp/config.yaml <<END
jobmanager.rpc.address: $IP
jobmanager.memory.process.size: 1g
rest.address: $IP
rest.bind-address: 0.0.0.0
high-availability.type: zookeeper
high-availability.storageDir: file:///shared
high-availability.zookeeper.quorum: $ZOOKEEPER
high-availability.zookeeper.path.root: /$NAMESPACE/flink
high-availability.zookeeper.client.session-timeout: 10 s
END
exec "$JAVA" -cp '/opt/app/pyflink/lib/*' org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint --configDir /tmp
