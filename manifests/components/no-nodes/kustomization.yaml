# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
# The same as the chart's rbac.nodes=false
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {"kind":"Deployment","name":"zoocrat"}
    patch: |
      {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"zoocrat"},"spec":{"template":{"spec":{"containers":[{"name":"operator","env":[{"name":"ZOOCRAT_READ_NODES","$patch":"delete"}]}]}}}}
  - target: {"kind":"ClusterRole","name":"zoocrat-nodes-zoocrat"}
    patch: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole","metadata":{"name":"zoocrat-nodes-zoocrat"},"$patch":"delete"}
  - target: {"kind":"ClusterRoleBinding","name":"zoocrat-nodes-zoocrat"}
    patch: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRoleBinding","metadata":{"name":"zoocrat-nodes-zoocrat"},"$patch":"delete"}
