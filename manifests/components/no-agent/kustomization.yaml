# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
# The same as the chart's agent.enabled=false
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {"kind":"Deployment","name":"zoocrat"}
    patch: |
      {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"zoocrat"},"spec":{"template":{"spec":{"containers":[{"name":"operator","env":[{"name":"ZOOCRAT_AGENT","$patch":"delete"}]}]}}}}
  - target: {"kind":"ServiceAccount","name":"zoocrat-agent"}
    patch: |
      {"apiVersion":"v1","kind":"ServiceAccount","metadata":{"name":"zoocrat-agent"},"$patch":"delete"}
  - target: {"kind":"ClusterRole","name":"zoocrat-agent"}
    patch: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole","metadata":{"name":"zoocrat-agent"},"$patch":"delete"}
  - target: {"kind":"ClusterRoleBinding","name":"zoocrat-agent"}
    patch: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRoleBinding","metadata":{"name":"zoocrat-agent"},"$patch":"delete"}
  - target: {"kind":"Role","name":"zoocrat-finds-agents"}
    patch: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","metadata":{"name":"zoocrat-finds-agents"},"$patch":"delete"}
  - target: {"kind":"RoleBinding","name":"zoocrat-finds-agents"}
    patch: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"RoleBinding","metadata":{"name":"zoocrat-finds-agents"},"$patch":"delete"}
  - target: {"kind":"DaemonSet","name":"zoocrat-agent"}
    patch: |
      {"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"name":"zoocrat-agent"},"$patch":"delete"}
