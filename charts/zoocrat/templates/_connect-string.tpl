{{/*
Takes an ensemble's key in the values and its connect string, and gives the tidy form. The operator has
the same rules. Here a mistake is refused before anything is installed.
*/}}
{{- define "zoocrat.connectString" -}}
{{- $key := print (first .) ".connectString" }}
{{- $text := last . }}
{{- $separators := `[,;\s\pZ]+` }}
{{- if contains "@" $text }}
{{- fail (printf "%s: a connect string must not hold credentials" $key) }}
{{- end }}
{{- range regexSplit $separators $text -1 }}
{{- if and (contains "://" .) (not (hasPrefix "zk://" .)) }}
{{- fail (printf "%s: %q is not a scheme for ZooKeeper; write HOST:PORT[,HOST:PORT...][/CHROOT]" $key (splitList "://" . | first)) }}
{{- end }}
{{- end }}
{{- $parts := replace "zk://" "" $text | splitn "/" 2 }}
{{- $chroot := $parts._1 | default "" | trim | trimAll "/" }}
{{- if or (contains "," $chroot) (and (contains ";" $chroot) (contains ":" $chroot)) }}
{{- fail (printf "%s: a chroot comes once, after the last server" $key) }}
{{- else if ne $chroot (trim $chroot) }}
{{- fail (printf "%s: the chroot has a space next to a slash at its start or its end" $key) }}
{{- else if contains "//" $chroot }}
{{- fail (printf `%s: the chroot: a path must not end with "/" or contain "//"` $key) }}
{{- else if regexMatch `(^|/)\.\.?(/|$)` $chroot }}
{{- fail (printf `%s: the chroot: a path must not have a "." or ".." segment` $key) }}
{{- end }}
{{- $servers := list }}
{{- range regexSplit $separators $parts._0 -1 | compact }}
{{- $servers = append $servers (include "zoocrat.connectString.server" (list $key .)) }}
{{- end }}
{{- if not $servers }}
{{- fail (printf "%s: the connect string names no server; write HOST:PORT[,HOST:PORT...]" $key) }}
{{- end }}
{{- join "," $servers }}{{ with $chroot }}/{{ . }}{{ end }}
{{- end }}

{{/* Takes the connect string's key and one server, and gives HOST:PORT. */}}
{{- define "zoocrat.connectString.server" -}}
{{- $key := first . }}
{{- $text := last . }}
{{- $suffix := regexFind `:[^:\]]*$` $text }}
{{- $host := trimSuffix $suffix $text }}
{{- $port := $suffix | default ":2181" | trimPrefix ":" }}
{{- $bracketed := regexMatch `^\[[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*\]$` $host }}
{{- if contains "=" $text }}
{{- fail (printf "%s: %q looks like a line of zoo.cfg; give only each server's host and client port" $key $text) }}
{{- else if and (contains ":" $host) (not (hasPrefix "[" $host)) }}
{{- fail (printf "%s: %q has several ':'; give one port, and put an IPv6 address in brackets, as in [::1]:2181" $key $text) }}
{{- else if not (or $bracketed (regexMatch `^[0-9]*[-._A-Za-z][-._A-Za-z0-9]*$` $host)) }}
{{- fail (printf "%s: %q is not a host name or an IP address" $key $host) }}
{{- else if or (lt (atoi $port) 1) (gt (atoi $port) 65535) }}
{{- fail (printf "%s: the port in %q is not a number from 1 to 65535" $key $text) }}
{{- end }}
{{- $host }}:{{ atoi $port }}
{{- end }}
