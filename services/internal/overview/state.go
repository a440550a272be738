package overview

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// FindingsLabel is the label of the last rows of a state, which list the open findings.
const FindingsLabel = "Findings"

// staleAfter is several of a watcher's heartbeats.
const staleAfter = 2 * time.Minute

// OfState describes an Application as it is now.
func OfState(s query.State, now time.Time) Overview {
	app := s.Application
	o := Overview{Title: "Application " + s.Namespace + "/" + s.Name, Subtitle: whereabouts(s)}
	if app.GetObject().GetGone() {
		o.add("Deleted", Row{Text: "The Application does not exist any more.", Tone: Caution})
		o.add(FindingsLabel, findingRows(s.Findings)...)
		return o
	}
	if now.Sub(s.LastHeard) > staleAfter {
		text := fmt.Sprintf("The watcher of %s last reported %s. This is the state then.", s.Cluster, ago(s.LastHeard, now))
		o.add("Stale", Row{Text: text, Tone: Caution})
		now = s.LastHeard
	}
	if since := app.GetObject().GetDeletingSince(); since != nil {
		text := fmt.Sprintf("for %s, held by %s", termtext.Age(now.Sub(since.AsTime())),
			strings.Join(app.GetObject().GetFinalizers(), ", "))
		o.add("Deleting", Row{Text: text, Tone: Caution})
	}
	o.add("Health", healthRow(s, now))
	o.add("Failing", failingRows(s.Failing, now)...)
	o.add("Sync", syncRow(app))
	if s.Sync != nil {
		o.add("Operation", operationRow(s, now))
	}
	if s.Deploy != nil {
		o.add("Deploy", deployRow(s.Deploy, now))
	}
	o.add("Conditions", conditionRows(app)...)
	o.add("Source", sourceRows(app)...)
	if images := app.GetImages(); len(images) > 0 {
		o.add("Images", Row{Text: strings.Join(images, ", ")})
	}
	o.add(FindingsLabel, findingRows(s.Findings)...)
	return o
}

func whereabouts(s query.State) string {
	destination := s.Application.GetDestination()
	parts := []string{"project " + s.Application.GetProject(), "cluster " + s.Cluster}
	target := cmp.Or(destination.GetName(), destination.GetServer())
	if target != "" && target != "https://kubernetes.default.svc" && target != "in-cluster" {
		parts = append(parts, "destination "+target)
	}
	if destination.GetNamespace() != "" {
		parts = append(parts, "deploys to namespace "+destination.GetNamespace())
	}
	return strings.Join(parts, separator)
}

func healthRow(s query.State, now time.Time) Row {
	health := s.Application.GetHealth()
	r := Row{Text: cmp.Or(health, "Unknown"), Tone: Caution}
	switch health {
	case "Healthy":
		r.Tone = Good
	case "Degraded":
		r.Tone = Bad
	}
	if !s.HealthSince.IsZero() {
		r.Text += " for " + termtext.Age(now.Sub(s.HealthSince))
	}
	if len(s.Failing) > 0 && r.Tone != Bad {
		r.Text += " in Argo CD, but with " + termtext.Count(len(s.Failing), "failing workload")
		r.Tone = Bad
	}
	return r
}

func failingRows(workloads []query.FailingWorkload, now time.Time) (rows []Row) {
	for _, w := range workloads {
		for _, f := range w.Failures {
			text := fmt.Sprintf("%s, for %s (%s): %s",
				f.Workload, termtext.Age(now.Sub(f.Start)), query.Readiness(w.Workload), f.Text)
			rows = append(rows, Row{Text: text, Tone: Bad})
		}
	}
	return rows
}

func syncRow(app *v1.Application) Row {
	r := Row{Text: cmp.Or(app.GetSyncStatus(), "Not compared yet"), Tone: Caution}
	if r.Text == "Synced" {
		r.Tone = Good
	}
	if revisions := query.ShortRevisions(app.GetRevisions()); revisions != "" {
		r.Text += " at " + revisions
	}
	policy := app.GetPolicy()
	if !policy.GetAutomated() {
		r.Text += separator + "auto-sync off"
		return r
	}
	r.Text += separator + "auto-sync"
	if policy.GetPrune() {
		r.Text += ", prune"
	}
	if policy.GetSelfHeal() {
		r.Text += ", self-heal"
	}
	return r
}

func operationRow(s query.State, now time.Time) Row {
	if s.Sync.End.IsZero() {
		text := fmt.Sprintf("%s, running for %s", s.Sync.Label, termtext.Age(now.Sub(s.Sync.Start)))
		if s.SyncRetries > 0 {
			text += ", after " + termtext.Count(s.SyncRetries, "failed attempt")
		}
		if s.SyncMessage != "" {
			text += ": " + s.SyncMessage
		}
		return Row{Text: text, Tone: Caution}
	}
	r := Row{Text: ago(s.Sync.End, now) + ", " + s.Sync.Latest().Text}
	if s.Sync.Latest().Adverse() {
		r.Tone = Bad
	}
	return r
}

func deployRow(d *v1.Deploy, now time.Time) Row {
	revisions := query.ShortRevisions(event.Revisions(d))
	var r Row
	switch failure := d.GetFailure(); {
	case failure.GetRecoveredAt() != nil:
		r.Text = revisions + " failed, and the Application recovered " + ago(failure.GetRecoveredAt().AsTime(), now)
		return r
	case failure != nil:
		r = Row{Text: revisions + " failed " + ago(failure.GetFailedAt().AsTime(), now), Tone: Bad}
	case d.GetHealthyAt() != nil:
		return Row{Text: revisions + " became healthy " + ago(d.GetHealthyAt().AsTime(), now), Tone: Good}
	default:
		r = Row{Text: revisions + " began " + ago(d.GetStartedAt().AsTime(), now) + ", and has not been healthy"}
		r.Tone = Caution
	}
	var lastHealthy []string
	for _, source := range d.GetSources() {
		lastHealthy = append(lastHealthy, source.GetLastHealthyRevision())
	}
	if short := query.ShortRevisions(lastHealthy); short != "" {
		r.Text += separator + "last healthy at " + short
	}
	return r
}

func conditionRows(app *v1.Application) (rows []Row) {
	for _, c := range app.GetConditions() {
		r := Row{Text: c.GetType() + ": " + query.Brief(c.GetMessage()), Tone: Caution}
		if query.IsError(c) {
			r.Tone = Bad
		}
		rows = append(rows, r)
	}
	return rows
}

func sourceRows(app *v1.Application) (rows []Row) {
	for _, source := range app.GetSources() {
		parts := []string{source.GetRepoUrl()}
		if within := path.Join(source.GetChart(), source.GetPath()); within != "" && within != "." {
			parts = append(parts, within)
		}
		parts = append(parts, cmp.Or(source.GetTargetRevision(), "HEAD"))
		rows = append(rows, Row{Text: strings.Join(parts, separator)})
	}
	return rows
}

func findingRows(open []*v1.Finding) (rows []Row) {
	if len(open) == 0 {
		return []Row{{Text: "None open"}}
	}
	for _, f := range open {
		r := Row{Tone: Caution}
		r.Text = strings.Join([]string{f.GetId(), event.SeverityName(f.GetSeverity()), f.GetRule()}, separator)
		if f.GetSeverity() == v1.Severity_SEVERITY_CRITICAL {
			r.Tone = Bad
		}
		rows = append(rows, r)
	}
	return rows
}
