# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
apiVersion: v1
kind: Namespace
metadata:
  name: zoocrat
  labels:
    # Only the agent needs this level.
    pod-security.kubernetes.io/enforce: privileged
