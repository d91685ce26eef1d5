# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
ensembles:
  default:
    connectString: "zoocrat-zookeeper-0.zoocrat-zookeeper:2181"
    sessionTimeoutSeconds: 15
    private: true
    generatedPassword: true
    replacePod: "zoocrat-zookeeper-0"
