package pages

import (
	_ "embed"
	"net/http"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/timechart"
)

var (
	//go:embed static/console.css
	styleSheet string
	//go:embed static/console.js
	script string
	//go:embed static/icon.svg
	logo string

	staticFiles = map[string]string{"console.css": styleSheet + timechart.CSS, "console.js": script, "icon.svg": logo}
	// staticVersion is in the address of each static file, so that a browser can keep them until an upgrade.
	staticVersion = event.Hash(styleSheet, timechart.CSS, script, logo)
)

func staticPath(name string) string { return "/static/" + name + "?v=" + staticVersion }

// Static serves the style sheet, the script and the icon under /static/. They hold no data, and need no login.
func Static() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, "/static/")
		content, ok := staticFiles[name]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-cache")
		if r.URL.Query().Get("v") == staticVersion {
			w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		}
		http.ServeContent(w, r, name, time.Time{}, strings.NewReader(content))
	})
}
