package state

import (
	"hash/maphash"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// Declarers lists the existing Applications that declare an object.
func (s *State) Declarers(ref *v1.ObjectRef) []*Application {
	key := s.declared.key(declaration{ref.GetCluster(), ref.GetGroup(), ref.GetKind(), ref.GetNamespace(), ref.GetName()})
	if app := s.declared.soleDeclarer(key); app != nil {
		return []*Application{app}
	}
	return s.declared.shared[key]
}

// SharedResources lists the objects that the Application declares and another does too.
func (s *State) SharedResources(app *Application) []*v1.ObjectRef {
	if s.declared.sharedCount[app] == 0 {
		return nil
	}
	var refs []*v1.ObjectRef
	for declared := range app.declarations {
		if len(s.declared.shared[s.declared.key(declared)]) > 0 {
			refs = append(refs, declared.ref())
		}
	}
	return refs
}

// declaration is an object that Git declares, in the cluster that it is deployed to.
type declaration struct{ cluster, group, kind, namespace, name string }

func (d declaration) ref() *v1.ObjectRef {
	return &v1.ObjectRef{Cluster: d.cluster, Group: d.group, Kind: d.kind, Namespace: d.namespace, Name: d.name}
}

// declarations yields the objects of the Application's inventory, and none once the Application is gone.
func (a *Application) declarations(yield func(declaration) bool) {
	a.declarationsOf(func(string, string) bool { return true }, yield)
}

// declarationsOf is declarations for some kinds only.
func (a *Application) declarationsOf(wanted func(group, kind string) bool, yield func(declaration) bool) {
	if a.Gone() {
		return
	}
	for line := range a.Inventory.lines {
		if !wanted(line.group, line.kind) {
			continue
		}
		for name := range strings.SplitSeq(line.names, "\t") {
			if !yield(declaration{a.Cluster, line.group, line.kind, line.namespace, name}) {
				return
			}
		}
	}
}

// declarationIndex finds the Applications that declare an object. It is by far the largest index, so its keys are
// 64-bit hashes, and only the rare object that several declare has a list. The rest of it has no pointers, since
// following one for each object would be much of the garbage collector's work.
type declarationIndex struct {
	seed maphash.Seed
	// sole holds the objects that one Application declares, with its number. shared holds those that several do.
	sole   map[declarationKey]uint32
	shared map[declarationKey][]*Application
	// sharedCount counts each Application's entries in shared.
	sharedCount map[*Application]int

	// numbers holds the place in apps of each Application that is in the index. free lists the empty places.
	numbers map[*Application]uint32
	apps    []*Application
	free    []uint32
}

// declarationKey is a hash in two halves, so that an entry of sole needs no padding.
type declarationKey [2]uint32

func newDeclarationIndex() declarationIndex {
	return declarationIndex{
		seed:        maphash.MakeSeed(),
		sole:        map[declarationKey]uint32{},
		shared:      map[declarationKey][]*Application{},
		sharedCount: map[*Application]int{},
		numbers:     map[*Application]uint32{},
	}
}

func (d *declarationIndex) key(of declaration) declarationKey {
	hash := maphash.Comparable(d.seed, of)
	return declarationKey{uint32(hash), uint32(hash >> 32)}
}

// soleDeclarer returns the one Application that declares an object. It is nil if none or several do.
func (d *declarationIndex) soleDeclarer(key declarationKey) *Application {
	if number, found := d.sole[key]; found {
		return d.apps[number]
	}
	return nil
}

// number returns an Application's place in apps, and gives it one if it has none.
func (d *declarationIndex) number(app *Application) uint32 {
	number, found := d.numbers[app]
	if found {
		return number
	}
	if last := len(d.free) - 1; last >= 0 {
		number, d.free = d.free[last], d.free[:last]
		d.apps[number] = app
	} else {
		number, d.apps = uint32(len(d.apps)), append(d.apps, app)
	}
	d.numbers[app] = number
	return number
}

// add enters an Application's inventory, and returns the Applications that it shares an object with.
func (d *declarationIndex) add(app *Application) (sharers []Subject) {
	number := d.number(app)
	for declared := range app.declarations {
		key := d.key(declared)
		apps := d.shared[key]
		if first := d.soleDeclarer(key); first != nil && first != app {
			apps = []*Application{first}
			d.sharedCount[first]++
			delete(d.sole, key)
		}
		if len(apps) == 0 {
			d.sole[key] = number
		} else if !slices.Contains(apps, app) {
			sharers = appendSubjects(sharers, apps)
			d.shared[key] = insertSorted(apps, app)
			d.sharedCount[app]++
		}
	}
	return sharers
}

// remove undoes add, and returns the Applications that it shared an object with.
func (d *declarationIndex) remove(app *Application) (sharers []Subject) {
	for declared := range app.declarations {
		key := d.key(declared)
		if d.soleDeclarer(key) == app {
			delete(d.sole, key)
			continue
		}
		removeEntry(d.shared, key, app)
		rest := d.shared[key]
		sharers = appendSubjects(sharers, rest)
		if len(rest) == 1 {
			d.sole[key] = d.number(rest[0])
			d.sharedCount[rest[0]]--
			delete(d.shared, key)
		}
	}
	delete(d.sharedCount, app)
	if number, found := d.numbers[app]; found {
		delete(d.numbers, app)
		d.apps[number], d.free = nil, append(d.free, number)
	}
	return sharers
}

func appendSubjects(subjects []Subject, apps []*Application) []Subject {
	for _, app := range apps {
		subjects = append(subjects, app.Subject)
	}
	return subjects
}
