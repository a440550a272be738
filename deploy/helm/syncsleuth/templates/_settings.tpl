{{/* Both templates take a list of the root context and the workload. The arguments hold the flags that only the
service needs. */}}
{{- define "syncsleuth.args" -}}
{{- $v := (first .).Values -}}
{{- $workload := last . -}}
- {{ $workload.command }}
- --http-listen=:8080
- --log-format=json
- --log-level={{ $v.logLevel }}
{{- if $workload.sharesConsole }}
- --console-listen=:8484
{{- else if and (eq $workload.command "run") (not $workload.console) }}
- --console-listen=off
{{- end }}
{{- if $workload.ingests }}
- --ingest-listen=:8090
{{- if $v.watcher.ingest.tlsSecret }}
- --ingest-tls-cert=/etc/syncsleuth/ingest-tls/tls.crt
- --ingest-tls-key=/etc/syncsleuth/ingest-tls/tls.key
{{- end }}
{{- end }}
{{- end -}}

{{/* The other flags go in the environment, where `kubectl exec … syncsleuth doctor` finds them too. */}}
{{- define "syncsleuth.env" -}}
{{- $v := (first .).Values -}}
{{- $workload := last . -}}
{{- $flags := dict "CONFIG" "/etc/syncsleuth/config/syncsleuth.yaml" -}}
{{- $tokens := dict -}}

{{- if eq $workload.command "run" -}}
  {{- $flags = set $flags "DATA_DIR" "/data" -}}
{{- else -}}
  {{- $flags = merge $flags (dict "NATS_URL" $v.nats.url "NATS_REPLICAS" $v.nats.replicas) -}}
  {{- if $v.nats.caSecret -}}
    {{- $flags = set $flags "NATS_CA" "/etc/syncsleuth/nats-ca/ca.crt" -}}
  {{- end -}}
  {{- if $workload.values.natsSecret -}}
    {{- $files := dict
      "creds" (dict "NATS_CREDS" "nats.creds")
      "nkey" (dict "NATS_NKEY" "nats.nk")
      "certificate" (dict "NATS_CERT" "tls.crt" "NATS_KEY" "tls.key") -}}
    {{- range $flag, $file := get $files $v.nats.auth -}}
      {{- $flags = set $flags $flag (printf "/etc/syncsleuth/nats/%s" $file) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- if $workload.console -}}
  {{- $flags = set $flags "CONSOLE_DIR" "/console" -}}
{{- end -}}

{{- if $workload.watches -}}
  {{- $flags = merge $flags (dict
    "CLUSTER" $v.cluster
    "PARTITION" $v.partition
    "NAMESPACE" (join "," $v.watcher.namespaces)
    "READ_OBJECTS" $v.watcher.readObjects.enabled
    "ARGOCD_URL" $v.watcher.argocd.url
    "ARGOCD_CA" (and $v.watcher.argocd.caSecret "/etc/syncsleuth/argocd-ca/ca.crt")) -}}
  {{- $tokens = dict "ARGOCD_AUTH_TOKEN" $v.watcher.argocd.tokenSecret "SYNCSLEUTH_INGEST_TOKEN" $v.watcher.ingest.tokenSecret -}}
{{- end -}}

{{- range $flag, $value := $flags }}{{ if $value }}
- {name: SYNCSLEUTH_{{ $flag }}, value: {{ quote $value }}}
{{- end }}{{ end }}
{{- range $name, $secret := $tokens }}{{ if $secret }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef: {name: {{ quote $secret }}, key: token}
{{- end }}{{ end }}
{{- if $workload.notifies }}{{ range $name, $from := $v.notifier.secretKeys }}
- name: {{ quote $name }}
  valueFrom:
    secretKeyRef: {name: {{ quote $from.name }}, key: {{ quote $from.key }}}
{{- end }}{{ end }}
{{- with $v.env }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end -}}
