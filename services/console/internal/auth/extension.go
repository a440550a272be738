package auth

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

const extensionSecretHeader = "Syncsleuth-Extension-Secret"

// Extension admits the requests that Argo CD's proxy extension forwards, as a Viewer who sees only the Application
// that the request names.
//
// Argo CD has checked that the user may get that Application, and that it is in that project. It passes a client's own
// user and cluster headers on when it has no value for them, so those decide nothing here.
func (g *Guard) Extension(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cfg := g.Config.Current().Console.Extension
		if cfg == nil {
			http.Error(w, "the extension is off: set console.extension", http.StatusNotFound)
			return
		}
		secret, err := extensionSecret(*cfg)
		if err != nil {
			slog.Error("cannot check a request from Argo CD", "error", err)
			http.Error(w, "the console cannot read the extension's secret", http.StatusServiceUnavailable)
			return
		}
		// Argo CD's UI takes a 401 for the end of its own session.
		if !isSecret(r.Header.Get(extensionSecretHeader), secret) {
			http.Error(w, "the header "+extensionSecretHeader+" is missing or wrong", http.StatusForbidden)
			return
		}
		// Argo CD checks the first value of each header, and forwards them all.
		namespace, name, _ := strings.Cut(r.Header.Get("Argocd-Application-Name"), ":")
		project := r.Header.Get("Argocd-Project-Name")
		if namespace == "" || name == "" || project == "" || strings.ContainsAny(project, `*?[\`) {
			http.Error(w, "the request must name an Application and its project", http.StatusBadRequest)
			return
		}
		app := query.ApplicationKey{Cluster: cmp.Or(cfg.Cluster, config.DefaultCluster), Namespace: namespace, Name: name}
		viewer := Viewer{Name: "Argo CD: " + namespace + "/" + name, Access: query.Projects(project).OnlyApplication(app)}
		next.ServeHTTP(w, r.WithContext(WithViewer(r.Context(), viewer)))
	})
}
