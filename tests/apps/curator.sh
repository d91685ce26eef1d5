#!/bin/sh
# A LeaderLatch of the Curator that Spark carries, beside a web server that answers with the pod's name.
set -eu
echo "$POD" >/tmp/index.html
httpd -p 8080 -h /tmp
# The contender ends when its input does.
mkfifo /tmp/commands
exec 3<>/tmp/commands
echo join >&3
exec "$JAVA" -Dsession=10000 -cp '/opt/classes:/opt/app/pyspark/jars/*' Contender \
  "$ZOOKEEPER" "$NAMESPACE" latch "/services/$NAMESPACE/invoices" "$POD" <&3
