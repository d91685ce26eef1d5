# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: zoocrat
    app.kubernetes.io/name: zoocrat
    app.kubernetes.io/version: 0.3.0
  name: zoocrat-metrics
  namespace: zoocrat
spec:
  clusterIP: None
  ports:
  - name: http
    port: 8080
    targetPort: http
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: zoocrat
    app.kubernetes.io/name: zoocrat
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: zoocrat
    app.kubernetes.io/name: zoocrat
    app.kubernetes.io/version: 0.3.0
  name: zoocrat-agent
  namespace: zoocrat
spec:
  podMetricsEndpoints:
  - honorLabels: true
    path: /metrics
    relabelings:
    - regex: (.*:.*)
      replacement: '[$1]:9742'
      sourceLabels:
      - __meta_kubernetes_pod_ip
      targetLabel: __address__
    - regex: ([^:]+)
      replacement: $1:9742
      sourceLabels:
      - __meta_kubernetes_pod_ip
      targetLabel: __address__
  selector:
    matchLabels:
      app.kubernetes.io/component: agent
      app.kubernetes.io/instance: zoocrat
      app.kubernetes.io/name: zoocrat
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: zoocrat
    app.kubernetes.io/name: zoocrat
    app.kubernetes.io/version: 0.3.0
  name: zoocrat
  namespace: zoocrat
spec:
  endpoints:
  - honorLabels: true
    path: /metrics
    port: http
  selector:
    matchLabels:
      app.kubernetes.io/component: operator
      app.kubernetes.io/instance: zoocrat
      app.kubernetes.io/name: zoocrat
