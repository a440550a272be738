// Package extension is the console inside Argo CD: the script that adds a status panel and an Application tab, and the
// backend that the script calls through Argo CD's proxy.
package extension

import (
	"context"
	_ "embed"
	"encoding/json"
	"log/slog"
	"net/http"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// Path is the backend's one route.
const Path = "/argocd/application"

// The most entries of each list. The console's pages have the rest.
const (
	maxOpen     = 20
	maxResolved = 5
	maxDeploys  = 10
)

// Script is the UI extension.
//
//go:embed extension.js
var Script string

// answer is what the script shows of one Application.
type answer struct {
	// Page is the Application's page in the console. It is empty unless console.url is set.
	Page string `json:"page,omitempty"`
	// Known is false if no watcher has reported the Application. Having no findings then says nothing.
	Known     bool      `json:"known"`
	Warnings  []string  `json:"warnings,omitempty"`
	OpenCount int       `json:"openCount"`
	Open      []finding `json:"open,omitempty"`
	Resolved  []finding `json:"resolved,omitempty"`
	Deploys   []asJSON  `json:"deploys,omitempty"`
}

type finding struct {
	Finding  asJSON   `json:"finding"`
	Page     string   `json:"page,omitempty"`
	Partial  bool     `json:"partial,omitempty"`
	Ack      *ack.Ack `json:"ack,omitempty"`
	Silenced bool     `json:"silenced,omitempty"`
}

// asJSON writes an event's data as the events' own JSON does.
type asJSON event.Event

func (e asJSON) MarshalJSON() ([]byte, error) { return protojson.Marshal(e.Data) }

// New returns the backend. It answers for the one Application to which the Viewer is narrowed.
func New(cfg *config.Live, reader func(query.Access) query.Reader) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		access := auth.FromContext(r.Context()).Access
		app, narrowed := access.Application()
		if !narrowed {
			http.Error(w, "the request names no Application", http.StatusForbidden)
			return
		}
		a, err := describe(r.Context(), reader(access), app, cfg.Current().Console.URL)
		if err != nil {
			slog.Error("cannot answer Argo CD", "application", app.Namespace+"/"+app.Name, "error", err)
			http.Error(w, "the console cannot answer: its log says why", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(a)
	})
}

func describe(ctx context.Context, r query.Reader, app query.ApplicationKey, consoleURL string) (*answer, error) {
	name := app.Namespace + "/" + app.Name
	findings := func(state query.FindingState, most int) (list []finding, err error) {
		page, err := r.Findings(ctx, query.FindingFilter{State: state, Application: name}, query.PageRequest{Size: most})
		for _, f := range page.Items {
			list = append(list, finding{
				Finding: asJSON(f.Event), Partial: f.Partial, Ack: f.Ack, Silenced: f.Silenced,
				Page: consoleurl.Absolute(consoleURL, consoleurl.Finding(f.Finding().GetId())),
			})
		}
		return list, err
	}
	status, err := r.Status(ctx)
	if err != nil {
		return nil, err
	}
	apps, err := r.Applications(ctx, query.ApplicationFilter{}, query.PageRequest{Size: 1})
	if err != nil {
		return nil, err
	}
	counts, err := r.Counts(ctx, query.FindingFilter{Application: name})
	if err != nil {
		return nil, err
	}
	a := &answer{
		Page:  consoleurl.Absolute(consoleURL, consoleurl.Application(app.Cluster, app.Namespace, app.Name)),
		Known: len(apps.Items) > 0, Warnings: status.Warnings, OpenCount: counts.Total,
	}
	if a.Open, err = findings(query.OpenFindings, maxOpen); err != nil {
		return nil, err
	}
	if a.Resolved, err = findings(query.ResolvedFindings, maxResolved); err != nil {
		return nil, err
	}
	deploys, err := r.Deploys(ctx, query.DeployFilter{Application: name}, query.PageRequest{Size: maxDeploys})
	for _, e := range deploys.Items {
		a.Deploys = append(a.Deploys, asJSON(e))
	}
	return a, err
}
