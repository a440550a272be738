{{- /* Mistakes that the schema could only report as a failed pattern. This template renders nothing. */ -}}
{{- with .Values }}
{{- if and (eq .mode "single") (or .nats.url .nats.caSecret) }}
{{- fail "mode single has a NATS server of its own: unset nats.url and nats.caSecret, or set mode to replicated" }}
{{- end }}
{{- if and (ne .mode "single") (not .nats.url) }}
{{- fail (printf "mode %s needs nats.url" .mode) }}
{{- end }}
{{- if regexMatch "://[^/,]*@" .nats.url }}
{{- fail "nats.url would show its credentials to anyone who can read pods: put them in each service's natsSecret" }}
{{- end }}
{{- if and (eq .mode "watcher") (eq .cluster "in-cluster") }}
{{- fail "mode watcher needs cluster: the name under which Argo CD knows this cluster" }}
{{- end }}
{{- if and .config.logs (not .watcher.readLogs) }}
{{- fail "config.logs needs watcher.readLogs, which grants the permission" }}
{{- end }}
{{- if ne (empty .watcher.argocd.url) (empty .watcher.argocd.tokenSecret) }}
{{- fail "watcher.argocd needs both url and tokenSecret" }}
{{- end }}
{{- if and .watcher.ingest.tlsSecret (not .watcher.ingest.tokenSecret) }}
{{- fail "watcher.ingest needs tokenSecret" }}
{{- end }}
{{- $console := .config.console | default dict }}
{{- $ingress := dig "ingress" "enabled" false (.console | default dict) }}
{{- if and $ingress (not (and $console.url (or (kindIs "map" $console.oidc) (kindIs "map" $console.proxy)))) }}
{{- fail "console.ingress needs config.console.url, and config.console.oidc or config.console.proxy" }}
{{- end }}
{{- if and (include "syncsleuth.consoleIsShared" $) (eq .mode "replicated") .console.enabled (not (include "syncsleuth.hasConsole" $)) }}
{{- fail "config.console needs console.natsSecret, as the other services have one" }}
{{- end }}
{{- if and (include "syncsleuth.consoleIsShared" $) (include "syncsleuth.hasConsole" $) (not (or .console.secret .env .volumes)) }}
{{- fail "config.console needs console.secret: the Secret with its client secret and session key, or its shared secret" }}
{{- end }}
{{- range $rule := .watcher.readObjects.rules }}
{{- range .resources }}
{{- if contains "/" . }}
{{- fail (printf "watcher.readObjects.rules may not name the subresource %s" .) }}
{{- end }}
{{- if and (or (has "" $rule.apiGroups) (has "*" $rule.apiGroups)) (has . (list "*" "secrets")) }}
{{- fail "watcher.readObjects.rules would allow reading Secrets: name the core group's resources one by one" }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
