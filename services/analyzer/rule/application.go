package rule

import (
	"strconv"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

// This file is what the rules about Applications share.

// The ways in which a rule can End a claim, by shorter names.
const (
	Fixed     = v1.Resolution_RESOLUTION_FIXED
	Quietened = v1.Resolution_RESOLUTION_QUIET
	Retracted = v1.Resolution_RESOLUTION_RETRACTED
)

// CountFor is Count for one Application. It allocates nothing while no rule is configured.
func (c *Context) CountFor(name string, app *world.Application) int {
	return c.Count(name, c.selectable(app)...)
}

// DurationFor is Duration for one Application. It allocates nothing while no rule is configured.
func (c *Context) DurationFor(name string, app *world.Application) time.Duration {
	return c.Duration(name, c.selectable(app)...)
}

// EnabledFor reports whether the rule is on for an Application. The fold asks that of each claim, so only a rule that
// makes one claim for many needs it.
func (c *Context) EnabledFor(app *world.Application) bool {
	return c.Rule.Settings(c.World.Settings, c.selectable(app)).Enabled()
}

func (c *Context) selectable(app *world.Application) []*v1.ApplicationRef {
	if len(c.World.Settings.Rules) == 0 {
		return nil
	}
	return []*v1.ApplicationRef{{
		Namespace: app.Namespace(), Name: app.Name(), Project: app.State.GetProject(), Labels: app.State.GetObject().GetLabels(),
	}}
}

// Reached reports whether a time has come. If not, it has the subject checked again then.
func (c *Context) Reached(at time.Time) bool {
	c.WakeAt(at)
	return !at.After(c.Now())
}

// NewSync returns the Application's operation if that is the last thing heard of the Application, and else nil. It
// lets a rule look at each operation without remembering which it has seen, though it may return one several times.
func NewSync(app *world.Application) *world.Sync {
	if app.Sync == nil || app.Sync.GetResourceVersion() < app.State.GetObject().GetResourceVersion() {
		return nil
	}
	return app.Sync
}

// SyncEnded is when an operation finished or, while it runs, when it last reported.
func SyncEnded(sync *world.Sync) time.Time { return When(sync.GetFinishedAt(), sync.Last) }

// Created is when an Application was created.
func Created(app *world.Application) time.Time {
	return When(app.State.GetObject().GetCreatedAt(), app.First)
}

// AppPath returns an Application's "namespace/name".
func AppPath(app *world.Application) string { return Path(app.State.GetObject().GetRef()) }

// Some returns "1 object" or "3 objects".
func Some(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}

// Few is List for a list that may be long: "a, b, c and 9 more".
func Few(items []string) string {
	const shown = 3
	if len(items) <= shown+1 {
		return List(items)
	}
	return List(append(items[:shown:shown], strconv.Itoa(len(items)-shown)+" more"))
}

// Objects returns "Job tests/smoke and ConfigMap tests/settings", as Few does.
func Objects(refs []*v1.ObjectRef) string {
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = Object(ref)
	}
	return Few(names)
}
