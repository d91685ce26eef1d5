# shellcheck shell=bash disable=SC2154 # The lab sets the variables.
# Stands in for the chart's default image: the official image's user, folders, variables and way
# of starting, around the version of ZooKeeper that LAB_ZOOKEEPER chooses.
image_name zookeeper:3.9.4
image_config '{
  "Entrypoint": ["/docker-entrypoint.sh"],
  "Cmd": ["zkServer.sh", "start-foreground"],
  "WorkingDir": "/zookeeper",
  "Volumes": {"/data": {}, "/datalog": {}, "/logs": {}},
  "Env": [
    "PATH=/opt/java/bin:/bin:/zookeeper/bin", "JAVA_HOME=/opt/java", "ZOOCFGDIR=/conf",
    "ZOO_CONF_DIR=/conf", "ZOO_DATA_DIR=/data", "ZOO_DATA_LOG_DIR=/datalog", "ZOO_LOG_DIR=/logs",
    "ZOO_TICK_TIME=2000", "ZOO_INIT_LIMIT=5", "ZOO_SYNC_LIMIT=2", "ZOO_MAX_CLIENT_CNXNS=60",
    "ZOO_AUTOPURGE_PURGEINTERVAL=0", "ZOO_AUTOPURGE_SNAPRETAINCOUNT=3",
    "ZOO_STANDALONE_ENABLED=true", "ZOO_ADMINSERVER_ENABLED=true"
  ]
}'
image_owns 1000 /conf /data /datalog /logs /zookeeper

add_busybox
add_program bash
add_java
add_jars zookeeper slf4j-simple

mkdir -p conf data datalog logs etc zookeeper/{bin,lib}
for jar in "${newer_zookeeper[@]}"; do install -m 644 "$jar" zookeeper/lib; done
printf '%s\n' root:x:0:0::/root:/bin/bash zookeeper:x:1000:1000::/home/zookeeper:/bin/sh >etc/passwd
printf '%s\n' root:x:0: zookeeper:x:1000: >etc/group
install /usr/share/zookeeper/bin/{zkServer,zkCli}.sh "${BASH_SOURCE[0]%.sh}/zkEnv.sh" zookeeper/bin
install "${BASH_SOURCE[0]%.sh}/entrypoint.sh" docker-entrypoint.sh
