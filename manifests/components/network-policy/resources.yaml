# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: zoocrat
    app.kubernetes.io/name: zoocrat
    app.kubernetes.io/version: 0.3.0
  name: zoocrat
  namespace: zoocrat
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: operator
      app.kubernetes.io/instance: zoocrat
      app.kubernetes.io/name: zoocrat
  policyTypes:
  - Ingress
