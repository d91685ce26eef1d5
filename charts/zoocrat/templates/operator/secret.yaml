# The operator fills this Secret, so that no key is in Helm's release or in a rendered manifest.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "zoocrat.operator.ownSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.operator.labels" . | nindent 4 }}
type: Opaque
