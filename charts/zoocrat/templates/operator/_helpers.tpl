{{- define "zoocrat.operator.selector" -}}
{{ include "zoocrat.selector" . }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "zoocrat.operator.labels" -}}
{{ include "zoocrat.operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{ include "zoocrat.provenance" . }}
{{- end }}

{{- define "zoocrat.operator.image" -}}
{{- $image := deepCopy .Values.image -}}
{{- if has $image.tag (list "" nil) }}{{ $_ := set $image "tag" .Chart.AppVersion }}{{ end -}}
{{ include "zoocrat.image" (list "image" $image) }}
{{- end }}

{{- define "zoocrat.operator.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "zoocrat.fullname" .) }}
{{- else -}}
{{ required "serviceAccount.create is false, so serviceAccount.name must name an existing account" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{/* The operator derives this name from that of its Lease. */}}
{{- define "zoocrat.operator.ownSecret" -}}
{{ include "zoocrat.fullname" . }}-keys
{{- end }}

{{/* Every ensemble's values by name, as YAML, with `zookeeper` as `default`. */}}
{{- define "zoocrat.operator.ensembles" -}}
{{- $default := pick .Values.zookeeper "connectString" "namespace" "sessionTimeoutSeconds" "allowedNamespaces" "markerPath" "private" "acl" "tls" "auth" }}
{{- if not $default.connectString }}
{{- if or ($default.tls).caSecret ($default.tls).clientSecret ($default.auth).scheme ($default.auth).secret }}
{{- fail "zookeeper.tls and zookeeper.auth need zookeeper.connectString, because the bundled ZooKeeper has no TLS, and makes its own password" }}
{{- end }}
{{- $_ := set $default "connectString" (include "zoocrat.zookeeper.connectString" (list . "")) }}
{{- $_ := set $default "private" (not (empty (include "zoocrat.zookeeper.private" .))) }}
{{- $_ := set $default "generatedPassword" (include "zoocrat.zookeeper.hasPassword" .) }}
{{- $_ := set $default "replacePod" (include "zoocrat.zookeeper.replaceablePod" .) }}
{{- $_ := set $default "serverPods" (include "zoocrat.zookeeper.serverPods" .) }}
{{- end }}
{{- include "zoocrat.operator.checkEnsemble" (list "zookeeper" $default) }}
{{- $_ := set $default "connectString" (include "zoocrat.connectString" (list "zookeeper" $default.connectString)) }}
{{- $all := dict "default" $default }}
{{- range $name, $ensemble := .Values.ensembles }}
{{- if eq $name "default" }}
{{- fail "ensembles.default is not allowed: the values under zookeeper describe the ensemble named default" }}
{{- end }}
{{- include "zoocrat.operator.checkEnsemble" (list (print "ensembles." $name) $ensemble) }}
{{- $tidy := include "zoocrat.connectString" (list (print "ensembles." $name) $ensemble.connectString) }}
{{- $_ := set $all $name (merge (dict "connectString" $tidy) $ensemble) }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{/* Takes an ensemble's key in the values, and its values. Half a setting must not pass for none. */}}
{{- define "zoocrat.operator.checkEnsemble" -}}
{{- $key := first . }}
{{- with last . }}
{{- if and (.tls).clientSecret (not (.tls).caSecret) }}
{{- fail (printf "%s.tls.clientSecret needs %s.tls.caSecret, to verify the servers" $key $key) }}
{{- end }}
{{- if ne (empty (.auth).scheme) (empty (.auth).secret) }}
{{- fail (printf "%s.auth needs both scheme (Digest or Sasl) and secret" $key) }}
{{- end }}
{{- if and (or (.auth).secret (.tls).clientSecret) (not .allowedNamespaces) (not (contains "{namespace}" (.namespace | default ""))) }}
{{- fail (printf "%s has credentials, which an election in any namespace could use on any path. List the namespaces in %s.allowedNamespaces, with [\"*\"] for all, or put {namespace} into %s.namespace" $key $key $key) }}
{{- end }}
{{- if and (ne (.acl | default "Open") "Open") (not (or (.auth).secret (.tls).clientSecret)) }}
{{- fail (printf "%s.acl is %s, which needs an identity: set %s.auth or %s.tls.clientSecret" $key .acl $key $key) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes an ensemble's name. The folder is not below /etc/zoocrat, which is a read-only volume. */}}
{{- define "zoocrat.operator.secretFolder" -}}
/etc/zoocrat-secrets/{{ . }}
{{- end }}

{{/* The Secrets to mount, as YAML. Volume names carry a hash, because an ensemble's name can fill all 63 characters. */}}
{{- define "zoocrat.operator.secrets" -}}
{{- range $name, $ensemble := include "zoocrat.operator.ensembles" . | fromYaml }}
{{- $folder := include "zoocrat.operator.secretFolder" $name }}
{{- $id := sha256sum $name | trunc 10 }}
{{- with ($ensemble.tls).caSecret }}
- volume: ca-{{ $id }}
  folder: {{ $folder }}/ca
  secret: {{ quote . }}
  files: {ca.crt: {{ $ensemble.tls.caKey | default "ca.crt" | quote }}}
{{- end }}
{{- with ($ensemble.tls).clientSecret }}
- volume: client-{{ $id }}
  folder: {{ $folder }}/client
  secret: {{ quote . }}
  files: {tls.crt: tls.crt, tls.key: tls.key}
{{- end }}
{{- with ($ensemble.auth).secret }}
- volume: auth-{{ $id }}
  folder: {{ $folder }}/auth
  secret: {{ quote . }}
  files: {username: username, password: password}
{{- end }}
{{- end }}
{{- end }}

{{- define "zoocrat.operator.config" -}}
ensembles:
  {{- range $name, $ensemble := include "zoocrat.operator.ensembles" . | fromYaml }}
  {{- $folder := include "zoocrat.operator.secretFolder" $name }}
  {{- /* toYaml quotes a name such as 1 or null, which YAML would not read as text. */}}
  {{ toYaml $name }}:
    connectString: {{ quote .connectString }}
    {{- with .namespace }}
    namespace: {{ quote . }}
    {{- end }}
    {{- with .sessionTimeoutSeconds }}
    sessionTimeoutSeconds: {{ int . }}
    {{- end }}
    {{- with .allowedNamespaces }}
    allowedNamespaces: {{ toJson . }}
    {{- end }}
    {{- with .markerPath }}
    markerPath: {{ quote . }}
    {{- end }}
    {{- if .private }}
    private: true
    {{- end }}
    {{- if .generatedPassword }}
    generatedPassword: true
    {{- end }}
    {{- with .replacePod }}
    replacePod: {{ quote . }}
    {{- end }}
    {{- with .serverPods }}
    serverPods: {{ . }}
    {{- end }}
    {{- if ne (.acl | default "Open") "Open" }}
    acl: {{ .acl }}
    {{- end }}
    {{- if (.tls).caSecret }}
    tls:
      caFile: {{ $folder }}/ca/ca.crt
      {{- if .tls.clientSecret }}
      certFile: {{ $folder }}/client/tls.crt
      keyFile: {{ $folder }}/client/tls.key
      {{- end }}
    {{- end }}
    {{- if (.auth).secret }}
    auth:
      scheme: {{ .auth.scheme }}
      usernameFile: {{ $folder }}/auth/username
      passwordFile: {{ $folder }}/auth/password
    {{- end }}
  {{- end }}
{{- end }}

{{/* Takes the root context, a name and rules. Gives the operator those rights in its own namespace. */}}
{{- define "zoocrat.operator.role" -}}
{{- $root := first . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.operator.labels" $root | nindent 4 }}
rules:
  {{- last . | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "zoocrat.operator.labels" $root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ index . 1 }}
subjects:
  - kind: ServiceAccount
    name: {{ include "zoocrat.operator.serviceAccount" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}
