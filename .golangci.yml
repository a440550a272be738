version: "2"

run:
  build-tags: [bench, chaos, e2e, engines, fixes]
  timeout: 30m

linters:
  default: standard
  enable: [depguard, errorlint, gocritic, lll, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        # The compiler keeps everyone out of a service's internal directory. These rules do the rest.
        watcher:
          files: ["**/services/watcher/**"]
          deny:
            - &analyzer {pkg: github.com/syncsleuth/syncsleuth/services/analyzer, desc: services share nothing but NATS}
            - &notifier {pkg: github.com/syncsleuth/syncsleuth/services/notifier, desc: services share nothing but NATS}
            - &console {pkg: github.com/syncsleuth/syncsleuth/services/console, desc: services share nothing but NATS}
            - &commands {pkg: github.com/syncsleuth/syncsleuth/services/syncsleuth, desc: nothing imports the commands}
        analyzer:
          files: ["**/services/analyzer/**"]
          deny:
            - &watcher {pkg: github.com/syncsleuth/syncsleuth/services/watcher, desc: services share nothing but NATS}
            - *notifier
            - *console
            - *commands
        notifier:
          files: ["**/services/notifier/**"]
          deny: [*watcher, *analyzer, *console, *commands]
        console:
          files: ["**/services/console/**"]
          deny: [*watcher, *analyzer, *notifier, *commands]
        shared:
          files: ["**/services/internal/**", "!$test"]
          deny: [*watcher, *analyzer, *notifier, *console, *commands]
        public:
          files: ["**/pkg/**", "!$test"]
          deny:
            - {pkg: github.com/syncsleuth/syncsleuth/services, desc: other teams import pkg without the services}
        small-binary:
          files: ["**/services/**", "**/pkg/**"]
          deny:
            - {pkg: k8s.io/api/, desc: read objects through small structs of our own}
            - {pkg: k8s.io/client-go/informers, desc: it links every API group; use tools/cache}
            - {pkg: k8s.io/client-go/kubernetes, desc: it links every API group; use rest or dynamic}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    lll:
      line-length: 120
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
          arguments: [{allowedPackages: [&stories github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest]}]
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
    staticcheck:
      # ST1005 wants errors in lower case, and ours often begin with Slack, Argo CD or a Kubernetes kind.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1020, -ST1021, -ST1022, -QF1008]
      dot-import-whitelist: [*stories]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [unparam]}

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
