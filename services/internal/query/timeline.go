package query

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

// Timeline collects events, in any order and with repeats, and works out what happened when. It keeps no reference to
// their data.
type Timeline struct {
	// first is the time of the earliest event.
	first    time.Time
	records  map[LaneKey]*laneRecord
	findings map[string]*v1.Finding
	// deletions says when each object's deletions were seen to begin. Argo CD's record of a prune has no time.
	deletions map[ObjectKey][]time.Time
	audits    []auditEntry
	// workloads is keyed by workloadID.
	workloads map[string]workloadRecord
	instances Instances
	// commit, if set, limits each Application's lane to the time in which it had that commit.
	commit string
}

// laneRecord collects what the events say of one workflow, ApplicationSet or Application.
type laneRecord struct {
	LaneKey
	syncs map[string]*syncRecord
	runs  map[string]*runRecord
	// moments are keyed by what makes each unique, so that a repeated event adds nothing.
	moments map[string]Moment
	// versions are those of an Application, in order.
	versions []applicationVersion
	deploys  map[string]deployRecord
}

// NewTimeline returns an empty timeline.
func NewTimeline() *Timeline {
	return &Timeline{
		records:   map[LaneKey]*laneRecord{},
		findings:  map[string]*v1.Finding{},
		deletions: map[ObjectKey][]time.Time{},
		workloads: map[string]workloadRecord{},
	}
}

// Add takes activity, a run's result, a deploy or a finding, and ignores any other event.
func (t *Timeline) Add(e event.Event) {
	if !e.Time.IsZero() {
		t.first = earliest(t.first, happenedAt(e))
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
	case *v1.Workload:
		t.addWorkload(e, data)
	case *v1.Deploy:
		t.addDeploy(e, data)
	case *v1.Instance:
		t.instances.Add(e)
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

func (t *Timeline) recordOf(kind LaneKind, cluster, namespace, name string) *laneRecord {
	key := LaneKey{kind, cluster, namespace, name}
	if t.records[key] == nil {
		t.records[key] = &laneRecord{
			LaneKey: key,
			syncs:   map[string]*syncRecord{},
			runs:    map[string]*runRecord{},
			moments: map[string]Moment{},
			deploys: map[string]deployRecord{},
		}
	}
	return t.records[key]
}

// Findings returns each finding in its last state, the oldest first.
func (t *Timeline) Findings() []*v1.Finding {
	return slices.SortedFunc(maps.Values(t.findings), func(a, b *v1.Finding) int {
		return cmp.Or(a.GetFirstTime().AsTime().Compare(b.GetFirstTime().AsTime()), cmp.Compare(a.GetId(), b.GetId()))
	})
}

func (t *Timeline) sortedRecords() []*laneRecord {
	return slices.SortedFunc(maps.Values(t.records), func(a, b *laneRecord) int {
		return cmp.Or(
			cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Cluster, b.Cluster),
		)
	})
}

// refine gives a Kubernetes timestamp, which has whole seconds, a fraction: that of the time when it was first seen, or
// else the end of its second. known is the result of an earlier call, which stays unless the timestamp has changed.
func refine(known time.Time, stamp *timestamppb.Timestamp, seen time.Time) time.Time {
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

// earliest returns the earlier time. It ignores a zero time, which means unknown.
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

// FormatDuration rounds to tenths of a second, or from ten seconds to whole ones. Most times come from a clock of whole
// seconds, so more digits would mislead.
func FormatDuration(d time.Duration) string {
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
