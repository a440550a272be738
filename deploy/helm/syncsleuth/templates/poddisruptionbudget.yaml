{{- if .Values.podDisruptionBudget.enabled }}
{{- range include "syncsleuth.workloads" . | fromJsonArray }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "syncsleuth.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "syncsleuth.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ .command }}
{{- end }}
{{- end }}
