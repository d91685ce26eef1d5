# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
ensembles:
  default:
    connectString: "zookeeper.example:2181"
    sessionTimeoutSeconds: 15
