# A program that must never run twice at once. One of three pods runs it, and the others stand by.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: worker
spec:
  path: /jobs/{namespace}/worker
  podSelector:
    matchLabels:
      app: worker
  listener:
    port: events
    grantSeconds: 20  # outlasts a killed operator replica; a lost node is replaced after about this long
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 3
  minReadySeconds: 15
  selector:
    matchLabels:
      app: worker
  template:
    metadata:
      labels:
        app: worker
    spec:
      automountServiceAccountToken: false
      readinessGates:  # with minReadySeconds, this holds a rollout until the new release has run
        - conditionType: zoocrat.io/release
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: worker
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534  # on OpenShift, delete this line
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: zoocrat
          image: registry.example.com/team/zoocrat:0.3.0  # replace this with the operator's image
          args: [copy, /opt/zoocrat]
          volumeMounts:
            - {name: zoocrat, mountPath: /opt/zoocrat}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      containers:
        - name: worker
          image: docker.io/library/busybox:1.37
          command: [/opt/zoocrat/zoocrat, exec, --]
          args:  # your program, unchanged
            - sh
            - -c
            - echo "working in term $ZOOCRAT_TERM"; sleep 1000000
          env:
            - name: ZOOCRAT_POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
          ports:
            - {name: events, containerPort: 9090}
          readinessProbe:  # a standby is Ready too
            tcpSocket: {port: events}
            periodSeconds: 2
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: zoocrat, mountPath: /opt/zoocrat, readOnly: true}
            - {name: zoocrat-key, mountPath: /run/zoocrat, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: zoocrat
          emptyDir: {}
        - name: zoocrat-key  # exec checks the operator's events with this key
          downwardAPI:
            items:
              - {path: key, fieldRef: {fieldPath: "metadata.annotations['zoocrat.io/key']"}}
