version: 2
project_name: syncsleuth

builds:
  - main: ./services/syncsleuth
    env: [CGO_ENABLED=0, GOWORK=off]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

# deploy/action/install.sh depends on these two names.
archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    format_overrides:
      - {goos: windows, formats: [zip]}
checksum:
  name_template: checksums.txt

release:
  github: {owner: syncsleuth, name: syncsleuth}
  draft: true
