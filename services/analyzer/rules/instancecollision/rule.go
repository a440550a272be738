// Package instancecollision finds Applications of two Argo CD instances that take each other's objects for their own.
package instancecollision

import (
	_ "embed"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

//go:embed help.md
var help string

// Rule is instance-collision.
var Rule = rule.Rule{Name: "instance-collision", Help: help, Subjects: []world.Kind{world.KindApplication}, Check: check}

const (
	// comeback is how long a self-heal may take to bring back what was pruned: twice its longest back-off.
	comeback = 10 * time.Minute
	// linger outlasts the settling of the last symptoms.
	linger       = 2 * rule.Settle
	maxContested = 50
)

// record is what the first of the colliding Applications remembers for them all.
type record struct {
	Opened time.Time
	// Contested lists the objects that one declared and another would prune. Seen is when one last showed.
	Contested []*v1.ObjectRef `json:",omitempty"`
	Seen      time.Time       `json:",omitzero"`
	Shown     *v1.Evidence    `json:",omitempty"`
	// Claimant is the last Application seen to claim another's object.
	Claimant world.Subject `json:",omitempty"`
	// Prunes counts the operations that pruned such objects. Counted has the last one of each Application.
	Prunes      int                      `json:",omitempty"`
	Counted     map[world.Subject]string `json:",omitempty"`
	First, Last *v1.Evidence             `json:",omitempty"`
}

func check(c *rule.Context) {
	app := c.Application()
	if app == nil {
		return
	}
	namesakes := neighbours(c, app)
	if len(namesakes) < 2 || namesakes[0] != app {
		if c.Forget(); len(namesakes) > 0 && namesakes[0] != app {
			c.Recheck(namesakes[0].Subject)
		}
		c.End(rule.Fixed, "Only one Application of that name is left on the cluster.")
		return
	}
	found := survey(c, namesakes)
	if len(found.apps) == 0 {
		c.Forget()
		c.End(rule.Fixed, "The instances now mark their objects differently, and neither claims the other's.")
		return
	}
	c.Claim(found.claim(c, rule.Recall[record](c, c.Subject)))
}

// neighbours lists the Applications that deploy to the same cluster as one, under the same marker. It is nil if that
// one is alone.
func neighbours(c *rule.Context, app *world.Application) []*world.Application {
	named := c.World.Named(app.Name())
	beside := func(other *world.Application) bool {
		return other.Cluster == app.Cluster && c.World.Marker(other) == c.World.Marker(app) && present(c, other)
	}
	if !slices.ContainsFunc(named, func(other *world.Application) bool { return other != app && beside(other) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(named), func(other *world.Application) bool { return !beside(other) })
}

// present counts a deleted Application that an app-of-apps is about to bring back, or the finding would flap.
func present(c *rule.Context, app *world.Application) bool {
	if !app.Gone() {
		return true
	}
	parents := c.World.Declarers(app.State.GetObject().GetRef())
	if len(parents) == 0 || c.Reached(app.Last.Time.Add(comeback)) {
		return false
	}
	c.Follow(parents[0].Subject)
	return true
}

// collision is the namesakes that claim each other's objects.
type collision struct {
	apps []*world.Application
	// culprit is the Application whose instance should change, and rival one whose objects it claims.
	culprit, rival *world.Application
	// bySettings is false when only the Applications' status shows the collision.
	bySettings bool
}

func survey(c *rule.Context, namesakes []*world.Application) collision {
	var found collision
	for _, app := range namesakes {
		for _, rival := range namesakes {
			if app == rival || sameInstance(c.World, app, rival) {
				continue
			}
			bySettings := claims(c.World.InstanceOf(app), c.World.InstanceOf(rival))
			if seen := contest(c, app, rival); bySettings || seen {
				found.add(app, rival, bySettings)
				remember(c).notePrunes(app, rival)
			}
		}
	}
	slices.SortFunc(found.apps, func(a, b *world.Application) int { return slices.Index(namesakes, a) - slices.Index(namesakes, b) })
	return found
}

// add picks the newest claimant as the culprit: its instance has fewer objects to mark anew, or at least newer ones.
func (f *collision) add(app, rival *world.Application, bySettings bool) {
	for _, member := range []*world.Application{app, rival} {
		if !slices.Contains(f.apps, member) {
			f.apps = append(f.apps, member)
		}
	}
	if f.culprit == nil || bySettings && !f.bySettings || bySettings == f.bySettings && !rule.Created(app).Before(rule.Created(f.culprit)) {
		f.culprit, f.rival, f.bySettings = app, rival, bySettings
	}
}

func sameInstance(w *world.World, a, b *world.Application) bool {
	return a.Subject.Cluster() == b.Subject.Cluster() && w.InstanceNamespace(a) == w.InstanceNamespace(b)
}

func remember(c *rule.Context) *record {
	r := rule.Remember[record](c, c.Subject)
	if r.Opened.IsZero() {
		r.Opened = c.World.Latest
	}
	return r
}
