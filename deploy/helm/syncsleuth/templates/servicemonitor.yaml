{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "syncsleuth.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "syncsleuth.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- /* The dashboard and the alerts select job="syncsleuth", whatever the release is called. */}}
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "syncsleuth.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
