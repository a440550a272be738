package console

import (
	"net/http"
	"sync/atomic"

	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/console/internal/api"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/console/internal/extension"
	"github.com/syncsleuth/syncsleuth/services/console/internal/pages"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// routes returns the whole site. Only the static files and signing in are open to anyone.
func routes(opts Options, guard *auth.Guard, reader func(query.Access) query.Reader) http.Handler {
	limited := newLimiter(opts.Config).wrap
	act := actions.New(opts.Bus, reader)
	mux := http.NewServeMux()
	mux.Handle("/static/", measured("static", pages.Static()))
	mux.Handle("/auth/", measured("auth", limited(guard.Routes())))
	backend := extension.New(opts.Config, reader)
	mux.Handle("GET "+extension.Path, measured("extension", guard.Extension(limited(backend))))
	service := api.New(api.Options{Reader: reader, Actions: act, Version: opts.Version})
	for _, path := range api.Paths {
		mux.Handle(path, measured("api", guard.API(limited(service))))
	}
	site := reconfigured(opts.Config, func(cfg *config.Config) http.Handler {
		return pages.New(pages.Options{
			Reader: reader, Actions: act, Version: opts.Version, RecordedUntil: opts.RecordedUntil,
			ArgoCDURL: cfg.Console.ArgoCDURL, TraceURL: cfg.Notifier.TraceURL,
		})
	})
	mux.Handle("/", measured("pages", guard.Pages(limited(site))))
	return protected(mux)
}

// reconfigured builds a handler again for each new configuration.
func reconfigured(live *config.Live, build func(*config.Config) http.Handler) http.Handler {
	type built struct {
		http.Handler
		from *config.Config
	}
	var latest atomic.Pointer[built]
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler, cfg := latest.Load(), live.Current()
		if handler == nil || handler.from != cfg {
			handler = &built{build(cfg), cfg}
			latest.Store(handler)
		}
		handler.ServeHTTP(w, r)
	})
}
