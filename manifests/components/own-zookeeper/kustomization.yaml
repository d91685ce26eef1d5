# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
# The same as the chart's zookeeper.connectString=zookeeper.example:2181
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator: [{name: zoocrat-config, namespace: zoocrat, behavior: replace, files: [config.yaml]}]
patches:
  - target: {"kind":"NetworkPolicy","name":"zoocrat-zookeeper"}
    patch: |
      {"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"name":"zoocrat-zookeeper"},"$patch":"delete"}
  - target: {"kind":"PodDisruptionBudget","name":"zoocrat-zookeeper"}
    patch: |
      {"apiVersion":"policy/v1","kind":"PodDisruptionBudget","metadata":{"name":"zoocrat-zookeeper"},"$patch":"delete"}
  - target: {"kind":"Role","name":"zoocrat-finds-servers"}
    patch: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","metadata":{"name":"zoocrat-finds-servers"},"$patch":"delete"}
  - target: {"kind":"RoleBinding","name":"zoocrat-finds-servers"}
    patch: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"RoleBinding","metadata":{"name":"zoocrat-finds-servers"},"$patch":"delete"}
  - target: {"kind":"Service","name":"zoocrat-zookeeper"}
    patch: |
      {"apiVersion":"v1","kind":"Service","metadata":{"name":"zoocrat-zookeeper"},"$patch":"delete"}
  - target: {"kind":"StatefulSet","name":"zoocrat-zookeeper"}
    patch: |
      {"apiVersion":"apps/v1","kind":"StatefulSet","metadata":{"name":"zoocrat-zookeeper"},"$patch":"delete"}
