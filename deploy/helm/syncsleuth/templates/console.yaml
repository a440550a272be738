{{- range include "syncsleuth.workloads" . | fromJsonArray }}
{{- if .sharesConsole }}
{{- $name := printf "%s-console" (include "syncsleuth.name" $) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "syncsleuth.labels" $ | nindent 4 }}
spec:
  selector:
    {{- include "syncsleuth.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ .command }}
  ports:
    - {name: http, port: 8484, targetPort: console}
{{- with $.Values.console.ingress }}
{{- if .enabled }}
{{- $host := regexReplaceAll ":[0-9]+$" (urlParse (dig "console" "url" "" $.Values.config)).host "" }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "syncsleuth.labels" $ | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $name }}
                port: {name: http}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
