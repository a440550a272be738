// Package api serves the console's API with Connect, as JSON and gRPC, with its OpenAPI document and the MCP tools. It
// reads only through the Reader for the request's viewer, and writes only through package actions.
package api

import (
	"context"
	_ "embed"
	"net/http"

	"connectrpc.com/connect"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1/consolev1connect"
	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
	"github.com/syncsleuth/syncsleuth/services/internal/mcptools"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

const (
	servicePath = "/" + consolev1connect.ConsoleServiceName + "/"
	openAPIPath = "/openapi.json"
	mcpPath     = "/mcp"
)

// Paths are the patterns at which to mount the handler.
var Paths = []string{servicePath, openAPIPath, mcpPath}

//go:embed openapi.json
var openAPI []byte

// Options is what the API needs.
type Options struct {
	Reader  func(query.Access) query.Reader
	Actions *actions.Actions
	// Version is the release, for MCP clients.
	Version string
}

// New returns the handler. It takes the viewer from the request's context, so mount it behind package auth.
func New(opts Options) http.Handler {
	s := &service{readerFor: opts.Reader, actions: opts.Actions}
	mux := http.NewServeMux()
	mux.Handle(consolev1connect.NewConsoleServiceHandler(s,
		connect.WithReadMaxBytes(maxRequestBytes), connect.WithInterceptors(connect.UnaryInterceptorFunc(limitFields))))
	mux.HandleFunc("GET "+openAPIPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(openAPI)
	})
	mux.Handle(mcpPath, mcpHandler(s, opts.Version))
	return mux
}

// mcpHandler keeps no session: each request gets a server of its own, for its own viewer. It offers no scan, which
// would read a cluster with the console's rights and not the viewer's.
func mcpHandler(s *service, version string) http.Handler {
	options := mcptools.Options{
		Version: version,
		Open:    func(context.Context) (mcptools.Source, error) { return consoleapi.NewClient(s), nil },
	}
	return mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		viewer := auth.FromContext(r.Context())
		server := mcptools.NewServer(options)
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
				return next(auth.WithViewer(ctx, viewer), method, request)
			}
		})
		return server
	}, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxRequestBytes, PropagateRequestCancellation: true,
		// Package auth checks the Host header. The SDK's own check would refuse a proxy on the same host.
		DisableLocalhostProtection: true,
	})
}
