// Package syncfailed finds Applications whose last operation failed, or whose manifests do not render.
package syncfailed

import (
	"cmp"
	_ "embed"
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

// Rule is sync-failed.
var Rule = rule.Rule{
	Name: "sync-failed", Help: help, Subjects: []world.Kind{world.KindApplication},
	Durations: map[string]time.Duration{"render": time.Minute}, Check: check,
}

// invalidSpec is the condition of an Application that Argo CD does not even try to render.
const invalidSpec = "InvalidSpecError"

// trouble is what is remembered of an Application that fails. It outlasts the next operation's start, which erases
// the last one from the status.
type trouble struct {
	Sync   *failure `json:",omitempty"`
	Render *broken  `json:",omitempty"`
}

// failure is the last of one or more failed operations in a row.
type failure struct {
	SyncID      string
	Version     uint64
	Revisions   []string `json:",omitempty"`
	Count       int
	Since, Last time.Time
	Cause       string
	// Results has the first few that failed.
	Results  []*v1.ResourceResult `json:",omitempty"`
	Evidence []*v1.Evidence
}

// broken is a comparison that fails or is refused. The condition's own time starts again whenever its message changes.
type broken struct {
	Since   time.Time
	Fact    world.Fact
	Message string
	// Refused is true when the spec is invalid.
	Refused bool `json:",omitempty"`
}

func check(c *rule.Context) {
	app := c.Application()
	if app == nil {
		return
	}
	sync, condition := app.NewSync(), cmp.Or(app.Condition(invalidSpec), app.Condition("ComparisonError"))
	if !failed(sync) && condition == nil && rule.Recall[trouble](c, c.Subject) == nil {
		return
	}
	if app.Deletion != nil {
		c.Forget()
		c.EndNow(rule.Quietened, "The Application was deleted.")
		return
	}
	t := rule.Remember[trouble](c, c.Subject)
	t.noteSync(c, app, sync)
	t.noteComparison(c, app, condition)
	switch {
	case t.Render != nil && c.Reached(t.Render.Since.Add(c.DurationFor("render", app))):
		c.Claim(t.Render.claim(c, app))
	case t.Sync != nil:
		c.Claim(t.Sync.claim(c, app))
	case t.Render == nil:
		c.Forget()
	}
}

func failed(sync *world.Sync) bool {
	if sync == nil || sync.GetPhase() != "Failed" && sync.GetPhase() != "Error" || sync.GetDryRun() {
		return false
	}
	// A person who terminates an operation knows of it. The controller does so when its timeout is up.
	return !strings.HasPrefix(sync.GetMessage(), "Operation terminated") || strings.Contains(sync.GetMessage(), "timeout")
}

func (t *trouble) noteSync(c *rule.Context, app *world.Application, sync *world.Sync) {
	switch {
	case sync == nil || t.Sync != nil && t.Sync.SyncID == sync.GetId():
	case sync.GetPhase() == "Succeeded" && !sync.GetDryRun():
		t.Sync = nil
	case !failed(sync) || outage.OfSync(c.World, app, sync).Exists():
	case !sync.GetListed() || slices.Equal(sync.GetRevisions(), app.State.GetRevisions()) || c.Now().Sub(rule.SyncEnded(sync)) < world.Retention:
		t.Sync = newFailure(c, app, sync, t.Sync)
	}
	if f := t.Sync; f != nil && f.moot(app) {
		t.Sync = nil
	}
}

// moot reports whether nothing is left to sync, as after a revert. A PostSync hook fails with everything Synced, so
// that takes a new revision too.
func (f *failure) moot(app *world.Application) bool {
	object := app.State.GetObject()
	compared := object.GetResourceVersion() > f.Version || object.GetListed()
	return compared && app.State.GetSyncStatus() == "Synced" && !app.Sync.Running() &&
		(f.Cause == applyRejected || f.Cause == renderError || !slices.Equal(f.Revisions, app.State.GetRevisions()))
}

func (t *trouble) noteComparison(c *rule.Context, app *world.Application, condition *v1.Condition) {
	if condition == nil {
		t.Render = nil
		return
	}
	if down, _ := outage.Of(c.World, app); down.Exists() {
		// An outage hides a render error and does not mend it. One that was too new to report starts again.
		if t.Render != nil && c.Now().Sub(t.Render.Since) < c.DurationFor("render", app) {
			t.Render = nil
		}
		return
	}
	if t.Render == nil {
		t.Render = &broken{Since: rule.When(condition.GetSince(), app.Last), Fact: app.Last}
	}
	t.Render.Message, t.Render.Refused = condition.GetMessage(), condition.GetType() == invalidSpec
}
