# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - leaderelections.zoocrat.io.yaml
  - operator.yaml
  - zookeeper.yaml
  - agent.yaml
# The generated name follows the content, so a change of settings rolls the operator's pods.
configMapGenerator:
  - name: zoocrat-config
    namespace: zoocrat
    files: [config.yaml]
