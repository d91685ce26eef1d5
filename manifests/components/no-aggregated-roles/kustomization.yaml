# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
# The same as the chart's rbac.aggregate=false
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {"kind":"ClusterRole","name":"zoocrat-view"}
    patch: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole","metadata":{"name":"zoocrat-view"},"$patch":"delete"}
  - target: {"kind":"ClusterRole","name":"zoocrat-edit"}
    patch: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole","metadata":{"name":"zoocrat-edit"},"$patch":"delete"}
