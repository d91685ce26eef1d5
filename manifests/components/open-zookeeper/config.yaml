# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
ensembles:
  default:
    connectString: "zoocrat-zookeeper-0.zoocrat-zookeeper:2181,zoocrat-zookeeper-1.zoocrat-zookeeper:2181,zoocrat-zookeeper-2.zoocrat-zookeeper:2181"
    sessionTimeoutSeconds: 15
    serverPods: ["zoocrat-zookeeper-0","zoocrat-zookeeper-1","zoocrat-zookeeper-2"]
