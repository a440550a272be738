// Package prunerisk finds objects that the next prune would take though Git never declared them.
package prunerisk

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/internal/inherited"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

//go:embed help.md
var help string

// Rule is prune-risk.
var Rule = rule.Rule{
	Name:      "prune-risk",
	Help:      help,
	Subjects:  []world.Kind{world.KindApplication},
	Durations: map[string]time.Duration{"linger": time.Hour},
	Check:     check,
}

// exposed is an object that the next prune would take.
type exposed struct {
	*world.Extra
	object *world.Object
}

func check(c *rule.Context) {
	app := c.Application()
	if app.Deletion != nil {
		c.EndNow(rule.Quietened, "The Application was deleted.")
		return
	}
	if len(app.Extras) == 0 {
		return
	}
	instance := c.World.InstanceOf(app)
	if instance.AtLeast("3.4.0") && world.HasOption(app.State.GetPolicy().GetOptions(), "Prune=false") {
		c.EndNow(rule.Fixed, "The Application has the sync option Prune=false.")
		return
	}
	c.End(rule.Quietened, "The objects are gone, and no others have come.")
	if tracking := instance.Tracking(); tracking.Known && !tracking.ByLabel {
		c.EndNow(rule.Fixed, "Argo CD now tracks by annotation, where a copied label means nothing.")
	}

	var kinds [][]exposed
	for _, extra := range app.CurrentExtras() {
		c.Follow(world.PlaceOf(extra.Ref))
		object := c.World.Object(extra.Ref)
		switch {
		case extra.Origin.Resolve(object, app) != world.OriginRuntime || object != nil && object.Deletion != nil:
		case object == nil && c.World.Places[world.PlaceOf(extra.Ref)].Pruned(extra): // It is past being at risk.
		case object != nil && world.HasOption(object.GetSyncOptions(), "Prune=false") || object == nil && extra.Spared:
			c.EndNow(rule.Fixed, rule.Object(extra.Ref)+" has Prune=false.")
		case object != nil || extra.Counted:
			i := slices.IndexFunc(kinds, func(kind []exposed) bool {
				return kind[0].Ref.GetKind() == extra.Ref.GetKind() && kind[0].Ref.GetGroup() == extra.Ref.GetGroup()
			})
			if i < 0 {
				i, kinds = len(kinds), append(kinds, nil)
			}
			kinds[i] = append(kinds[i], exposed{extra, object})
		}
	}
	for _, kind := range kinds {
		claim(c, app, kind)
	}
}

func claim(c *rule.Context, app *world.Application, objects []exposed) {
	first := slices.MinFunc(objects, func(a, b exposed) int { return a.Appeared.Time.Compare(b.Appeared.Time) })
	ref, name := c.World.Ref(app), rule.Object(first.Ref)
	marked := inherited.Case{World: c.World, App: ref, Ref: first.Ref, Object: first.object, Appeared: first.Appeared}
	scope := inherited.Scope(ref, first.Ref)
	severity, trigger := trigger(app, first.object)

	confidence, protection := rule.Proven, "It does not have Prune=false"
	if first.object == nil {
		confidence, protection = rule.Likely, "The object was not read, so whether it has Prune=false is not known"
	}
	affected := make([]*v1.ObjectRef, len(objects))
	for i, e := range objects {
		if affected[i] = e.Ref; e.object != nil {
			affected[i] = e.object.GetRef()
		}
	}
	c.Claim(rule.Claim{
		Key: string(scope), Count: len(objects), Since: first.Appeared.Time, Settles: true,
		Linger: c.Duration("linger", ref), // Runs come and go, and each would open the finding anew.
		Cause:  inherited.Cause, Severity: severity, Confidence: confidence,
		Applications: []*v1.ApplicationRef{ref}, Affected: affected, Scopes: []world.Subject{scope},
		Summary: fmt.Sprintf("%s will delete %s, which Git never declared", trigger, name),
		Plural:  fmt.Sprintf("%s will delete {count} objects that Git never declared, such as %s", trigger, name),
		Evidence: []*v1.Evidence{
			marked.Marked(),
			rule.Saw(first.Appeared, "Application %s lists %s as requiring pruning. %s", rule.Path(ref), name, protection),
		},
		Fix: marked.Fix(),
	})
}

// trigger says what it takes for the prune to happen. One that needs a person is only worth knowing of.
func trigger(app *world.Application, object *world.Object) (v1.Severity, string) {
	policy, name := app.State.GetPolicy(), rule.AppPath(app)
	switch {
	case world.HasOption(policy.GetOptions(), "Prune=confirm") || object != nil && world.HasOption(object.GetSyncOptions(), "Prune=confirm"):
		return rule.Info, "The next confirmed prune of " + name
	case !policy.GetAutomated() || !policy.GetPrune():
		return rule.Info, "The next manual sync of " + name + " with prune"
	case policy.GetSelfHeal():
		return rule.Warning, "The next self-heal of " + name
	default:
		return rule.Warning, "The next commit to " + name
	}
}
