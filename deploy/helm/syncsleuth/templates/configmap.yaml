apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "syncsleuth.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "syncsleuth.labels" . | nindent 4 }}
{{- $config := dict "version" 1 }}
{{- if and (ne .Values.partition "default") (ne .Values.mode "watcher") }}
{{- /* Otherwise nobody would analyze what this release's own watcher publishes. */}}
{{- $_ := set $config "analyzer" (dict "partitions" (list .Values.partition)) }}
{{- end }}
{{- if and (.Values.console | default dict).caSecret (.Values.config.console | default dict).oidc }}
{{- $_ := set $config "console" (dict "oidc" (dict "caFile" "/etc/syncsleuth/oidc-ca/ca.crt")) }}
{{- end }}
data:
  syncsleuth.yaml: |
    {{- mergeOverwrite $config .Values.config | toYaml | nindent 4 }}
