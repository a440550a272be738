// Package argocddegraded finds what keeps Argo CD as a whole from working: an outage, or a controller that has stopped.
package argocddegraded

import (
	_ "embed"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/applicationsetstalled"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/internal/outage"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/syncfailed"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/syncstuck"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

//go:embed help.md
var help string

// Rule is argocd-degraded.
var Rule = &rule.Rule{
	Name:      "argocd-degraded",
	Help:      help,
	Subjects:  []state.Kind{state.KindApplication, state.KindApplicationSet, state.KindInstance},
	Requires:  []*rule.Input{rule.Applications},
	Causes:    []string{repositoryUnreachable, repoServerSlow, clusterUnreachable, clusterCache, controllerStalled},
	Durations: []rule.Duration{degradedFor},
	Inhibits:  []*rule.Rule{applicationsetstalled.Rule, syncstuck.Rule, syncfailed.Rule},
	Check:     check,
}

// The causes.
const (
	repositoryUnreachable = "repository-unreachable"
	repoServerSlow        = "repo-server-slow"
	clusterUnreachable    = "cluster-unreachable"
	clusterCache          = "cluster-cache"
	controllerStalled     = "controller-stalled"
)

// The thresholds, which help.md explains.
var (
	degradedFor = rule.Duration{Name: "for", Default: 10 * time.Minute}
)

// subjectError is what the rule remembers about an Application or ApplicationSet while it reports a connection error.
// Only the first error is kept: later ones differ in ports and addresses, and each resets the condition's time.
type subjectError struct {
	Outage  outage.Outage  `json:"Outage"`
	Since   time.Time      `json:"Since"`
	Event   state.EventRef `json:"Fact"`
	Message string         `json:"Message"`
	// GaveUp is true when the connection error is gone, and only an operation that it made fail remains.
	GaveUp bool `json:"GaveUp,omitempty"`
	// Limit is how long the error had to last to be reported. It is zero until the error has lasted that long.
	Limit time.Duration `json:"Limit,omitempty"`
}

func check(c *rule.Context) {
	switch c.Subject.Kind() {
	case state.KindApplication:
		checkApplication(c)
	case state.KindApplicationSet:
		checkSet(c)
	case state.KindInstance:
		checkController(c)
	default:
		checkOutage(c)
	}
}

// recordError updates the subject's memory with the error that it reports now, if any. Once the error has lasted for
// limit, the subject counts as affected by the outage.
func recordError(c *rule.Context, current subjectError, limit time.Duration) {
	known := rule.Recall[subjectError](c, c.Subject)
	if known != nil && known.Outage == current.Outage {
		current.Since, current.Event, current.Message = known.Since, known.Event, known.Message
	} else if known != nil && known.Outage.Kind != outage.Unreconciled {
		current.Since = known.Since
	}
	if current.Outage.Exists() && c.Reached(current.Since.Add(limit)) {
		current.Limit = limit
	}
	if known != nil && known.Limit > 0 && *known != current {
		notifyOutage(c, known.Outage)
	}
	if current.Limit > 0 && (known == nil || *known != current) {
		notifyOutage(c, current.Outage)
	}
	if current.Outage.Exists() {
		*rule.Remember[subjectError](c, c.Subject) = current
	} else {
		rule.Forget(c)
	}
}

func checkApplication(c *rule.Context) {
	app := c.Application()
	if app == nil {
		return
	}
	var current subjectError
	if down, condition := outage.Of(c.State, app); down.Exists() {
		since := rule.When(condition.GetSince(), app.Last)
		current = subjectError{Outage: down, Since: since, Event: app.Last, Message: condition.GetMessage()}
	} else if known := rule.Recall[subjectError](c, c.Subject); known != nil && known.GaveUp && catchingUp(c, app) {
		current = *known
	} else if down := blockingOutage(c, app); down.Exists() {
		sync := app.Sync
		current = subjectError{
			Outage: down, Since: rule.SyncEndedAt(sync), Event: sync.Last, Message: sync.GetMessage(), GaveUp: !sync.Running(),
		}
	} else if awaitsController(app) {
		current = subjectError{Outage: unreconciled(c.State, app), Since: rule.CreatedAt(app), Event: app.First}
	}
	// What holds up the deletion of an Application is for deletion-stuck.
	if !current.Outage.Exists() || app.Deletion != nil || !c.EnabledFor(app) {
		recordError(c, subjectError{}, 0)
		return
	}
	recordError(c, current, max(degradedFor.Get(c, app), time.Second))
}

// awaitsController reports whether no controller has ever written to the Application's status, though one should.
func awaitsController(app *state.Application) bool {
	status := app.Observed
	return shouldBeReconciled(app) && app.Sync == nil && status.GetReconciledAt() == nil &&
		len(status.GetConditions()) == 0 &&
		status.GetSyncStatus() == "" && status.GetHealth() == "" && status.GetControllerNamespace() == ""
}

func unreconciled(st *state.State, app *state.Application) outage.Outage {
	return outage.Outage{Kind: outage.Unreconciled, Name: app.Subject.Cluster() + "/" + st.InstanceNamespace(app)}
}

// catchingUp reports whether an Application that gave up syncing has not yet shown how its next sync ends.
func catchingUp(c *rule.Context, app *state.Application) bool {
	return app.Sync != nil && app.Observed.GetSyncStatus() != "Synced" && app.Observed.GetPolicy().GetAutomated() &&
		(app.Sync.Running() || gaveUpOn(c.State, app))
}

// gaveUpOn reports whether the Application's last operation ended in an outage.
func gaveUpOn(st *state.State, app *state.Application) bool {
	sync := app.Sync
	return sync != nil && !sync.Running() && sync.GetPhase() != "Succeeded" && outage.OfSync(st, app, sync).Exists()
}

// blockingOutage returns the outage that an operation is retrying against, or that it gave up on. Auto-sync does not
// try that revision again, so the Application stays OutOfSync after the outage has ended.
func blockingOutage(c *rule.Context, app *state.Application) outage.Outage {
	sync := app.Sync
	switch {
	case sync == nil || sync.GetPhase() == "Succeeded" || sync.Running() && sync.GetRetryCount() == 0:
		return outage.Outage{}
	case !sync.Running() && (app.Observed.GetSyncStatus() == "Synced" || !app.Observed.GetPolicy().GetAutomated() ||
		!slices.Equal(sync.GetRevisions(), app.Observed.GetRevisions())):
		return outage.Outage{}
	}
	return outage.OfSync(c.State, app, sync)
}

func checkSet(c *rule.Context) {
	var current subjectError
	if set := c.State.ApplicationSets[c.Subject]; set != nil && !set.Observed.GetObject().GetGone() {
		if condition := outage.SetError(set); condition != nil {
			current = subjectError{
				Outage: outage.OfSet(c.State, c.Subject, condition.GetMessage()),
				Since:  rule.When(condition.GetSince(), set.Last), Event: set.Last, Message: condition.GetMessage(),
			}
			// As it recovers, an ApplicationSet gets its Applications before it loses the error. They would give the same
			// outage another name.
			known := rule.Recall[subjectError](c, c.Subject)
			if known != nil && known.Limit > 0 && known.Message == current.Message {
				current.Outage = known.Outage
			}
		}
	}
	recordError(c, current, max(degradedFor.Get(c), time.Second))
}
