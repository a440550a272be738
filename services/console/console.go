// Package console serves the pages, the API and the backend of the Argo CD extension. It is an ordinary consumer of the
// streams, and writes only acknowledgements, silences and requests to resend.
package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/console/internal/extension"
	"github.com/syncsleuth/syncsleuth/services/console/internal/index"
	"github.com/syncsleuth/syncsleuth/services/console/internal/pages"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// shutdownWait is how long requests may take to finish when the console stops.
const shutdownWait = 3 * time.Second

// Options configures Run.
type Options struct {
	Bus    *bus.Bus
	Config *config.Live
	// Listener is closed when Run returns.
	Listener net.Listener
	// Dir keeps the index, and the key of local sessions, between runs. If it is empty, nothing is kept.
	Dir     string
	Version string
	// Token admits the user who started the console, over loopback, while the configuration has no OIDC and no proxy.
	// Make a new one for each start.
	Token string
	// RecordedUntil is the end of the recording or the time of the scan that the streams hold. It is zero when services
	// write them.
	RecordedUntil time.Time
	// Warnings has a sentence for each thing that the scan could not read.
	Warnings []string
	// Ready, if set, is called once the index has caught up with the streams.
	Ready func()
}

// SignInLink returns the link that trades Options.Token for a session at the console's address.
func SignInLink(address, token string) string { return auth.SignInLink(address, token) }

// ExtensionScript returns the JavaScript that adds a status panel and an Application tab to Argo CD.
func ExtensionScript() string { return extension.Script }

// Check says why a console with these settings must not or cannot start on a host:port.
func Check(cfg config.Console, listen string) error {
	host, _, err := net.SplitHostPort(listen)
	if err != nil {
		return fmt.Errorf("the console cannot listen on %q: write host:port", listen)
	}
	if !config.IsLoopback(host) && cfg.IsLocal() && cfg.Extension == nil {
		return fmt.Errorf("the console will not listen on %s, which is not loopback, without a way to tell who is asking: "+
			"set console.oidc, console.proxy or console.extension in the configuration", listen)
	}
	return auth.CheckSecrets(cfg)
}

// CheckSecrets reads each secret and file that the settings name, and says which cannot be used.
func CheckSecrets(cfg config.Console) error { return auth.CheckSecrets(cfg) }

// CheckProvider reports whether an OIDC provider answers, under the issuer's name.
func CheckProvider(ctx context.Context, cfg config.OIDC) error { return auth.CheckProvider(ctx, cfg) }

// Run serves until ctx ends, and then returns nil.
func Run(ctx context.Context, opts Options) (err error) {
	defer opts.Listener.Close()
	if err := Check(opts.Config.Current().Console, opts.Listener.Addr().String()); err != nil {
		return err
	}
	local, err := auth.NewLocal(opts.Dir, opts.Token)
	if err != nil {
		return err
	}
	x, err := index.Open(index.Options{
		Bus: opts.Bus, Dir: opts.Dir, Clusters: opts.Config.Current().Analyzer.Clusters,
		RecordedUntil: opts.RecordedUntil, Warnings: opts.Warnings,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, x.Close()) }()

	group, ctx := errgroup.WithContext(ctx)
	guard := auth.NewGuard(auth.Options{Config: opts.Config, Local: local, Problem: pages.Problem})
	server := newServer(ctx, routes(opts, guard, x.Reader))
	group.Go(func() error { return x.Run(ctx) })
	group.Go(func() error {
		if err := server.Serve(netutil.LimitListener(opts.Listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve the console: %w", err)
		}
		return nil
	})
	select {
	case <-x.Ready():
		if opts.Ready != nil {
			opts.Ready()
		}
	case <-ctx.Done():
	}
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.Background(), shutdownWait)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	return group.Wait()
}

// newServer returns a server whose requests end with ctx.
func newServer(ctx context.Context, handler http.Handler) *http.Server {
	// gRPC needs HTTP/2, and TLS ends in front of the console.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           handler,
		Protocols:         &protocols,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext:       auth.ConnContext,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      requestTimeout + answerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
}
