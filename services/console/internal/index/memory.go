package index

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// memory is the part of the index that is not in the file. It is all derived from that.
type memory struct {
	sync.RWMutex
	// clusterOf maps the destinations that the configuration names to clusters.
	clusterOf map[string]string

	// These hold the Applications by their name, their project and the namespace to which they deploy.
	byName, byProject, byNamespace map[string][]*application
	// placements counts the Applications of each project.
	placements map[string]map[placement]int
	// lastObserved is the last event of an Application in each cluster.
	lastObserved map[clusterKey]observation
	// reports holds the last heartbeat of each cluster, tick of each partition and state of each instance.
	reports map[string]*record

	open    openCounters
	unowned unownedFindings
	deploys *query.DeployCounters
	// silences is sorted by age, and is replaced and not changed.
	silences silence.Set
}

type clusterKey struct{ partition, name string }

// placement is where the Applications of a project are, and to which cluster they deploy.
type placement struct {
	clusterKey
	// instance is the namespace of their Argo CD.
	instance, project string
	// destination is the name of a cluster, or else the destination as Argo CD has it.
	destination string
}

type observation struct{ stored, time time.Time }

// application is what decides to whom an Application's objects and runs belong.
type application struct {
	placement
	key query.ApplicationKey
	// namespace is that of its destination.
	namespace string
	// created is in Unix seconds.
	created int64
	// deploys is false if it was deleted, or if its project does not permit its destination.
	deploys bool
}

func newMemory(clusters []config.Cluster) *memory {
	m := &memory{
		clusterOf: map[string]string{}, byName: map[string][]*application{}, byNamespace: map[string][]*application{},
		placements: map[string]map[placement]int{}, lastObserved: map[clusterKey]observation{}, reports: map[string]*record{},
		byProject: map[string][]*application{}, unowned: newUnownedFindings(),
		open: newOpenCounters(), deploys: query.NewDeployCounters(),
	}
	for _, cluster := range clusters {
		m.clusterOf[cluster.Name] = cluster.Name
		for _, destination := range cluster.Destinations {
			m.clusterOf[strings.TrimSuffix(destination, "/")] = cluster.Name
		}
	}
	return m
}

func (m *memory) changeApplication(r *record, sign int) {
	observed, cluster := applicationOf(r.Event), clusterKey{r.Partition, r.Cluster}
	to := observed.GetDestination()
	destination := cmp.Or(to.GetName(), strings.TrimSuffix(to.GetServer(), "/"))
	if destination == "in-cluster" || destination == "https://kubernetes.default.svc" {
		destination = r.Cluster
	} else {
		destination = cmp.Or(m.clusterOf[destination], destination)
	}
	key := applicationKey(r.Event)
	isInvalid := func(c *v1.Condition) bool { return c.GetType() == "InvalidSpecError" }
	app := &application{
		placement: placement{
			cluster, cmp.Or(observed.GetControllerNamespace(), key.Namespace), observed.GetProject(), destination,
		},
		key:       key,
		namespace: to.GetNamespace(),
		created:   observed.GetObject().GetCreatedAt().GetSeconds(),
		deploys:   !observed.GetObject().GetGone() && !slices.ContainsFunc(observed.GetConditions(), isInvalid),
	}
	changeGroup(m.byName, app.key.Name, app, sign)
	changeGroup(m.byProject, app.project, app, sign)
	changeGroup(m.byNamespace, app.namespace, app, sign)
	countIn(m.placements, app.project, app.placement, sign)
	for e := range m.unowned.byNamespace[app.namespace] {
		countIn(m.unowned.byProject, app.project, e, sign)
	}
	if sign > 0 && r.stored.After(m.lastObserved[cluster].stored) {
		m.lastObserved[cluster] = observation{r.stored, r.Time}
	}
}

func changeGroup(groups map[string][]*application, name string, app *application, sign int) {
	if sign > 0 {
		groups[name] = append(groups[name], app)
		return
	}
	groups[name] = slices.DeleteFunc(groups[name], func(other *application) bool {
		return other.key == app.key && other.partition == app.partition
	})
	if len(groups[name]) == 0 {
		delete(groups, name)
	}
}

// count changes a counter, and keeps none that is zero.
func count[K comparable](counters map[K]int, key K, change int) {
	if counters[key] += change; counters[key] == 0 {
		delete(counters, key)
	}
}

// countIn changes a counter of a group, and keeps no group that is empty.
func countIn[K comparable](groups map[string]map[K]int, name string, key K, change int) {
	if groups[name] == nil {
		groups[name] = map[K]int{}
	}
	if count(groups[name], key, change); len(groups[name]) == 0 {
		delete(groups, name)
	}
}

// mayDeployTo is also true if the Application's destination is not known to be any cluster.
func (m *memory) mayDeployTo(app *application, cluster clusterKey) bool {
	if app.partition != cluster.partition {
		return false
	}
	return app.destination == cluster.name || app.destination != app.key.Cluster && m.clusterOf[app.destination] == "" &&
		m.heartbeat(clusterKey{app.partition, app.destination}) == nil
}

// heartbeat returns a cluster's last, or nil.
func (m *memory) heartbeat(cluster clusterKey) *record {
	e := event.Event{Type: event.SourceReported, Partition: cluster.partition, Cluster: cluster.name}
	return m.reports[e.Subject()]
}

func (m *memory) setReport(key string, r *record, present bool) {
	if present {
		m.reports[key] = r
	} else {
		delete(m.reports, key)
	}
}

// instances returns the Argo CD instances of a partition, or of all.
func (m *memory) instances(partition string) (events []event.Event) {
	for _, r := range m.reports {
		if r.Type == event.InstanceObserved && (partition == "" || partition == r.Partition) {
			events = append(events, r.Event)
		}
	}
	return events
}

func (m *memory) setSilence(s silence.Silence, present bool) {
	m.silences = slices.DeleteFunc(slices.Clone(m.silences), func(other silence.Silence) bool { return other.ID == s.ID })
	if present {
		i, _ := slices.BinarySearchFunc(m.silences, s, func(a, b silence.Silence) int {
			return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
		})
		m.silences = slices.Insert(m.silences, i, s)
	}
}
