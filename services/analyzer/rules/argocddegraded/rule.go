// Package argocddegraded finds what keeps Argo CD as a whole from working: an outage, or a controller that has stopped.
package argocddegraded

import (
	_ "embed"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/internal/outage"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

//go:embed help.md
var help string

// Rule is argocd-degraded.
var Rule = rule.Rule{
	Name: "argocd-degraded", Help: help,
	Subjects:  []world.Kind{world.KindApplication, world.KindApplicationSet, world.KindInstance},
	Durations: map[string]time.Duration{"for": 10 * time.Minute}, Check: check,
}

// cutOff is remembered of an Application or an ApplicationSet while it reports a connection error. The first error
// stands for all, whose ports and addresses differ and whose times start again with each.
type cutOff struct {
	Outage  outage.Outage
	Since   time.Time
	Fact    world.Fact
	Message string
}

func check(c *rule.Context) {
	switch c.Subject.Kind() {
	case world.KindApplication:
		checkApplication(c)
	case world.KindApplicationSet:
		checkSet(c)
	default:
		checkController(c)
	}
}

// persists notes a connection error, and returns it once it has lasted for a time.
func persists(c *rule.Context, now cutOff, limit time.Duration) *cutOff {
	known := rule.Remember[cutOff](c, c.Subject)
	if known.Outage != now.Outage {
		if !known.Since.IsZero() {
			now.Since = known.Since
		}
		*known = now
	}
	if !c.Reached(known.Since.Add(limit)) {
		return nil
	}
	return known
}

func checkApplication(c *rule.Context) {
	app := c.Application()
	if app == nil || app.Gone() {
		c.Forget()
		return
	}
	var now cutOff
	down, condition := outage.Of(c.World, app)
	if down.Exists() {
		now = cutOff{down, rule.When(condition.GetSince(), app.Last), app.Last, condition.GetMessage()}
	} else if down = heldUp(c, app); down.Exists() {
		now = cutOff{down, rule.SyncEnded(app.Sync), app.Sync.Last, app.Sync.GetMessage()}
	} else {
		c.Forget()
		return
	}
	limit := c.DurationFor("for", app)
	if known := persists(c, now, limit); known != nil {
		claim := known.claim("Application "+rule.AppPath(app), c.World.InstanceNamespace(app), limit)
		claim.Applications = []*v1.ApplicationRef{c.World.Ref(app)}
		claim.Absorbs = append(claim.Absorbs, rule.Symptoms(c.Subject, "sync-failed", "sync-stuck")...)
		if condition == nil && !app.Sync.Running() {
			gaveUp(&claim, app, known)
		}
		c.Claim(claim)
	}
}

// heldUp returns the outage that an operation is retrying against, or that it gave up on. Auto-sync does not try that
// revision again, so the Application stays behind after the outage has ended.
func heldUp(c *rule.Context, app *world.Application) outage.Outage {
	sync := app.Sync
	switch {
	case sync == nil || sync.GetPhase() == "Succeeded" || sync.Running() && sync.GetRetryCount() == 0:
		return outage.Outage{}
	case !sync.Running() && (app.State.GetSyncStatus() == "Synced" || !app.State.GetPolicy().GetAutomated() || !slices.Equal(sync.GetRevisions(), app.State.GetRevisions())):
		return outage.Outage{}
	}
	return outage.OfSync(c.World, app, sync)
}

func checkSet(c *rule.Context) {
	set := c.World.ApplicationSets[c.Subject]
	if set == nil || set.State.GetObject().GetGone() || outage.SetError(set) == nil {
		c.Forget()
		return
	}
	condition, ref := outage.SetError(set), set.State.GetObject().GetRef()
	down := outage.OfSet(c.World, c.Subject, condition.GetMessage())
	if !down.Exists() {
		c.Forget()
		return
	}
	limit := c.Duration("for")
	if known := persists(c, cutOff{down, rule.When(condition.GetSince(), set.Last), set.Last, condition.GetMessage()}, limit); known != nil {
		claim := known.claim(rule.Object(ref), ref.GetNamespace(), limit)
		claim.Affected = []*v1.ObjectRef{ref}
		c.Claim(claim)
	}
}
