# Values for Argo CD's own Helm chart, which add syncsleuth's status panel and Application tab.
# docs/console-setup.md says how to make the Secret that they name.
configs:
  params:
    server.enable.proxy.extension: "true"
  cm:
    extension.config.syncsleuth: |
      services:
        - url: http://syncsleuth-console.syncsleuth.svc:8484
          headers:
            - name: Syncsleuth-Extension-Secret
              value: $syncsleuth-extension:secret
  rbac:
    # Argo CD also checks that the user may get the Application. Give your own roles the same line.
    policy.syncsleuth.csv: |
      p, role:readonly, extensions, invoke, syncsleuth, allow

server:
  initContainers:
    - name: syncsleuth-extension
      image: registry.example.com/syncsleuth:0.1.0
      args: [console, extension, --file, /tmp/extensions/syncsleuth/extension-syncsleuth.js]
      volumeMounts:
        - {name: syncsleuth-extension, mountPath: /tmp/extensions/syncsleuth}
      securityContext:
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
  volumeMounts:
    - {name: syncsleuth-extension, mountPath: /tmp/extensions/syncsleuth, readOnly: true}
  volumes:
    - {name: syncsleuth-extension, emptyDir: {}}
