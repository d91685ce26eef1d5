# shellcheck shell=bash disable=SC2034 # zkServer.sh and zkCli.sh read these variables.
# Debian's zkEnv.sh fixes every path. This one obeys the variables that Apache's does.
JAVA=$JAVA_HOME/bin/java
ZOOCFG=$ZOOCFGDIR/${ZOOCFG:-zoo.cfg}
CLASSPATH="$ZOOCFGDIR:/zookeeper/lib/*:/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar"
SERVER_JVMFLAGS="-Xmx${ZK_SERVER_HEAP:-1000}m ${SERVER_JVMFLAGS:-}"
CLIENT_JVMFLAGS="-Xmx${ZK_CLIENT_HEAP:-256}m ${CLIENT_JVMFLAGS:-}"
