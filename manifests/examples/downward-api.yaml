# Pods with no listener. Each reads its role and token from files, waits until it leads, does its
# work, and closes itself so that the next one can lead: Curator's await(), then close().
apiVersion: zoocrat.io/v1alpha1
kind: LeaderElection
metadata:
  name: migrate
spec:
  path: /jobs/{namespace}/migrate
  podSelector:
    matchLabels:
      app: migrate
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: migrate
spec:
  replicas: 2
  serviceName: migrate
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: migrate
  template:
    metadata:
      labels:
        app: migrate
    spec:
      serviceAccountName: migrate
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: migrate
      containers:
        - name: migrate
          image: docker.io/curlimages/curl:8.11.1
          command:
            - sh
            - -ec
            - |
              trap 'exit 0' TERM
              # After `kubectl zoocrat requeue`, the pod goes round again.
              while true; do
                until [ "$(cat /election/role)" = leader ]; do sleep 0.2; done
                token=$(cat /election/token)
                echo "leading with token $token"

                # The work goes here. The files can lag, so send the token with every write.

                account=/var/run/secrets/kubernetes.io/serviceaccount
                curl --fail --silent --show-error --retry 5 --output /dev/null --request PATCH \
                  --cacert $account/ca.crt --oauth2-bearer "$(cat $account/token)" \
                  --header 'Content-Type: application/merge-patch+json' \
                  --data '{"metadata": {"annotations": {"retired.zoocrat.io/migrate": "done"}}}' \
                  "https://kubernetes.default.svc/api/v1/namespaces/$(cat $account/namespace)/pods/$(hostname)"
                echo closed
                while [ "$(cat /election/token)" = "$token" ]; do sleep 0.2; done
              done
          volumeMounts:
            # Not with subPath, and not as environment variables: those never change.
            - name: election
              mountPath: /election
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534  # on OpenShift, delete this line
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: election
          downwardAPI:
            items:
              - path: role
                fieldRef:
                  fieldPath: metadata.labels['role.zoocrat.io/migrate']
              - path: token
                fieldRef:
                  fieldPath: metadata.annotations['term.zoocrat.io/migrate']
---
# Only closing needs access to Kubernetes. A pod that turns unready gives up its seat without any.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: migrate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: migrate
rules:
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [migrate-0, migrate-1]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: migrate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: migrate
subjects:
  - kind: ServiceAccount
    name: migrate
