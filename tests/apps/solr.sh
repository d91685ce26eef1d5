#!/bin/sh
# A SolrCloud node, started as bin/solr would.
set -eu
solr=/opt/app/libexec/apache-solr
cd "$solr/server"
exec "$JAVA" -Dsolr.install.dir="$solr" -Dsolr.solr.home=/data -Dsolr.log.dir=/tmp -Dhost="$IP" -Djetty.port=8983 \
  -Dsolr.jetty.host=0.0.0.0 -DzkHost="$ZOOKEEPER/$NAMESPACE" -DcreateZkChroot=true -DzkClientTimeout=10000 \
  -jar start.jar --module=http
