package index

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// viewer decides what an Access sees. Whatever cannot be shown to belong to its projects is hidden.
type viewer struct {
	x      *Index
	access query.Access
	// instances is filled in for each partition when it is first needed.
	instances map[string]*query.Instances
}

// share is how much of something is seen.
type share int

const (
	none share = iota
	part
	whole
)

func wholeIf(seen bool) share {
	if seen {
		return whole
	}
	return none
}

// share says how much of an event is seen. Only a finding can be seen in part.
func (v *viewer) share(e event.Event) share {
	if v.access.All() {
		return whole
	}
	switch data := e.Data.(type) {
	case *v1.Finding:
		return v.shareOfFinding(e, data)
	case *v1.Deploy:
		return wholeIf(v.seesRef(e, data.GetApplication()))
	case *v1.Sync:
		return wholeIf(v.seesRef(e, data.GetApplication()))
	case *v1.Application:
		return wholeIf(v.access.SeesApplication(data.GetProject(), applicationKey(e)))
	case *v1.ApplicationSet:
		// A project that is a template may differ among its Applications.
		return wholeIf(!strings.Contains(data.GetProject(), "{{") && v.access.SeesProject(data.GetProject()))
	case *v1.Workload:
		return wholeIf(v.ownsTracked(e, data.GetObject()))
	case *v1.Object:
		return wholeIf(v.ownsTracked(e, data) || v.ownsNamespace(namespaceOf(e, data.GetRef()), e.Time))
	case *v1.Run:
		return wholeIf(v.ownsNamespace(namespaceOf(e, data.GetObject()), timeOr(data.GetQueuedAt(), e.Time)))
	case *v1.RunObservation:
		return wholeIf(v.ownsNamespace(namespaceOf(e, data.GetObject().GetRef()), e.Time))
	case *v1.Deletion:
		return wholeIf(v.ownsNamespace(namespaceOf(e, data.GetObject()), e.Time))
	default:
		return none
	}
}

func timeOr(stamp *timestamppb.Timestamp, otherwise time.Time) time.Time {
	if stamp == nil {
		return otherwise
	}
	return stamp.AsTime()
}

func keyOfRef(e event.Event, app *v1.ApplicationRef) query.ApplicationKey {
	key := query.KeyOf(app)
	key.Cluster = cmp.Or(key.Cluster, e.Cluster)
	return key
}

func (v *viewer) seesRef(e event.Event, app *v1.ApplicationRef) bool {
	return v.access.SeesApplication(app.GetProject(), keyOfRef(e, app))
}

func (v *viewer) shareOfFinding(e event.Event, f *v1.Finding) share {
	if isOfRuns(f) {
		return wholeIf(len(f.GetMoreNamespaces()) == 0 && !slices.ContainsFunc(f.GetAffected(), func(o *v1.ObjectRef) bool {
			return !v.ownsNamespace(namespaceOf(e, o), timeOr(f.GetFirstTime(), e.Time))
		}))
	}
	sees := func(app *v1.ApplicationRef) bool { return v.seesRef(e, app) }
	switch apps := event.Applications(f); {
	case !slices.ContainsFunc(apps, sees):
		return none
	case slices.ContainsFunc(apps, func(app *v1.ApplicationRef) bool { return !sees(app) }):
		return part
	default:
		return whole
	}
}

// isOfRuns reports whether a finding is about runs, and blames no Application. It then belongs to whoever the runs do.
// Any other finding without an Application is about the installation, and belongs to no project.
func isOfRuns(f *v1.Finding) bool {
	return strings.HasPrefix(f.GetRule(), "run-") && len(f.GetApplications()) == 0 && len(f.GetAffected()) > 0
}

// namespaceKey names a namespace of a watched cluster.
type namespaceKey struct {
	clusterKey
	namespace string
}

func namespaceOf(e event.Event, o *v1.ObjectRef) namespaceKey {
	// Only the analyzer's findings may speak of another cluster than their own.
	cluster := e.Cluster
	if e.Finding() != nil {
		cluster = cmp.Or(o.GetCluster(), cluster)
	}
	return namespaceKey{clusterKey{e.Partition, cluster}, o.GetNamespace()}
}

func (k namespaceKey) String() string {
	return k.namespace + separator + k.name + separator + k.partition
}

func parseNamespaceKey(text string) (k namespaceKey) {
	k.namespace, text, _ = strings.Cut(text, separator)
	k.name, k.partition, _ = strings.Cut(text, separator)
	return k
}

// knowsOwners is false while some Applications may still be unread, one of which could share a namespace or a name.
func (v *viewer) knowsOwners() bool { return v.x.activity.snapshot().caughtUp }

// ownsNamespace reports whether an Application that is seen was deploying to a namespace by some time, and no hidden
// one deploys there or may.
func (v *viewer) ownsNamespace(k namespaceKey, at time.Time) (owns bool) {
	m := v.x.memory
	m.RLock()
	defer m.RUnlock()
	for _, app := range m.byNamespace[k.namespace] {
		if v.access.SeesApplication(app.project, app.key) {
			isHere := app.partition == k.partition && app.destination == k.name
			owns = owns || isHere && app.deploys && app.created <= at.Unix()
		} else if m.mayDeployTo(app, k.clusterKey) {
			return false
		}
	}
	return owns && k.namespace != "" && v.knowsOwners()
}

// ownsTracked reports whether every Application that may track an object is seen, and there is one.
func (v *viewer) ownsTracked(e event.Event, o *v1.Object) bool {
	apps := v.trackers(e, o)
	return len(apps) > 0 && v.knowsOwners() && !slices.ContainsFunc(apps, func(app *application) bool {
		return !v.access.SeesApplication(app.project, app.key)
	})
}

func (v *viewer) trackers(e event.Event, o *v1.Object) (apps []*application) {
	m := v.x.memory
	m.RLock()
	defer m.RUnlock()
	if w, _ := e.Data.(*v1.Workload); w.GetReadThrough() != nil {
		key := keyOfRef(e, w.GetReadThrough())
		return slices.DeleteFunc(slices.Clone(m.byName[key.Name]), func(app *application) bool {
			return app.partition != e.Partition || app.key != key
		})
	}
	if v.instances == nil {
		v.instances = map[string]*query.Instances{}
	}
	if v.instances[e.Partition] == nil {
		v.instances[e.Partition] = &query.Instances{}
		for _, instance := range m.instances(e.Partition) {
			v.instances[e.Partition].Add(instance)
		}
	}
	for _, tracker := range v.instances[e.Partition].Trackers(o) {
		for _, app := range m.byName[tracker.Name] {
			if tracker.Selects(app.key) && m.mayDeployTo(app, clusterKey{e.Partition, e.Cluster}) {
				apps = append(apps, app)
			}
		}
	}
	return apps
}

// seesTarget reports whether an entry of a run's targets names an Application that is seen.
func (v *viewer) seesTarget(e event.Event, target string) bool {
	kind, name, _ := strings.Cut(target, "/")
	key, m := query.ParseApplication(name), v.x.memory
	m.RLock()
	defer m.RUnlock()
	return strings.EqualFold(kind, "application") && slices.ContainsFunc(m.byName[key.Name], func(app *application) bool {
		return app.partition == e.Partition && key.Selects(app.key) && v.access.SeesApplication(app.project, app.key)
	})
}

// mayBeMatched is false if a matcher names only projects that are hidden.
func (v *viewer) mayBeMatched(m config.Match) bool {
	own := v.access.Projects()
	return len(own) > 0 && (m.Projects == nil || slices.ContainsFunc(m.Projects, func(pattern string) bool {
		return match.Value(own, pattern) || slices.ContainsFunc(own, func(project string) bool {
			return match.Value([]string{pattern}, project)
		})
	}))
}
