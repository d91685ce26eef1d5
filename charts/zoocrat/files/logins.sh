# shellcheck shell=bash
# Java reads the password from a file, so that it is in no command line and in no log.
# The password is a hash of the Secret's value, which may have any characters.
sha256sum </secret/password >/config/password
read -r password _ </config/password
module="org.apache.zookeeper.server.auth.DigestLoginModule required"
printf '%s { %s %s; };\n' >/config/jaas.conf \
  Server "$module" "user_zoocrat=\"$password\"" \
  QuorumServer "$module" "user_zoocrat=\"$password\"" \
  QuorumLearner "$module" "username=\"zoocrat\" password=\"$password\""
# In FIPS mode, newer versions refuse DIGEST-MD5.
JVMFLAGS+=" -Djava.security.auth.login.config=/config/jaas.conf -Dzookeeper.fips-mode=false"
