package ruletest

import (
	"fmt"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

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
