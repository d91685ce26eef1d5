# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
# The same as the chart's metrics.serviceMonitor.enabled=true
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [resources.yaml]
