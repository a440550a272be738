package ruletest

import (
	"slices"
	"strconv"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// App is an Application in a story. Change its State, then call Show.
type App struct {
	State *v1.Application
	s     *Story
}

// AppOption changes an Application before it first appears.
type AppOption func(*v1.Application)

// SelfHealing turns on automatic sync with prune and self-heal.
func SelfHealing(app *v1.Application) {
	app.Policy = &v1.SyncPolicy{Automated: true, Prune: true, SelfHeal: true}
}

// AutoPruning turns on automatic sync with prune.
func AutoPruning(app *v1.Application) { app.Policy = &v1.SyncPolicy{Automated: true, Prune: true} }

// DeployingTo gives the Application a destination by name.
func DeployingTo(cluster string) AppOption {
	return func(app *v1.Application) { app.Destination.Server, app.Destination.Name = "", cluster }
}

// App adds a Synced Application in argocd that deploys to the Hub's namespace tests, and declares a ConfigMap.
func (s *Story) App(name string, options ...AppOption) *App {
	app := &App{s: s, State: &v1.Application{
		Object:  s.metadata(&v1.ObjectRef{Cluster: Hub, Group: "argoproj.io", Kind: "Application", Namespace: "argocd", Name: name}),
		Project: "default", ControllerNamespace: "argocd", SyncStatus: "Synced", Health: "Healthy",
		Destination: &v1.Destination{Server: "https://kubernetes.default.svc", Namespace: Namespace},
		Sources:     []*v1.Source{{RepoUrl: "https://git.example.com/" + name + ".git"}},
	}}
	app.State.Object.Finalizers = []string{"resources-finalizer.argocd.argoproj.io"}
	for _, option := range options {
		option(app.State)
	}
	app.Show()
	app.Declares()
	return app
}

// Show states the Application as it is now.
func (a *App) Show() {
	a.State.Object.ResourceVersion = a.s.Version()
	a.s.Emit(Hub, event.ApplicationObserved, a.State)
}

// Declares replaces what Git declares, beside a ConfigMap of the Application's name.
func (a *App) Declares(objects ...*Object) {
	ref := a.State.GetObject().GetRef()
	groups := []*v1.ResourceGroup{{Kind: "ConfigMap", Namespace: Namespace, Names: []string{ref.GetName()}}}
	if ref.GetNamespace() != "argocd" {
		groups[0].Namespace = ref.GetNamespace() // Namesakes must not share it.
	}
	for _, object := range objects {
		of := object.Ref()
		groups = append(groups, &v1.ResourceGroup{Group: of.GetGroup(), Kind: of.GetKind(), Namespace: of.GetNamespace(), Names: []string{of.GetName()}})
	}
	a.s.Emit(Hub, event.ApplicationInventoried, &v1.Inventory{Application: ref, ResourceVersion: a.s.Version(), Groups: groups})
}

// Lists has the status list objects as requiring pruning, and no others. IgnoreExtraneous keeps it Synced.
func (a *App) Lists(objects ...*Object) {
	a.State.Unsettled, a.State.SyncStatus = nil, "Synced"
	for _, object := range objects {
		ref := object.Ref()
		a.State.Unsettled = append(a.State.Unsettled, &v1.ResourceStatus{
			Group: ref.GetGroup(), Kind: ref.GetKind(), Namespace: ref.GetNamespace(), Name: ref.GetName(),
			Status: "OutOfSync", RequiresPruning: true, Health: object.Health,
		})
		if !slices.Contains(object.State.GetCompareOptions(), "IgnoreExtraneous") {
			a.State.SyncStatus = "OutOfSync"
		}
	}
	a.Show()
}

// Drops is a commit that removes an object, the only one that Declares had added.
func (a *App) Drops(object *Object) {
	a.Lists(object)
	a.Declares()
}

// Drifts has the status list a declared object as OutOfSync.
func (a *App) Drifts(object *Object) {
	ref := object.Ref()
	a.State.SyncStatus = "OutOfSync"
	a.State.Unsettled = []*v1.ResourceStatus{{Group: ref.GetGroup(), Kind: ref.GetKind(), Namespace: ref.GetNamespace(), Name: ref.GetName(), Status: "OutOfSync"}}
	a.Show()
}

// Delete begins the Application's deletion.
func (a *App) Delete() {
	a.State.Object.DeletingSince = a.s.Stamp(Hub)
	a.Show()
}

// Sync is an operation in a story. Change its State, then call Show or Succeeds.
type Sync struct {
	State *v1.Sync
	s     *Story
}

// The initiators, by shorter names.
const (
	Automatic = v1.Initiator_INITIATOR_AUTOMATIC
	SelfHeal  = v1.Initiator_INITIATOR_SELF_HEAL
	Manual    = v1.Initiator_INITIATOR_MANUAL
)

// Sync begins an operation.
func (s *Story) Sync(app *App, initiator v1.Initiator) *Sync {
	ref := app.State.GetObject().GetRef()
	sync := &Sync{s: s, State: &v1.Sync{
		Id:          "sync-" + strconv.FormatUint(s.Version(), 10),
		Application: &v1.ApplicationRef{Cluster: Hub, Namespace: ref.GetNamespace(), Name: ref.GetName(), Uid: ref.GetUid()},
		Phase:       "Running", StartedAt: s.Stamp(Hub), Initiator: initiator, Prune: true,
		Revisions: []string{"4f2a91c0b7d3e5f6a8c9d0e1f2a3b4c5d6e7f8a9"},
	}}
	sync.emit(event.SyncStarted)
	return sync
}

// Reports adds an entry to the operation's results, and does nothing to the object.
func (o *Sync) Reports(object *Object, status, message string) *Sync {
	ref := object.Ref()
	o.State.Results = append(o.State.Results, &v1.ResourceResult{
		Group: ref.GetGroup(), Kind: ref.GetKind(), Namespace: ref.GetNamespace(), Name: ref.GetName(),
		Status: status, Message: message, HookType: object.State.GetHook(), DryRun: message == "pruned (dry run)",
	})
	return o
}

// Prunes deletes an object in the foreground, unless it is terminating already, and reports it as pruned.
func (o *Sync) Prunes(object *Object) *Sync {
	if object.State.GetDeletingSince() == nil {
		object.DeleteInForeground()
	}
	return o.Reports(object, "Pruned", "pruned")
}

// Show states the operation as it is now.
func (o *Sync) Show() { o.emit(event.SyncObserved) }

// Succeeds ends the operation.
func (o *Sync) Succeeds() { o.End("Succeeded") }

// End ends the operation in a phase.
func (o *Sync) End(phase string) {
	o.State.Phase, o.State.FinishedAt = phase, o.s.Stamp(Hub)
	o.emit(event.SyncFinished)
}

func (o *Sync) emit(kind event.Type) {
	o.State.ResourceVersion = o.s.Version()
	o.s.Emit(Hub, kind, o.State)
}
