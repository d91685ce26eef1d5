{{/* The name has at most 52 characters, because Kubernetes adds a hash to a StatefulSet's name and makes it a label. */}}
{{- define "zoocrat.zookeeper.name" -}}
{{ include "zoocrat.fullname" . | trunc 42 | trimSuffix "-" }}-zookeeper
{{- end }}

{{- define "zoocrat.zookeeper.selector" -}}
{{ include "zoocrat.selector" . }}
app.kubernetes.io/component: zookeeper
{{- end }}

{{- define "zoocrat.zookeeper.labels" -}}
{{ include "zoocrat.zookeeper.selector" . }}
{{ include "zoocrat.provenance" . }}
{{- end }}

{{/*
The number of servers. Three replace one only with the loss of its data, so the default applies only where that data
is neither kept on a volume nor anybody else's.
*/}}
{{- define "zoocrat.zookeeper.size" -}}
{{- $zookeeper := .Values.zookeeper }}
{{- $isDisposable := and (not $zookeeper.persistence.enabled) (empty $zookeeper.networkPolicy.peers) (include "zoocrat.zookeeper.private" .) }}
{{- if not (or $zookeeper.replicas $isDisposable $zookeeper.connectString) }}
{{- fail "with zookeeper.persistence, zookeeper.networkPolicy.peers or zookeeper.private=false, set zookeeper.replicas too: 3 for a new installation, or the number of servers that already run, which was 1 by default before 0.3.0" }}
{{- end }}
{{- $zookeeper.replicas | default 3 | int }}
{{- end }}

{{/* The pods of three bundled servers, as a JSON list. It is empty for any other ensemble. */}}
{{- define "zoocrat.zookeeper.serverPods" -}}
{{- if and (not .Values.zookeeper.connectString) (eq (include "zoocrat.zookeeper.size" .) "3") }}
{{- $name := include "zoocrat.zookeeper.name" . }}
{{- list (print $name "-0") (print $name "-1") (print $name "-2") | toJson }}
{{- end }}
{{- end }}

{{/*
Takes the root context and a DNS suffix, which is empty for a client in the installation's namespace.
Every server is listed: behind one name, an address that has gone silent would starve the others.
*/}}
{{- define "zoocrat.zookeeper.connectString" -}}
{{- $root := first . }}
{{- $name := include "zoocrat.zookeeper.name" $root }}
{{- range $index := until (int (include "zoocrat.zookeeper.size" $root)) }}
{{- if $index }},{{ end }}{{ $name }}-{{ $index }}.{{ $name }}{{ last $ }}:2181
{{- end }}
{{- end }}

{{/* Not empty if only the operator contends on the bundled ZooKeeper. */}}
{{- define "zoocrat.zookeeper.private" -}}
{{- with .Values.zookeeper }}
{{- if ternary .private (empty .networkPolicy.peers) (kindIs "bool" .private) }}true{{ end }}
{{- end }}
{{- end }}

{{/* Not empty if the bundled servers ask for the operator's password. Other clients do not have that password. */}}
{{- define "zoocrat.zookeeper.hasPassword" -}}
{{- if empty .Values.zookeeper.networkPolicy.peers }}{{ include "zoocrat.zookeeper.private" . }}{{ end }}
{{- end }}

{{/*
The labels that say which servers can run together. They are in the StatefulSet's selector, which is immutable, so no tool
can grow a running ensemble and split it, or mix servers with and without the password.
*/}}
{{- define "zoocrat.zookeeper.kind" -}}
zoocrat.io/servers: {{ include "zoocrat.zookeeper.size" . | quote }}
{{- if and (include "zoocrat.zookeeper.hasPassword" .) (eq (include "zoocrat.zookeeper.size" .) "3") }}
zoocrat.io/password: required
{{- end }}
{{- end }}

{{/*
The pod that the operator deletes when its node is lost, if any. Three servers survive a lost node by themselves, and a
volume may still be in use on the old node.
*/}}
{{- define "zoocrat.zookeeper.replaceablePod" -}}
{{- $zookeeper := .Values.zookeeper }}
{{- $disposable := and (not $zookeeper.connectString) (eq (int (include "zoocrat.zookeeper.size" .)) 1) (not $zookeeper.persistence.enabled) }}
{{- if and $disposable (include "zoocrat.zookeeper.private" .) }}{{ include "zoocrat.zookeeper.name" . }}-0{{ end }}
{{- end }}

{{/* Takes a four-letter word, the text that a good answer has, and a line to run first. */}}
{{- define "zoocrat.zookeeper.probe" -}}
exec:
  command:
    - bash
    - -c
    - |
      {{- with index . 2 }}
      {{ . }}
      {{- end }}
      exec 3<>/dev/tcp/127.0.0.1/2181 && printf {{ first . }} >&3 && read -rd '' answer <&3
      echo "$answer" && [[ $answer == *{{ index . 1 }}* ]]
timeoutSeconds: 5
{{- end }}

{{/*
For how many seconds after a server has started the others may still be told its old address, or none. Cluster DNS
repeats an answer for up to 30 seconds, and a follower that dials its leader's old address waits for many more.
*/}}
{{- define "zoocrat.zookeeper.settleSeconds" -}}
32
{{- end }}

{{/* OpenShift assigns the user and group ids, and refuses the image's own id, 1000. */}}
{{- define "zoocrat.zookeeper.podSecurityContext" -}}
{{- $context := deepCopy (.Values.zookeeper.podSecurityContext | default dict) }}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- range $id := list "runAsUser" "runAsGroup" "fsGroup" }}
{{- if eq (int (get $context $id)) 1000 }}
{{- $_ := unset $context $id }}
{{- end }}
{{- end }}
{{- end }}
{{- with $context }}{{ toYaml . }}{{ end }}
{{- end }}

{{/*
Growing in place is not safe: the two new servers would form an empty majority while the first
still served alone, and each side could elect a leader.
*/}}
{{- define "zoocrat.zookeeper.refuseAnotherKind" -}}
{{- $name := include "zoocrat.zookeeper.name" . }}
{{- $wanted := include "zoocrat.zookeeper.size" . }}
{{- $found := lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- $running := dig "spec" "selector" "matchLabels" "zoocrat.io/servers" $wanted $found }}
{{- if ne $running $wanted }}
{{- $remove := printf "kubectl delete statefulset/%s --cascade=foreground -n %s" $name .Release.Namespace }}
{{- if dig "spec" "volumeClaimTemplates" list $found }}
{{- $remove = printf "kubectl delete statefulset,pvc --cascade=foreground -n %s -l app.kubernetes.io/instance=%s,zoocrat.io/servers=%s" .Release.Namespace .Release.Name $running }}
{{- end }}
{{- $cost := ternary "Leaders stay meanwhile." "Elections start over on the new ensemble." (not (empty (include "zoocrat.zookeeper.private" .))) }}
{{- fail (printf "the bundled ZooKeeper cannot go from %s to %s servers while it runs, because it could split in two. Delete it and its data with `%s`, then upgrade again. %s To keep it as it is, add --set zookeeper.replicas=%s" $running $wanted $remove $cost $running) }}
{{- end }}
{{- $password := include "zoocrat.zookeeper.kind" . | fromYaml | dig "zoocrat.io/password" "" }}
{{- if and $found (ne $password (dig "spec" "selector" "matchLabels" "zoocrat.io/password" "" $found)) }}
{{- fail (printf "the bundled ZooKeeper's servers are to %s a password, and cannot do that one by one. Stop them with `kubectl delete statefulset/%s --cascade=foreground -n %s`, then upgrade again. Volumes and leaders stay meanwhile, unless the servers have other clients" (ternary "stop asking for" "ask for" (empty $password)) $name .Release.Namespace) }}
{{- end }}
{{- end }}
