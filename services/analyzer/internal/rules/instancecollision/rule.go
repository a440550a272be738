// Package instancecollision finds Applications of two Argo CD instances that each track the other's objects.
package instancecollision

import (
	"cmp"
	_ "embed"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

//go:embed help.md
var help string

// Rule is instance-collision.
var Rule = &rule.Rule{
	Name:     "instance-collision",
	Help:     help,
	Subjects: []state.Kind{state.KindApplication},
	Requires: []*rule.Input{rule.Applications},
	Uses:     []*rule.Input{rule.TrackingMethod},
	Causes:   []string{sameTracking},
	Inhibits: inhibited,
	Check:    check,
}

// sameTracking is the one cause.
const sameTracking = "same-tracking"

const (
	// selfHealTime is how long a self-heal may take to bring back what was pruned: twice its longest back-off.
	selfHealTime = 10 * time.Minute
	// keepOpenFor outlasts the grace period of the last findings that this one inhibits.
	keepOpenFor = 2 * rule.GracePeriod
)

// record is the memory of a collision. It is stored under the first of the colliding Applications.
type record struct {
	Opened time.Time `json:"Opened"`
	// Contested lists the objects that one Application declared and another would prune. Seen is when a status last listed
	// one.
	Contested []*v1.ObjectRef `json:"Contested,omitempty"`
	Seen      time.Time       `json:"Seen,omitzero"`
	Shown     *v1.Evidence    `json:"Shown,omitempty"`
	// Tracker is the last Application that was seen to track another's object.
	Tracker state.Subject `json:"Claimant,omitempty"`
	// Prunes counts the operations that pruned such objects. Counted has the last such operation of each Application.
	Prunes  int                      `json:"Prunes,omitempty"`
	Counted map[state.Subject]string `json:"Counted,omitempty"`
	First   *v1.Evidence             `json:"First,omitempty"`
	Last    *v1.Evidence             `json:"Last,omitempty"`
	// Members and Advice keep the evidence and the fix from changing while a person applies that fix.
	Members map[state.Subject]*member `json:"Members,omitempty"`
	Advice  *advice                   `json:"Advice,omitempty"`
	// Ended is when the Applications stopped colliding. It is zero while they collide.
	Ended time.Time `json:"Ended,omitzero"`
}

// settings is the entries of argocd-cm that decide how an instance tracks.
type settings struct {
	Read           bool   `json:"Read"`
	Method         string `json:"Method"`
	LabelKey       string `json:"LabelKey"`
	InstallationID string `json:"InstallationID"`
}

func settingsOf(instance *state.Instance) settings {
	if instance == nil {
		return settings{}
	}
	return settings{
		instance.GetConfigured(), instance.GetTrackingMethod(), instance.GetLabelKey(), instance.GetInstallationId(),
	}
}

// member is one of the Applications, as it was when it began to collide.
type member struct {
	Created *v1.Evidence `json:"Created"`
	// Settings is its instance's entries in argocd-cm, and Tracking their effect in that Argo CD version.
	Settings settings       `json:"Settings"`
	Tracking state.Tracking `json:"Tracking"`
	// Prunes is true once it was seen to prune automatically.
	Prunes bool `json:"Prunes,omitempty"`
}

func check(c *rule.Context) {
	app := c.Application()
	if app == nil {
		return
	}
	sameName := sameNameApplications(c, app)
	if len(sameName) < 2 || sameName[0] != app {
		if r := rule.Recall[record](c, c.Subject); r != nil && len(sameName) > 1 {
			*rule.Remember[record](c, sameName[0].Subject) = *r
		}
		rule.Forget(c)
		if len(sameName) > 0 && sameName[0] != app {
			c.Enqueue(sameName[0].Subject)
		}
		c.End(rule.Fixed("Only one Application of that name is left on the cluster."))
		return
	}
	found := findCollision(c, sameName)
	r := rule.Recall[record](c, c.Subject)
	if len(found.apps) == 0 {
		if r != nil {
			c.End(r.ending(c.State, sameName))
		}
		if r == nil || !r.awaitsOldMarkers(c, sameName) {
			rule.Forget(c)
		}
		return
	}
	r.Ended = time.Time{}
	r.recordMembers(c, found)
	c.Report(found.report(c, r))
}

// recordMembers records new members of a collision. Until the first list is complete, members and advice are
// provisional.
func (r *record) recordMembers(c *rule.Context, found collision) {
	st := c.State
	if r.Members == nil || r.Advice.Provisional {
		r.Members, r.Advice = map[state.Subject]*member{}, nil
	}
	provisional := false
	for _, app := range found.apps {
		if r.Members[app.Subject] == nil {
			r.Members[app.Subject] = found.member(st, app)
		}
		m := r.Members[app.Subject]
		m.Prunes = m.Prunes || app.Observed.GetPolicy().GetPrune() || st.RollingSyncPrunes(app)
		cluster := st.Clusters[app.Subject.Cluster()]
		provisional = provisional || cluster != nil && cluster.Starting
	}
	if r.Advice == nil || !slices.Contains(found.apps, st.Applications[r.Advice.Culprit]) {
		r.Advice = found.advise(st)
		r.Advice.Provisional = provisional
	}
}

// ending says why Applications of the same name have stopped colliding.
func (r *record) ending(st *state.State, sameName []*state.Application) rule.Ending {
	if r.anyChanged(st, sameName...) {
		return rule.Fixed("An instance has changed how it marks its objects, and neither claims the other's.")
	}
	staying := 0
	for _, app := range sameName {
		if r.Members[app.Subject] != nil {
			staying++
		}
	}
	if staying < min(len(r.Members), 2) {
		return rule.Fixed("Only one of those Applications is left on the cluster.")
	}
	return rule.Quiet("Neither lists the other's objects any more, though no setting was seen to change.")
}

// awaitsOldMarkers reports whether the record must outlast a change of settings. Objects keep their old marker until
// they are synced, and a status may list them only later. Without the record, that would look like a new collision, for
// which the other instance has to change.
func (r *record) awaitsOldMarkers(c *rule.Context, sameName []*state.Application) bool {
	if r.Ended.IsZero() {
		r.Ended = c.State.Latest
	}
	return r.anyChanged(c.State, sameName...) && !c.Reached(r.Ended.Add(selfHealTime))
}

// anyChanged reports whether the instance of any member among the Applications tracks differently than before.
func (r *record) anyChanged(st *state.State, apps ...*state.Application) bool {
	return slices.ContainsFunc(apps, func(app *state.Application) bool {
		m := r.Members[app.Subject]
		return m != nil && m.changed(st, app)
	})
}

// changed reports whether the Application's instance is seen to track differently than before. Settings or a version
// that can no longer be read do not count as a change.
func (m *member) changed(st *state.State, app *state.Application) bool {
	instance := st.InstanceOf(app)
	now, tracking := settingsOf(instance), instance.Tracking()
	return m.Settings.Read && now.Read && m.Settings != now || m.Tracking.Known && tracking.Known && m.Tracking != tracking
}

// sameNameApplications lists the Applications, app included, that deploy to app's cluster with the same tracking
// marker. It returns nil if there is no other.
func sameNameApplications(c *rule.Context, app *state.Application) []*state.Application {
	named := c.State.ApplicationsNamed(app.Name())
	sameMarker := func(other *state.Application) bool {
		return other.Cluster == app.Cluster && c.State.AppInstanceName(other) == c.State.AppInstanceName(app) &&
			present(c, other)
	}
	if !slices.ContainsFunc(named, func(other *state.Application) bool { return other != app && sameMarker(other) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(named), func(other *state.Application) bool { return !sameMarker(other) })
}

// present reports whether an Application exists. A deleted one that an app-of-apps is about to recreate counts, or the
// finding would flap.
func present(c *rule.Context, app *state.Application) bool {
	if !app.Gone() {
		return true
	}
	parents := c.State.Declarers(app.Observed.GetObject().GetRef())
	if len(parents) == 0 || c.Reached(app.Last.Time.Add(selfHealTime)) {
		return false
	}
	c.Watch(parents[0].Subject)
	return true
}

// collision is the Applications of one name that track each other's objects.
type collision struct {
	apps []*state.Application
	// culprit is the Application whose instance should change, and rival one whose objects it tracks.
	culprit, rival *state.Application
	// bySettings is false when only the Applications' status shows the collision.
	bySettings bool
}

func findCollision(c *rule.Context, sameName []*state.Application) collision {
	var found collision
	for _, app := range sameName {
		for _, rival := range sameName {
			if app == rival || sameInstance(c.State, app, rival) {
				continue
			}
			bySettings := readsMarkersOf(c.State.InstanceOf(app), c.State.InstanceOf(rival))
			seen := recordContest(c, app, rival)
			if seen || bySettings && seesObjectsOf(c, app, rival) {
				found.add(app, rival, bySettings)
				remember(c).recordPrunes(app, rival)
			}
		}
	}
	slices.SortFunc(found.apps, func(a, b *state.Application) int { return cmp.Compare(a.Subject, b.Subject) })
	return found
}

// add records that app tracks rival's objects. The newest such Application is the culprit: its instance has fewer
// objects to mark again, or at least newer ones.
func (f *collision) add(app, rival *state.Application, bySettings bool) {
	for _, member := range []*state.Application{app, rival} {
		if !slices.Contains(f.apps, member) {
			f.apps = append(f.apps, member)
		}
	}
	if f.culprit == nil || bySettings && !f.bySettings ||
		bySettings == f.bySettings && !rule.CreatedAt(app).Before(rule.CreatedAt(f.culprit)) {
		f.culprit, f.rival, f.bySettings = app, rival, bySettings
	}
}

func sameInstance(st *state.State, a, b *state.Application) bool {
	return a.Subject.Cluster() == b.Subject.Cluster() && st.InstanceNamespace(a) == st.InstanceNamespace(b)
}

func remember(c *rule.Context) *record {
	r := rule.Remember[record](c, c.Subject)
	if r.Opened.IsZero() {
		r.Opened = c.State.Latest
	}
	return r
}
