package index

import (
	"bytes"
	"slices"
	"time"
)

// skipsPerApplication is about how many postings can be passed over in the time that it takes to open one list.
const skipsPerApplication = 4

// ownedList is what lies in the namespaces of an Access.
//
// Each namespace has a list, but an Access can have thousands, and opening them all takes longer than the rest of a
// page. So it first reads the list of all, whose values name the namespaces, and passes over what is hidden. It turns
// to the lists of its own when that has cost as much, which happens if it owns little of what there is.
type ownedList struct {
	v     *view
	table *table
	kind  string
	all   *postingList
	// found is the place that all is at, if that is owned.
	found []byte
	skips int
	own   union
}

// inNamespaces takes the term of the list of all, and the kind of the terms that name one namespace each.
func (v *view) inNamespaces(tb *table, all, kind string) *ownedList {
	skips := 0
	v.eachGroup(func(apps []*application) { skips += skipsPerApplication * len(apps) })
	return &ownedList{v: v, table: tb, kind: kind, all: v.postingList(tb, all), skips: skips}
}

func (l *ownedList) seek(from []byte) []byte {
	if l.skips < 0 {
		return l.own.seek(from)
	}
	if l.found != nil && bytes.Compare(l.found, from) >= 0 {
		return l.found
	}
	now := time.Now()
	for l.found = l.all.seek(from); l.found != nil; l.found = l.all.next() {
		if l.v.ownsNamespace(parseNamespaceKey(string(l.all.value)), now) {
			break
		}
		if l.skips--; l.skips < 0 {
			l.openOwn(now)
			return l.own.seek(l.found)
		}
	}
	return l.found
}

func (l *ownedList) openOwn(now time.Time) {
	var keys []namespaceKey
	l.v.eachGroup(func(apps []*application) {
		for _, app := range apps {
			keys = append(keys, namespaceKey{clusterKey{app.partition, app.destination}, app.namespace})
		}
	})
	var terms []string
	for _, key := range keys {
		if l.v.ownsNamespace(key, now) {
			terms = append(terms, term(l.kind, key.String()))
		}
	}
	slices.Sort(terms)
	l.own = l.v.postings(l.table, slices.Compact(terms)...)
}

// eachGroup passes at least the Applications that are seen, while it holds the memory's lock.
func (v *viewer) eachGroup(fn func([]*application)) {
	m := v.x.memory
	m.RLock()
	defer m.RUnlock()
	if only, narrowed := v.access.Application(); narrowed {
		fn(m.byName[only.Name])
		return
	}
	for project, apps := range m.byProject {
		if v.access.SeesProject(project) {
			fn(apps)
		}
	}
}
