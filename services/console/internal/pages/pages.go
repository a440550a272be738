// Package pages renders the console's pages on the server, and takes their forms. It reads only through the
// query.Reader of the request's viewer, and acts only through package actions.
package pages

import (
	"net/http"
	"time"

	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

//go:generate env GOWORK=off go tool -modfile=../../../../tools/templ/go.mod templ generate -log-level warn

// Options is what the pages need.
type Options struct {
	Reader  func(query.Access) query.Reader
	Actions *actions.Actions
	// ArgoCDURL is the address of Argo CD, for Applications whose own instance does not give one. It may be empty.
	ArgoCDURL string
	// TraceURL is config.Notifier.TraceURL. It may be empty.
	TraceURL string
	Version  string
	// RecordedUntil is when the recording ends that the console shows. It is zero for a live installation.
	RecordedUntil time.Time
}

// The paths that only the pages themselves link to.
const (
	applicationsPath = "/applications"
	deploysPath      = "/deploys"
	runsPath         = "/runs"
	newSilencePath   = consoleurl.Silences + "/new"
	resendPath       = consoleurl.Deliveries + "/resend"
	livePath         = "/live"
	themePath        = "/theme"
)

// New returns the handler of all pages. It expects an auth.Viewer in each request's context, and leaves it to the
// caller to refuse a POST from another site.
func New(o Options) http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(*view) error{
		"GET /{$}":                                                  (*view).findings,
		"GET /findings/{id}":                                        (*view).finding,
		"GET /findings/{id}/export.md":                              (*view).exportMarkdown,
		"GET /findings/{id}/export.json":                            (*view).exportJSON,
		"POST /findings/{id}/acknowledge":                           (*view).acknowledge,
		"POST /findings/{id}/unacknowledge":                         (*view).unacknowledge,
		"GET " + applicationsPath:                                   (*view).applications,
		"GET " + applicationsPath + "/{cluster}/{namespace}/{name}": (*view).application,
		"GET " + deploysPath:                                        (*view).deploys,
		"GET /commits/{revision}":                                   (*view).commit,
		"GET " + runsPath:                                           (*view).runs,
		"GET " + runsPath + "/{id}":                                 (*view).run,
		"GET " + consoleurl.Trends:                                  (*view).trends,
		"GET " + consoleurl.Silences:                                (*view).silences,
		"GET " + newSilencePath:                                     (*view).newSilence,
		"POST " + newSilencePath:                                    (*view).createSilence,
		"POST " + consoleurl.Silences + "/{id}/end":                 (*view).endSilence,
		"GET " + consoleurl.Deliveries:                              (*view).deliveries,
		"POST " + resendPath:                                        (*view).resend,
		"GET " + consoleurl.Status:                                  (*view).installation,
		"GET " + livePath:                                           (*view).live,
		"POST " + themePath:                                         (*view).setTheme,
		"GET /":                                                     (*view).noSuchPage,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			v := newView(&o, w, r)
			if err := handle(v); err != nil {
				v.fail(err)
			}
		})
	}
	return mux
}
