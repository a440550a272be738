version: v2
plugins:
  - local: [env, GOWORK=off, go, tool, -modfile=tools/buf/go.mod, protoc-gen-go]
    out: pkg/api
    opt: paths=source_relative
  # From the root module, so that the generator has the version of the library.
  - local: [go, run, connectrpc.com/connect/cmd/protoc-gen-connect-go]
    out: pkg/api
    opt: [paths=source_relative, simple]
