# Every hour, one of three pods writes a report. They take turns, and no two turns overlap.
# A turn is one run of the command, and its exit status is the turn's result.
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: report
spec:
  path: /jobs/{namespace}/report
  podSelector:
    matchLabels:
      app: report
  mode: Selector
  listener:
    port: events
    grantSeconds: 20
  turns:
    schedule: "0 * * * *"
    timeZone: Europe/Berlin
    maxSeconds: 600
    retries: 2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: report
spec:
  replicas: 3
  selector:
    matchLabels:
      app: report
  template:
    metadata:
      labels:
        app: report
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 630  # maxSeconds and 30 more, so that a rollout lets a turn finish
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: report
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
            - echo "writing the report of turn $ZOOCRAT_TERM"; sleep 1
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
