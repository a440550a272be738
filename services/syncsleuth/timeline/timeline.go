// Package timeline puts syncs, runs and findings on one time axis, as a list or as a self-contained HTML page.
package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// Timeline collects events. It keeps no reference to their data.
type Timeline struct {
	// first and last bound the events' times.
	first, last time.Time
	lanes       map[laneKey]*lane
	findings    map[string]*v1.Finding
	// deletions says when each object's deletions were seen to begin. Argo CD's record of a prune has no time.
	deletions map[objectKey][]time.Time
	audits    []audit
}

type laneKind int

// The lanes are drawn in this order.
const (
	workflowLane laneKind = iota
	applicationSetLane
	applicationLane
)

type laneKey struct {
	kind                     laneKind
	cluster, namespace, name string
}

type objectKey struct{ kind, namespace, name string }

// lane is what happened to one workflow, ApplicationSet or Application.
type lane struct {
	laneKey
	syncs map[string]*sync
	runs  map[string]*run
	// changes are keyed by what makes each unique, so that a repeated event adds nothing.
	changes map[string]moment
	// statuses are an Application's sync statuses, in the order of their versions.
	statuses []status
}

// moment is something that happened at one time.
type moment struct {
	at time.Time
	// class is its CSS class on the page. One without is only listed.
	class string
	text  string
}

// New returns an empty timeline.
func New() *Timeline {
	return &Timeline{lanes: map[laneKey]*lane{}, findings: map[string]*v1.Finding{}, deletions: map[objectKey][]time.Time{}}
}

// Add takes activity, a run's result or a finding, and ignores any other event.
func (t *Timeline) Add(e event.Event) {
	if !e.Time.IsZero() {
		t.first, t.last = earliest(t.first, e.Time), latest(t.last, e.Time)
	}
	switch data := e.Data.(type) {
	case *v1.Finding:
		if data.GetRevision() >= t.findings[data.GetId()].GetRevision() {
			t.findings[data.GetId()] = proto.CloneOf(data)
		}
	case *v1.Sync:
		t.addSync(e, data)
	case *v1.Run:
		t.addRun(e, data)
	case *v1.Application:
		t.addApplication(e, data)
	case *v1.ApplicationSet:
		t.addApplicationSet(e, data)
	case *v1.RunObservation:
		t.addDeletion(e, data.GetObject())
	case *v1.Object:
		t.addDeletion(e, data)
	case *v1.Deletion:
		t.addAudit(data)
	}
}

func (t *Timeline) lane(kind laneKind, cluster, namespace, name string) *lane {
	key := laneKey{kind, cluster, namespace, name}
	if t.lanes[key] == nil {
		t.lanes[key] = &lane{laneKey: key, syncs: map[string]*sync{}, runs: map[string]*run{}, changes: map[string]moment{}}
	}
	return t.lanes[key]
}

// Findings returns each finding in its last state, the oldest first.
func (t *Timeline) Findings() []*v1.Finding {
	return slices.SortedFunc(maps.Values(t.findings), func(a, b *v1.Finding) int {
		return cmp.Or(a.GetFirstTime().AsTime().Compare(b.GetFirstTime().AsTime()), cmp.Compare(a.GetId(), b.GetId()))
	})
}

func (t *Timeline) sortedLanes() []*lane {
	return slices.SortedFunc(maps.Values(t.lanes), func(a, b *lane) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.cluster, b.cluster))
	})
}

// sharpen places one of Kubernetes' timestamps, which are whole seconds, within its second: at the time when it was
// first seen, or else at the end. Known is the result of an earlier call, which stays unless the timestamp moved.
func sharpen(known time.Time, stamp *timestamppb.Timestamp, seen time.Time) time.Time {
	if stamp == nil {
		return known
	}
	at := stamp.AsTime()
	if at.Nanosecond() != 0 {
		return at
	}
	if known.Truncate(time.Second).Equal(at) {
		seen = earliest(seen, known)
	}
	return latest(at, earliest(seen, at.Add(time.Second-time.Millisecond)))
}

// earliest takes the zero time for unknown.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// duration rounds to what the source of most times, a clock of whole seconds, can support.
func duration(d time.Duration) string {
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
