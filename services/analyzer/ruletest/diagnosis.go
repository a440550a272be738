package ruletest

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
)

// This file has the steps for stories about Applications and ApplicationSets themselves.

// Revision is the commit that every operation syncs to, unless a story changes it.
const Revision = "4f2a91c0b7d3e5f6a8c9d0e1f2a3b4c5d6e7f8a9"

// After moves the clock on by a span, such as "5s".
func (s *Story) After(span string) *Story {
	d, err := time.ParseDuration(span)
	if err != nil {
		s.t.Fatal(err)
	}
	s.now = s.now.Add(d)
	return s
}

// Until lets the clock run to a time with nothing happening, as the bookmark at the end of a recording does.
func (s *Story) Until(offset string) { s.At(offset).Emit(Hub, event.ObjectObserved, &v1.Object{}) }

// Look tells what happens in between as one list, as a scan or a watcher's first start sees it.
func (s *Story) Look(list func()) {
	s.Emit(Hub, event.SnapshotStarted, &v1.Snapshot{})
	list()
	s.Beat()
}

// InInstance puts the Application in another instance's namespace.
func InInstance(namespace string) AppOption {
	return func(app *v1.Application) { app.Object.Ref.Namespace, app.ControllerNamespace = namespace, namespace }
}

// AtRevision has the Application compared with the Revision, in one repository for all.
func AtRevision(app *v1.Application) {
	app.Revisions, app.Sources = []string{Revision}, []*v1.Source{{RepoUrl: "https://git.example.com/mono.git"}}
}

// Settles has the status list nothing amiss.
func (a *App) Settles() {
	a.State.SyncStatus, a.State.Unsettled, a.State.Conditions = "Synced", nil, nil
	a.Show()
}

// FailsToCompare gives the Application a ComparisonError.
func (a *App) FailsToCompare(message string) {
	a.State.SyncStatus, a.State.Unsettled = "Unknown", nil
	a.State.Conditions = []*v1.Condition{{Type: "ComparisonError", Message: message, Since: a.s.Stamp(Hub)}}
	a.Show()
}

// Goes ends the Application's deletion, which it begins if need be.
func (a *App) Goes() {
	a.Delete()
	a.State.Object.Gone = true
	a.Show()
}

// AsObject is the Application as its parent's object.
func (a *App) AsObject() *Object { return &Object{State: a.State.GetObject(), unseen: true, s: a.s} }

// Heals has an object drift, and a self-heal apply it with an outcome such as "configured". It is left OutOfSync.
func (a *App) Heals(object *Object, outcome string) {
	a.Drifts(object)
	a.s.Sync(a, SelfHeal).Reports(object, "Synced", "object/"+object.Ref().GetName()+" "+outcome).Succeeds()
}

// Differs states Argo CD's diff of an object.
func (a *App) Differs(object *Object, fields ...*v1.FieldDiff) {
	a.s.Emit(Hub, event.DiffObserved, &v1.Diff{Application: a.State.GetObject().GetRef(), Object: object.Ref(), Fields: fields})
}

// Set is an ApplicationSet in a story. Change its State, then call Show.
type Set struct {
	State *v1.ApplicationSet
	s     *Story
	made  int
}

// Set adds an ApplicationSet in argocd, which no controller has seen yet.
func (s *Story) Set(name string, generators ...string) *Set {
	set := &Set{s: s, State: &v1.ApplicationSet{
		Object:     s.metadata(&v1.ObjectRef{Cluster: Hub, Group: "argoproj.io", Kind: "ApplicationSet", Namespace: "argocd", Name: name}),
		Generation: 1, Generators: generators,
	}}
	set.Show()
	return set
}

// Show states the ApplicationSet as it is now.
func (p *Set) Show() {
	p.State.Object.ResourceVersion = p.s.Version()
	p.s.Emit(Hub, event.ApplicationSetObserved, p.State)
}

// Edit changes its spec, which leaves its conditions as they are.
func (p *Set) Edit() {
	p.State.Generation++
	p.Show()
}

// Owns makes an Application the set's.
func (p *Set) Owns(app *v1.Application) { app.Object.Owner = p.State.GetObject().GetRef() }

// Makes adds Applications, numbered on from the last.
func (p *Set) Makes(count int) []*App {
	apps := make([]*App, count)
	for i := range apps {
		p.made++
		apps[i] = p.s.App(fmt.Sprintf("%s-%02d", p.State.GetObject().GetRef().GetName(), p.made), p.Owns, AtRevision)
	}
	return apps
}

// Succeeds ends a pass well.
func (p *Set) Succeeds() {
	p.State.Conditions = []*v1.Condition{{Type: "ResourcesUpToDate", Status: "True", Since: p.s.Stamp(Hub)}}
	p.Show()
}

// Fails ends a pass with a generator's error.
func (p *Set) Fails(message string) {
	p.State.Conditions = []*v1.Condition{{
		Type: "ErrorOccurred", Status: "True", Reason: "ApplicationGenerationFromParamsError", Message: message, Since: p.s.Stamp(Hub),
	}}
	p.Show()
}

// Tale is one case of a table of stories.
type Tale struct {
	Name  string
	Story func(s *Story)
	// Want is what Expect takes, and Says has phrases of the last finding to open.
	Want []string
	Says []string
}

// TellTales runs each tale as a test of its own.
func TellTales(t *testing.T, rules []rule.Rule, tales []Tale) {
	t.Parallel()
	for _, tale := range tales {
		t.Run(tale.Name, func(t *testing.T) {
			t.Parallel()
			s := New(t, rules)
			tale.Story(s)
			findings := s.Expect(tale.Want...)
			for _, phrase := range tale.Says {
				assert.Contains(t, Text(findings[len(findings)-1]), phrase)
			}
		})
	}
}
