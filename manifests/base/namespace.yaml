# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
apiVersion: v1
kind: Namespace
metadata:
  name: zoocrat
  labels:
    pod-security.kubernetes.io/enforce: restricted
