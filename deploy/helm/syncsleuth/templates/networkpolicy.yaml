{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "syncsleuth.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "syncsleuth.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "syncsleuth.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 8080, protocol: TCP}]
      {{- with .metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if $.Values.watcher.ingest.tokenSecret }}
    - ports: [{port: 8090, protocol: TCP}]
      {{- with .ingestFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- if and (include "syncsleuth.hasConsole" $) (include "syncsleuth.consoleIsShared" $) }}
    - ports: [{port: 8484, protocol: TCP}]
      {{- with .consoleFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- with .egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
