# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
# The same as the chart's rbac.evict=true
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {"kind":"ClusterRole","name":"zoocrat"}
    patch: |
      [{"op":"add","path":"/rules/-","value":{"apiGroups":[""],"resources":["pods/eviction"],"verbs":["create"]}}]
  - target: {"kind":"Deployment","name":"zoocrat"}
    patch: |
      {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"zoocrat"},"spec":{"template":{"spec":{"containers":[{"name":"operator","env":[{"name":"ZOOCRAT_EVICT","value":"true"}]}]}}}}
