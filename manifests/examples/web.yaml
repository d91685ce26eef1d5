# Three web servers that answer with their pod's name, and an election among them.
# The Service web-leader, which the operator creates, reaches the leader only.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: web
spec:
  # With {namespace}, this file can be applied in several namespaces, and each has a leader of its own.
  path: /services/{namespace}/web
  podSelector:
    matchLabels:
      app: web
  # Replaces a leader that hangs, or whose node is lost, in about two seconds.
  probe:
    httpGet:
      path: /
      port: http
  service:
    ports:
      - name: http
        port: 80
        targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      # A member needs no access to Kubernetes or to ZooKeeper.
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: web
      containers:
        - name: web
          image: docker.io/library/busybox:1.37
          # As a container's first process, httpd would ignore SIGTERM.
          command: [sh, -c, "trap 'exit 0' TERM; httpd -f -p 8080 -h /www & wait $!"]
          ports:
            - name: http
              containerPort: 8080
          # Only a Ready pod can lead.
          readinessProbe:
            httpGet:
              path: /
              port: http
            periodSeconds: 2
          # A deleted leader keeps answering until every node routes to its successor.
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 8Mi
            limits:
              memory: 32Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534  # on OpenShift, delete this line
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: www
              mountPath: /www
      volumes:
        - name: www
          downwardAPI:
            items:
              - path: index.html
                fieldRef:
                  fieldPath: metadata.name
