# An active and a standby web server behind a Service of your own. The label on the Service asks the
# operator to steer it, and the Service has no selector, because the operator writes that.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: shop
spec:
  path: /services/{namespace}/shop
  podSelector:
    matchLabels:
      app: shop
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  labels:
    zoocrat.io/election: shop
spec:
  # Or LoadBalancer: the operator changes only the selector, one label and one annotation.
  type: NodePort
  ports:
    - port: 80
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: shop
      containers:
        - name: shop
          image: docker.io/library/busybox:1.37
          command:
            - sh
            - -c
            - |
              trap 'exit 0' TERM
              hostname >/tmp/index.html
              httpd -f -p 8080 -h /tmp & wait $!
          ports:
            - name: http
              containerPort: 8080
          # The standby must be Ready too: only a Ready pod can lead.
          readinessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 2
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534  # on OpenShift, delete this line
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
