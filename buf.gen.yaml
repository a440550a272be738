version: v2
plugins:
  - local: [go, tool, -modfile=tools/buf/go.mod, protoc-gen-go]
    out: pkg/api
    opt: paths=source_relative
