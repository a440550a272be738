package console

import (
	"net/http"

	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/console/internal/api"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/console/internal/extension"
	"github.com/syncsleuth/syncsleuth/services/console/internal/pages"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// routes returns the whole site. Only the static files and signing in are open to anyone.
func routes(opts Options, guard *auth.Guard, reader func(query.Access) query.Reader) http.Handler {
	limited := newLimiter(opts.Config).wrap
	act := actions.New(opts.Bus, reader)
	mux := http.NewServeMux()
	mux.Handle("/static/", measured("static", pages.Static()))
	mux.Handle("/auth/", measured("auth", limited(guard.Routes())))
	mux.Handle("GET "+extension.Path, measured("extension", guard.Extension(limited(extension.New(opts.Config, reader)))))
	service := measured("api", guard.API(limited(api.New(api.Options{Reader: reader, Actions: act, Version: opts.Version}))))
	for _, path := range api.Paths {
		mux.Handle(path, service)
	}
	cfg := opts.Config.Current()
	site := pages.New(pages.Options{
		Reader: reader, Actions: act, Version: opts.Version, RecordedUntil: opts.RecordedUntil,
		ArgoCDURL: cfg.Console.ArgoCDURL, TraceURL: cfg.Notifier.TraceURL,
	})
	mux.Handle("/", measured("pages", guard.Pages(limited(site))))
	return protected(mux)
}
