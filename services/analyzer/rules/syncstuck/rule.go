// Package syncstuck finds operations that will not end by themselves.
package syncstuck

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/internal/outage"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

//go:embed help.md
var help string

// Rule is sync-stuck.
var Rule = rule.Rule{
	Name: "sync-stuck", Help: help, Subjects: []world.Kind{world.KindApplication},
	Durations: map[string]time.Duration{"hook": 2 * time.Minute, "operation": 30 * time.Minute}, Check: check,
}

// excuse is remembered of an operation that has waited for a person, a connection or a hook's start.
// That time does not count.
type excuse struct {
	SyncID string
	// Ended is zero while it waits.
	Ended time.Time `json:",omitzero"`
}

func check(c *rule.Context) {
	app := c.Application()
	if app == nil || app.Gone() || !app.Sync.Running() {
		c.Forget()
		c.EndNow(rule.Fixed, "The operation has ended.")
		return
	}
	hooks := runningHooks(c, app)
	since, excused := clock(c, app, hooks)
	for _, hook := range hooks {
		if failure := hook.run.GetFailure(); hook.blocked() {
			began := app.Sync.GetStartedAt().AsTime()
			if failure.GetTime() != nil {
				began = world.Later(began, failure.GetTime().AsTime())
			}
			if c.Reached(began.Add(c.DurationFor("hook", app))) {
				c.Claim(cannotStart(c, app, hook, began))
				return
			}
		}
	}
	if !excused && c.Reached(since.Add(c.DurationFor("operation", app))) {
		c.Claim(overdue(c, app, since))
	}
}

type hook struct {
	subject world.Subject
	run     *world.Run
	phase   string
}

func (h hook) blocked() bool {
	return h.run.GetFailure().GetCause() == v1.FailureCause_FAILURE_CAUSE_CANNOT_START
}

func running(result *v1.ResourceResult) bool {
	return result.GetHookType() != "" && result.GetHookPhase() == "Running"
}

// runningHooks lists the unfinished runs that the operation waits for, as far as they are watched.
func runningHooks(c *rule.Context, app *world.Application) []hook {
	var hooks []hook
	for _, result := range app.Sync.GetResults() {
		if !running(result) {
			continue
		}
		place := world.PlaceOf(app.Locate(result))
		c.Follow(place)
		if object := c.World.Places[place].Current(); object != nil && !object.GetGone() {
			if run := c.World.Runs[object.Run]; run != nil && !run.Final() {
				c.Follow(object.Run)
				hooks = append(hooks, hook{object.Run, run, result.GetHookType()})
			}
		}
	}
	return hooks
}

// clock returns since when the operation has had no excuse, and whether it has one now.
func clock(c *rule.Context, app *world.Application, hooks []hook) (since time.Time, excused bool) {
	sync := app.Sync
	waiting := func(h hook) bool { return h.blocked() || h.run.GetStatus() == v1.RunStatus_RUN_STATUS_PAUSED }
	if slices.ContainsFunc(hooks, waiting) || awaitsPerson(c, app) || sync.GetRetryCount() > 0 && outage.OfSync(c.World, app, sync).Exists() {
		*rule.Remember[excuse](c, c.Subject) = excuse{SyncID: sync.GetId()}
		return time.Time{}, true
	}
	e := rule.Recall[excuse](c, c.Subject)
	if e == nil || e.SyncID != sync.GetId() {
		return sync.GetStartedAt().AsTime(), false
	}
	if e.Ended.IsZero() {
		e.Ended = c.World.Latest
	}
	return e.Ended, false
}

func awaitsPerson(c *rule.Context, app *world.Application) bool {
	message, health := app.Sync.GetMessage(), app.State.GetHealth()
	if _, rest, ok := strings.Cut(message, "healthy state of argoproj.io/Application/"); ok {
		name, _, _ := strings.Cut(rest, " ")
		for _, child := range c.World.Named(name) {
			if c.Follow(child.Subject); child.State.GetHealth() == "Suspended" || child.Sync.Running() && awaitsConfirmation(child.Sync.GetMessage()) {
				return true
			}
		}
	}
	// An Application's health is the worst of its objects', so those of later waves hide a paused Rollout as Missing.
	return awaitsConfirmation(message) || strings.Contains(message, "healthy state of ") &&
		(health == "Suspended" || health == "Missing" && strings.Contains(message, "argoproj.io/Rollout/"))
}

func awaitsConfirmation(message string) bool { return strings.Contains(message, " confirmation of ") }

func newClaim(c *rule.Context, app *world.Application, cause string, since time.Time) rule.Claim {
	ref := c.World.Ref(app)
	return rule.Claim{
		Key: string(c.Subject), Since: since, Cause: cause, Severity: rule.Warning, Confidence: rule.Proven,
		Applications: []*v1.ApplicationRef{ref}, Evidence: []*v1.Evidence{rule.Began(ref, app.Sync)},
		Scopes: []world.Subject{world.KindInstance.Subject(ref.GetCluster(), ref.GetInstance())}, Fixed: "The operation is moving again.",
		Fix: &v1.Fix{
			SnippetStep: 2, Snippet: "argocd app terminate-op " + rule.AppPath(app) + "\n",
			SideEffects: []string{"Terminating deletes the hooks that are running, and leaves what was applied in place. Auto-sync does not try the same revision again."},
		},
	}
}

func cannotStart(c *rule.Context, app *world.Application, h hook, since time.Time) rule.Claim {
	claim, object, failure := newClaim(c, app, "hook-cannot-start", since), h.run.GetObject(), h.run.GetFailure()
	claim.Affected, claim.Absorbs = []*v1.ObjectRef{object}, rule.Symptoms(h.subject, "run-failed")
	claim.Summary = fmt.Sprintf("The sync of Application %s is stuck: its %s hook, %s, cannot start (%s)", rule.AppPath(app), h.phase, rule.Object(object), failure.GetReason())
	claim.Evidence = append(claim.Evidence, rule.SawAt(since, world.Fact{}, "%s cannot start: %s", rule.Object(object), strings.TrimSuffix(failure.GetReason()+": "+failure.GetMessage(), ": ")))
	supply := "Give the hook's pod what it lacks. The sync then goes on by itself."
	if h.phase == "PreSync" {
		supply += " A PreSync hook runs before the Application's other objects exist, so a ConfigMap, Secret or ServiceAccount that it needs must be a hook too, in an earlier wave."
	}
	claim.Fix.Steps = []string{
		supply,
		"If that takes a commit, end this operation, since no other can begin while it runs:",
		"Set activeDeadlineSeconds on the hook, so that next time the sync fails rather than waits.",
	}
	return claim
}

func overdue(c *rule.Context, app *world.Application, since time.Time) rule.Claim {
	claim, sync := newClaim(c, app, "unknown", since), app.Sync
	for _, result := range sync.GetResults() {
		if result.GetHookPhase() == "Running" && (running(result) || strings.Contains(sync.GetMessage(), "/"+result.GetKind()+"/"+result.GetName())) {
			claim.Affected = append(claim.Affected, app.Locate(result))
		}
	}
	claim.Summary = fmt.Sprintf("The sync of Application %s has been running for more than %s", rule.AppPath(app), rule.Span(c.DurationFor("operation", app)))
	look := "See what it waits for, in the Application's sync status."
	if len(claim.Affected) > 0 {
		claim.Summary += ", waiting for " + rule.Objects(claim.Affected)
		look = "See why " + rule.Object(claim.Affected[0]) + " does not finish or become healthy."
	}
	if sync.GetMessage() != "" {
		claim.Evidence = append(claim.Evidence, rule.Saw(sync.Last, "The operation's message: %s", sync.GetMessage()))
	}
	claim.Fix.Steps = []string{look, "If the remedy takes a commit, end this operation, since no other can begin while it runs:"}
	if c.World.InstanceOf(app).AtLeast("2.14.0-0") {
		claim.Fix.Steps = append(claim.Fix.Steps, "To bound every sync, set controller.sync.timeout.seconds in argocd-cmd-params-cm.")
	}
	return claim
}
