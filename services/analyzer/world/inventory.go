package world

import (
	"hash/maphash"
	"iter"
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// Declares reports whether Git declares a resource for the Application.
func (a *Application) Declares(r Resource) bool {
	return slices.ContainsFunc(a.Inventory.GetGroups(), func(g *v1.ResourceGroup) bool {
		return g.GetKind() == r.GetKind() && g.GetGroup() == r.GetGroup() &&
			(g.GetNamespace() == r.GetNamespace() || g.GetNamespace() == "") && slices.Contains(g.GetNames(), r.GetName())
	})
}

// Declarers lists the existing Applications that declare an object.
func (w *World) Declarers(ref *v1.ObjectRef) []*Application {
	key := w.declared.key(declaration{ref.GetCluster(), ref.GetGroup(), ref.GetKind(), ref.GetNamespace(), ref.GetName()})
	if app := w.declared.once[key]; app != nil {
		return []*Application{app}
	}
	return w.declared.shared[key]
}

// Shared lists the objects that the Application declares and another does too.
func (w *World) Shared(app *Application) []*v1.ObjectRef {
	if w.declared.sharing[app] == 0 {
		return nil
	}
	var refs []*v1.ObjectRef
	for d := range app.declarations() {
		if len(w.declared.shared[w.declared.key(d)]) > 0 {
			refs = append(refs, &v1.ObjectRef{Cluster: d.cluster, Group: d.group, Kind: d.kind, Namespace: d.namespace, Name: d.name})
		}
	}
	return refs
}

func (w *World) applyInventory(cluster string, inventory *v1.Inventory) {
	ref := inventory.GetApplication()
	app := w.Applications[KindApplication.Subject(cluster, ref.GetNamespace(), ref.GetName())]
	if app == nil || app.Inventory != nil && (app.Deletion != nil || inventory.GetResourceVersion() <= app.Inventory.GetResourceVersion()) ||
		ref.GetUid() != "" && ref.GetUid() != app.State.GetObject().GetRef().GetUid() {
		return
	}
	w.touch(w.declared.remove(app)...)
	inventory.Application, app.Inventory = nil, inventory
	w.touch(w.declared.add(app)...)
	w.touch(app.Subject)
}

type declaration struct{ cluster, group, kind, namespace, name string }

func (a *Application) declarations() iter.Seq[declaration] {
	return func(yield func(declaration) bool) {
		if a.Gone() {
			return
		}
		for _, g := range a.Inventory.GetGroups() {
			for _, name := range g.GetNames() {
				if !yield(declaration{a.Cluster, g.GetGroup(), g.GetKind(), g.GetNamespace(), name}) {
					return
				}
			}
		}
	}
}

// declarations finds who declares an object. It is by far the largest index, so its keys are 64-bit hashes, and only
// the rare object with several declarers has a list.
type declarations struct {
	seed   maphash.Seed
	once   map[uint64]*Application
	shared map[uint64][]*Application
	// sharing counts each Application's entries in shared.
	sharing map[*Application]int
}

func newDeclarations() declarations {
	return declarations{maphash.MakeSeed(), map[uint64]*Application{}, map[uint64][]*Application{}, map[*Application]int{}}
}

func (d declarations) key(of declaration) uint64 { return maphash.Comparable(d.seed, of) }

// add enters an Application's inventory, and returns those that it shares an object with.
func (d declarations) add(app *Application) (sharers []Subject) {
	for declared := range app.declarations() {
		key := d.key(declared)
		apps := d.shared[key]
		if first := d.once[key]; first != nil && first != app {
			apps = []*Application{first}
			d.sharing[first]++
			delete(d.once, key)
		}
		if len(apps) == 0 {
			d.once[key] = app
		} else if !slices.Contains(apps, app) {
			sharers = appendSubjects(sharers, apps)
			d.shared[key] = with(apps, app)
			d.sharing[app]++
		}
	}
	return sharers
}

// remove undoes add.
func (d declarations) remove(app *Application) (sharers []Subject) {
	for declared := range app.declarations() {
		key := d.key(declared)
		if d.once[key] == app {
			delete(d.once, key)
			continue
		}
		without(d.shared, key, app)
		rest := d.shared[key]
		sharers = appendSubjects(sharers, rest)
		if len(rest) == 1 {
			d.once[key] = rest[0]
			d.sharing[rest[0]]--
			delete(d.shared, key)
		}
	}
	delete(d.sharing, app)
	return sharers
}

func appendSubjects(subjects []Subject, apps []*Application) []Subject {
	for _, app := range apps {
		subjects = append(subjects, app.Subject)
	}
	return subjects
}
