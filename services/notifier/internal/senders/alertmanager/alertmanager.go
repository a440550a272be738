// Package alertmanager keeps a Prometheus Alertmanager alert firing for each open finding.
package alertmanager

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	// lifetime is how long an alert fires unless it is sent again. It covers several missed refreshes.
	lifetime = 5 * time.Minute
	// backdate moves the end of a resolved alert into the past. Alertmanager keeps an alert firing if the new end is
	// still ahead by its own clock, which may be behind ours.
	backdate  = time.Minute
	batchSize = 200
	// maxApplications bounds the list of Applications in an annotation.
	maxApplications = 50
)

type alert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// sender is a send.Sender and a send.Refresher.
type sender struct {
	send.Env
	settings config.Alertmanager
}

// New is the send.Constructor of an Alertmanager.
func New(env send.Env, d config.Destination) (send.Destination, error) {
	s := &sender{env, *d.Alertmanager}
	return send.Destination{Kind: "alertmanager", Sender: s}, s.request(nil).Verify()
}

// Send fires or resolves a finding's alert. Labels are an alert's identity, so when they change, as in an escalation,
// it also resolves the alert that had the old ones.
func (s *sender) Send(ctx context.Context, e event.Event, previous send.LastSent) error {
	alerts := []alert{s.alert(e, send.AsSent(e.Finding()))}
	if previous.Revision > 0 {
		previous.Resolved = true
		if old := s.alert(e, previous); !maps.Equal(old.Labels, alerts[0].Labels) {
			alerts = append(alerts, old)
		}
	}
	return s.post(ctx, alerts)
}

// Refresh sends alerts again, before they end by themselves. It ends those that are silenced, and says so.
func (s *sender) Refresh(ctx context.Context, current []send.Alert) error {
	for batch := range slices.Chunk(current, batchSize) {
		alerts := make([]alert, len(batch))
		for i, r := range batch {
			// The alert keeps the labels that it was sent with, or Alertmanager would take it for another.
			sent := r.LastSent
			sent.Resolved = send.Resolved(r.Event.Finding()) || r.SilencedBy != ""
			alerts[i] = s.alert(r.Event, sent)
			if r.SilencedBy != "" {
				alerts[i].Annotations["resolution"] = "not fixed, but held back by the syncsleuth silence " + r.SilencedBy
			}
		}
		if err := s.post(ctx, alerts); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) post(ctx context.Context, alerts []alert) error {
	body, err := json.Marshal(alerts)
	if err != nil {
		return send.Refused(err)
	}
	return s.Client.Call(ctx, s.request(body))
}

func (s *sender) request(body []byte) send.Request {
	return send.Request{
		Address: s.settings.Address, Path: "/api/v2/alerts", Token: s.settings.TokenFrom,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: body,
	}
}

// alert takes the annotations from the event, and the labels that can change from sent.
func (s *sender) alert(e event.Event, sent send.LastSent) alert {
	f, now := e.Finding(), time.Now()
	labels := map[string]string{
		"alertname": sent.Rule, "severity": event.SeverityName(sent.Severity), "project": sent.Project,
		"finding": f.GetId(), "fingerprint": f.GetFingerprint(), "cluster": f.GetCluster(), "partition": e.Partition,
	}
	// The destination's own labels may replace these, as when Alertmanager's operator routes by a fixed namespace.
	defaults := map[string]string{"source": "syncsleuth", "application": sent.Application, "namespace": sent.Namespace}
	a := alert{Labels: map[string]string{}, Annotations: annotations(f), StartsAt: now, EndsAt: now.Add(lifetime)}
	for _, set := range []map[string]string{defaults, s.settings.Labels, labels} {
		for name, value := range set {
			if value != "" {
				a.Labels[name] = value
			}
		}
	}
	if sent.Resolved {
		a.EndsAt = now.Add(-backdate)
		a.StartsAt = a.EndsAt
	}
	// Alertmanager refuses an alert that ends before it starts, and the cluster's clock may be ahead of ours.
	if first := f.GetFirstTime(); first != nil && first.AsTime().Before(a.StartsAt) {
		a.StartsAt = first.AsTime()
	}
	if apps := f.GetApplications(); len(apps) > 0 && config.IsHTTP(apps[0].GetLink()) {
		a.GeneratorURL = apps[0].GetLink()
	}
	if page := s.PageURL(f.GetId()); page != "" {
		a.GeneratorURL, a.Annotations["page_url"] = page, page
	}
	return a
}

func annotations(f *v1.Finding) map[string]string {
	var description strings.Builder
	_ = termtext.Finding(&description, f, termtext.Style{})
	var applications []string
	all := event.Applications(f)
	for _, app := range all[:min(len(all), maxApplications)] {
		applications = append(applications, app.GetNamespace()+"/"+app.GetName())
	}
	if extra := len(all) - len(applications); extra > 0 {
		applications = append(applications, fmt.Sprintf("and %d more", extra))
	}
	notes := map[string]string{
		"summary":      f.GetSummary(),
		"description":  description.String(),
		"cause":        f.GetCause(),
		"reason":       f.GetReason(),
		"count":        fmt.Sprint(f.GetCount()),
		"confidence":   event.EnumName(f.GetConfidence(), "CONFIDENCE_"),
		"applications": strings.Join(applications, ", "),
	}
	if send.Resolved(f) {
		notes["resolution"] = termtext.Outcome(f)
	}
	maps.DeleteFunc(notes, func(_, value string) bool { return value == "" })
	return notes
}
