package auth

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// ProblemFunc answers a browser with a page that says what went wrong.
type ProblemFunc func(w http.ResponseWriter, r *http.Request, status int, title, text string)

// Options configures a Guard.
type Options struct {
	Config *config.Live
	// Local admits the user who started the console, for as long as the configuration has neither OIDC nor a proxy.
	Local   Local
	Problem ProblemFunc
	// Now defaults to time.Now.
	Now func() time.Time
}

// method is one way of finding out who sent a request.
type method interface {
	identify(r *http.Request) (identity, error)
	// challenge answers a browser that asked for a page and is not signed in.
	challenge(w http.ResponseWriter, r *http.Request)
	// ServeHTTP serves the routes under /auth/.
	http.Handler
}

// errNotSignedIn is the error of a request with no valid credentials. Any other error is the console's own fault.
var errNotSignedIn = errors.New("not signed in")

// Guard admits requests by the method that the configuration in force names.
type Guard struct {
	Options

	mu     sync.Mutex
	built  *config.Console
	method method
}

// NewGuard returns a Guard. It reads each secret when it needs it, so call CheckSecrets to fail early.
func NewGuard(opts Options) *Guard {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Guard{Options: opts}
}

// current returns the settings in force, and their method.
func (g *Guard) current() (*config.Console, method) {
	g.mu.Lock()
	defer g.mu.Unlock()
	cfg := &g.Config.Current().Console
	if cfg == g.built {
		return cfg, g.method
	}
	switch {
	case cfg.OIDC != nil && g.built != nil && cfg.URL == g.built.URL && reflect.DeepEqual(cfg.OIDC, g.built.OIDC):
		// The provider's keys stay cached.
	case cfg.OIDC != nil:
		g.method = newOIDCMethod(g.Options, cfg.URL, *cfg.OIDC)
	case cfg.Proxy != nil:
		g.method = proxyMethod{*cfg.Proxy, g.Problem}
	default:
		g.method = newLocalMethod(g.Options)
	}
	g.built = cfg
	return cfg, g.method
}

// Routes serves signing in and out. Mount it at /auth/.
func (g *Guard) Routes() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, method := g.current()
		method.ServeHTTP(w, r)
	})
}

// Pages puts the Viewer in each request's context, and asks a browser without one to sign in.
func (g *Guard) Pages(next http.Handler) http.Handler { return g.require(next, true) }

// API is Pages for programs: it answers 401, and never redirects.
func (g *Guard) API(next http.Handler) http.Handler { return g.require(next, false) }

func (g *Guard) require(next http.Handler, forBrowser bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		changed := g.Config.Changed()
		cfg, method := g.current()
		who, err := method.identify(r)
		switch {
		case errors.Is(err, errNotSignedIn) && forBrowser && r.Header.Get("Authorization") == "":
			method.challenge(w, r)
			return
		case errors.Is(err, errNotSignedIn):
			slog.Debug("refused a request", "path", r.URL.Path, "reason", err)
			w.Header().Set("WWW-Authenticate", `Bearer realm="syncsleuth"`)
			http.Error(w, "not signed in: send a valid bearer token", http.StatusUnauthorized)
			return
		case err != nil:
			slog.Error("cannot check who is asking", "error", err)
			http.Error(w, "the console cannot check who is asking: its log says why", http.StatusServiceUnavailable)
			return
		}
		// A stream must not outlast the session, or the grants under which it began.
		ctx, cancel := context.WithCancel(WithViewer(r.Context(), who.viewer(cfg.Access)))
		defer cancel()
		go g.endWithAccess(ctx, cancel, who, cfg, changed)
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// endWithAccess calls end once the identity has expired or the console's settings have changed.
func (g *Guard) endWithAccess(
	ctx context.Context, end func(), who identity, cfg *config.Console, changed <-chan struct{},
) {
	defer end()
	var expired <-chan time.Time
	if !who.Expires.IsZero() {
		expired = time.After(who.Expires.Sub(g.Now()))
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-expired:
			return
		case <-changed:
			changed = g.Config.Changed()
			if !reflect.DeepEqual(*cfg, g.Config.Current().Console) {
				return
			}
		}
	}
}

// bearerToken returns the token in the Authorization header, if there is one.
func bearerToken(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}
