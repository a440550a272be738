package query

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// margin is how much time before and after a finding or a run is included. It also allows for clock skew.
const margin = 2 * time.Minute

type namespacedName struct{ namespace, name string }

// named is a reference to an object or to an Application.
type named interface {
	GetNamespace() string
	GetName() string
}

func nameOf(o named) namespacedName { return namespacedName{o.GetNamespace(), o.GetName()} }

func (n namespacedName) String() string { return n.namespace + "/" + n.name }

// scope says which events belong to a history.
type scope struct {
	// exactQuery is a query that matches only this scope.
	exactQuery, title string
	// partition is empty for all.
	partition string
	// from and to bound the events' own times, unless they are zero. readFrom is where to start reading the streams.
	from, to, readFrom time.Time

	findings                      []event.Event
	applications, applicationSets map[namespacedName]bool
	objects                       []*v1.ObjectRef
	// namespace, if set, includes every sync that deploys there.
	namespace string
	// includeTargetingRuns includes the runs that declare one of the applications as their target.
	includeTargetingRuns bool
	// application is set if the history is that of an Application, and commit if it is that of a commit.
	application namespacedName
	commit      string
	// commitOnly keeps to the events that name the commit.
	commitOnly bool
	// run is set if the history is that of a run.
	run *v1.ObjectRef

	// read fills in the rest. earlier holds the last event of each object from before an Application's period.
	events, earlier []event.Event
	instances       Instances
}

func newScope(exactQuery, title, partition string) *scope {
	return &scope{
		exactQuery:      exactQuery,
		title:           title,
		partition:       partition,
		applications:    map[namespacedName]bool{},
		applicationSets: map[namespacedName]bool{},
	}
}

// extendTo widens the period to include the times, with a margin.
func (sc *scope) extendTo(times ...*timestamppb.Timestamp) {
	for _, stamp := range times {
		if stamp == nil {
			continue
		}
		if from := stamp.AsTime().Add(-margin); sc.from.IsZero() || from.Before(sc.from) {
			sc.from, sc.readFrom = from, from
		}
		if to := stamp.AsTime().Add(margin); to.After(sc.to) {
			sc.to = to
		}
	}
}

func (sc *scope) addFindings(events []event.Event, wanted func(*v1.Finding) bool) {
	for _, e := range events {
		if wanted(e.Finding()) && (sc.partition == "" || sc.partition == e.Partition) {
			sc.addFinding(e)
		}
	}
}

func (sc *scope) addFinding(e event.Event) {
	sc.findings = append(sc.findings, e)
	// An outage can concern thousands of Applications. Only those that the finding lists get a lane.
	for _, app := range e.Finding().GetApplications() {
		sc.applications[nameOf(app)] = true
	}
	for _, o := range e.Finding().GetAffected() {
		sc.objects = append(sc.objects, o)
		switch o.GetKind() {
		case "Application":
			sc.applications[nameOf(o)] = true
		case "ApplicationSet":
			sc.applicationSets[nameOf(o)] = true
		}
	}
}

func applicationsOf(f *v1.Finding) (apps []namespacedName) {
	for _, app := range event.Applications(f) {
		apps = append(apps, namespacedName{app.GetNamespace(), app.GetName()})
	}
	for _, o := range f.GetAffected() {
		if o.GetKind() == "Application" {
			apps = append(apps, namespacedName{o.GetNamespace(), o.GetName()})
		}
	}
	return apps
}

func (sc *scope) addRun(run *v1.Run) {
	sc.objects, sc.namespace = append(sc.objects, run.GetObject()), run.GetObject().GetNamespace()
	sc.extendTo(run.GetQueuedAt(), run.GetStartedAt(), run.GetFinishedAt())
	if run.GetFinishedAt() == nil {
		sc.to = time.Time{}
	}
	sc.addTargets(run)
}

func (sc *scope) addTargets(run *v1.Run) {
	for _, target := range run.GetTargets() {
		if kind, n := parseTarget(target); kind == "application" {
			sc.applications[n] = true
		} else {
			sc.applicationSets[n] = true
		}
	}
}

func parseTarget(target string) (kind string, n namespacedName) {
	kind, rest, _ := strings.Cut(target, "/")
	n.namespace, n.name, _ = strings.Cut(rest, "/")
	return strings.ToLower(kind), n
}

// sameObject compares by UID where both have one, since a name can be reused.
func sameObject(a, b *v1.ObjectRef) bool {
	if a.GetUid() != "" && b.GetUid() != "" {
		return a.GetUid() == b.GetUid()
	}
	return a.GetKind() == b.GetKind() && a.GetNamespace() == b.GetNamespace() && a.GetName() == b.GetName()
}

// ContainsObject reports whether an object is in a list.
func ContainsObject(objects []*v1.ObjectRef, o *v1.ObjectRef) bool {
	return slices.ContainsFunc(objects, func(known *v1.ObjectRef) bool { return sameObject(known, o) })
}

func (sc *scope) hasObject(o *v1.ObjectRef) bool { return ContainsObject(sc.objects, o) }

// admit reports whether an event belongs to the history. It also widens the scope by the targets of a run.
func (sc *scope) admit(e event.Event) bool {
	if revisions, _ := revisionsOf(e); sc.commitOnly && !slices.Contains(revisions, sc.commit) {
		return false
	}
	switch data := e.Data.(type) {
	case *v1.Run:
		if sc.includeTargetingRuns {
			return sc.hasObject(data.GetObject()) || slices.ContainsFunc(data.GetTargets(), func(target string) bool {
				kind, n := parseTarget(target)
				return kind == "application" && sc.applications[n]
			})
		}
		if !sc.hasObject(data.GetObject()) {
			return false
		}
		sc.addTargets(data)
		return true
	case *v1.Application:
		return sc.applications[nameOf(data.GetObject().GetRef())]
	case *v1.ApplicationSet:
		return sc.applicationSets[nameOf(data.GetObject().GetRef())]
	case *v1.Sync:
		return sc.applications[nameOf(data.GetApplication())] ||
			sc.namespace != "" && sc.namespace == data.GetDestination().GetNamespace()
	case *v1.Deploy:
		return sc.applications[nameOf(data.GetApplication())]
	case *v1.Workload:
		return slices.ContainsFunc(sc.instances.Trackers(data.GetObject()), sc.hasTracker)
	case *v1.RunObservation:
		return isDeleted(data.GetObject()) && sc.hasObject(data.GetObject().GetRef())
	case *v1.Object:
		return sc.hasObject(data.GetRef())
	case *v1.Deletion:
		return sc.hasObject(data.GetObject())
	default:
		return false
	}
}

// hasTracker reports whether a result of Instances.Trackers can be one of the scope's Applications.
func (sc *scope) hasTracker(tracker ApplicationKey) bool {
	for app := range sc.applications {
		if tracker.Selects(ApplicationKey{Namespace: app.namespace, Name: app.name}) {
			return true
		}
	}
	return false
}
