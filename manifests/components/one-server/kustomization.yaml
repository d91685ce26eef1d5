# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
# The same as the chart's zookeeper.replicas=1
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator: [{name: zoocrat-config, namespace: zoocrat, behavior: replace, files: [config.yaml]}]
patches:
  - target: {"kind":"NetworkPolicy","name":"zoocrat-zookeeper"}
    patch: |
      [{"op":"add","path":"/spec/ingress","value":[{"from":[{"podSelector":{"matchLabels":{"app.kubernetes.io/component":"operator","app.kubernetes.io/instance":"zoocrat","app.kubernetes.io/name":"zoocrat"}}}],"ports":[{"port":2181},{"port":15008}]}]}]
  - target: {"kind":"Role","name":"zoocrat-finds-servers"}
    patch: |
      [{"op":"add","path":"/rules","value":[{"apiGroups":[""],"resourceNames":["zoocrat-zookeeper-0"],"resources":["pods"],"verbs":["get","delete"]}]}]
  - target: {"kind":"Service","name":"zoocrat-zookeeper"}
    patch: |
      [{"op":"add","path":"/spec/ports","value":[{"appProtocol":"tcp","name":"client","port":2181}]}]
  - target: {"kind":"StatefulSet","name":"zoocrat-zookeeper"}
    patch: |
      [{"op":"add","path":"/metadata/labels/zoocrat.io~1servers","value":"1"},{"op":"add","path":"/spec/replicas","value":1},{"op":"add","path":"/spec/selector/matchLabels/zoocrat.io~1servers","value":"1"},{"op":"add","path":"/spec/template/metadata/labels/zoocrat.io~1servers","value":"1"},{"op":"add","path":"/spec/template/spec/containers","value":[{"command":["bash","-c","export ZOO_MY_ID=$((${HOSTNAME##*-} + 1)) ZK_SERVER_HEAP=$((MEMORY_LIMIT_MIB / 2))\nexec /docker-entrypoint.sh zkServer.sh start-foreground\n"],"env":[{"name":"MEMORY_LIMIT_MIB","valueFrom":{"resourceFieldRef":{"divisor":"1Mi","resource":"limits.memory"}}},{"name":"ZOO_CONF_DIR","value":"/config"},{"name":"ZOOCFGDIR","value":"/config"},{"name":"JVMFLAGS","value":"-Dlogback.configurationFile=/conf/logback.xml -Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=1"},{"name":"ZOO_DATA_LOG_DIR","value":"/data"},{"name":"ZOO_LOG_DIR","value":"/tmp"},{"name":"ZOO_TICK_TIME","value":"1000"},{"name":"ZOO_INIT_LIMIT","value":"10"},{"name":"ZOO_SYNC_LIMIT","value":"5"},{"name":"ZOO_AUTOPURGE_PURGEINTERVAL","value":"1"},{"name":"ZOO_CFG_EXTRA","value":"maxSessionTimeout=60000 quorumListenOnAllIPs=true"},{"name":"ZOO_4LW_COMMANDS_WHITELIST","value":"ruok,srvr,mntr"},{"name":"ZOO_ADMINSERVER_ENABLED","value":"false"},{"name":"JMXDISABLE","value":"true"}],"image":"docker.io/library/zookeeper:3.9.4","imagePullPolicy":"IfNotPresent","livenessProbe":{"exec":{"command":["bash","-c","exec 3<>/dev/tcp/127.0.0.1/2181 && printf ruok >&3 && read -rd '' answer <&3\necho \"$answer\" && [[ $answer == *imok* ]]\n"]},"periodSeconds":20,"timeoutSeconds":5},"name":"zookeeper","ports":[{"containerPort":2181,"name":"client"}],"readinessProbe":{"exec":{"command":["bash","-c","exec 3<>/dev/tcp/127.0.0.1/2181 && printf srvr >&3 && read -rd '' answer <&3\necho \"$answer\" && [[ $answer == *Mode:* ]]\n"]},"periodSeconds":5,"timeoutSeconds":5},"resources":{"limits":{"memory":"512Mi"},"requests":{"cpu":"100m","memory":"256Mi"}},"securityContext":{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true,"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}},"startupProbe":{"exec":{"command":["bash","-c","exec 3<>/dev/tcp/127.0.0.1/2181 && printf ruok >&3 && read -rd '' answer <&3\necho \"$answer\" && [[ $answer == *imok* ]]\n"]},"failureThreshold":150,"periodSeconds":2,"timeoutSeconds":5},"volumeMounts":[{"mountPath":"/data","name":"data"},{"mountPath":"/config","name":"config"},{"mountPath":"/tmp","name":"tmp"}]}]},{"op":"remove","path":"/spec/template/spec/affinity"},{"op":"remove","path":"/spec/template/spec/terminationGracePeriodSeconds"}]
  - target: {"kind":"PodDisruptionBudget","name":"zoocrat-zookeeper"}
    patch: |
      {"apiVersion":"policy/v1","kind":"PodDisruptionBudget","metadata":{"name":"zoocrat-zookeeper"},"$patch":"delete"}
