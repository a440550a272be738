version: v2
plugins:
  - local: [env, GOWORK=off, go, tool, -modfile=tools/buf/go.mod, protoc-gen-go]
    out: pkg/api
    opt: paths=source_relative
