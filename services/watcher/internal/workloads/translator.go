// Package workloads publishes the state of Deployments, StatefulSets, DaemonSets and Argo Rollouts: their pod template,
// how far it is rolled out, and what is wrong with their pods. The life of a healthy pod publishes nothing, and takes a
// few words of memory.
//
// Objects of different kinds come from different watches, so each may arrive before its owner.
package workloads

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/internal/pods"
)

// manyPods is the size from which a workload is evaluated once a second, and not at each change of a pod.
const manyPods = 50

var workloadKinds = []observe.Kind{observe.Deployments, observe.StatefulSets, observe.DaemonSets, observe.Rollouts}

// IsWorkload reports whether an object is a Deployment, a StatefulSet, a DaemonSet or a Rollout.
func IsWorkload(m *observe.Meta) bool { return slices.ContainsFunc(workloadKinds, m.Is) }

// Fields returns the JSON names of the fields that the translator reads, so that a recording keeps them. The pod
// template is not among them: see TemplateFields.
func Fields() []string {
	return append(pods.Fields(), observe.FieldNames(workloadObject{}, eventObject{})...)
}

// Annotations lists the annotations that the translator reads.
var Annotations = []string{deploymentRevision, rolloutRevision, daemonSetGeneration}

// Translator is the observe.Translator of workloads.
type Translator struct {
	// FetchLog, if set, is asked for the last lines of a container that keeps ending. They come back as Log inputs. It
	// must not block, and reports whether it took the request.
	FetchLog func(LogRequest) bool

	// owners and warnings are keyed by UID, the latter by that of the object that they are about.
	owners   map[string]*owner
	warnings map[string][]warning
	// pods is keyed by the hash of the UID, which takes an eighth of the memory.
	pods map[[event.PresenceSize]byte]*pod
	// unsteady holds the pods that are not steadily ready. It is keyed by name, because a log line has no UID.
	unsteady map[objectKey]*pod
	// claims holds the PersistentVolumeClaims that are not bound.
	claims map[objectKey]claim
	// due holds the workloads that time alone will change, with the time. None is due before nextDue.
	due     map[*owner]time.Time
	nextDue time.Time
	// listing is set while lists are in progress. A workload's pods may then arrive long after it.
	listing   bool
	now       time.Time
	lastSweep time.Time
	out       *observe.Emitter
}

type objectKey struct{ namespace, name string }

// New returns a translator that has seen nothing.
func New() *Translator {
	return &Translator{
		owners:   map[string]*owner{},
		pods:     map[[event.PresenceSize]byte]*pod{},
		warnings: map[string][]warning{},
		unsteady: map[objectKey]*pod{},
		claims:   map[objectKey]claim{},
		due:      map[*owner]time.Time{},
	}
}

// Kinds implements observe.Translator.
func (t *Translator) Kinds() []observe.Kind {
	return append(slices.Clone(workloadKinds),
		observe.ReplicaSets, observe.PersistentVolumeClaims, observe.Pods, observe.Events)
}

// NextDue returns when the translator next needs an input, such as a bookmark, to notice that time has passed. It is
// zero if it needs none.
func (t *Translator) NextDue() time.Time {
	if t.listing {
		return time.Time{}
	}
	return t.nextDue
}

// Translate implements observe.Translator.
func (t *Translator) Translate(in *observe.Input, out *observe.Emitter) error {
	t.out, t.now = out, latest(t.now, in.Time)
	switch heartbeat, _ := in.Marker.(*v1.Heartbeat); {
	case in.Type == observe.ListStarted || in.Listed:
		t.listing = true
	case in.Type == observe.End || heartbeat.GetSynced() || in.Meta != nil && in.Type != observe.Vanished:
		t.listing = false
	}
	t.processDue(in.Type == observe.End)
	t.sweepWarnings()

	switch m := in.Meta; {
	case in.Type == observe.Log:
		t.readLog(in.Line)
	case m == nil:
	case m.Is(observe.Pods):
		return t.readPod(in)
	case m.Is(observe.Events):
		return t.readEvent(in)
	case m.Is(observe.PersistentVolumeClaims):
		t.readClaim(in)
	case m.Is(observe.ReplicaSets):
		return t.readReplicaSet(in)
	case IsWorkload(m):
		return t.readWorkload(in)
	}
	return nil
}

// changed evaluates the workload that an owner is or belongs to, at once or soon. version is that of the change.
func (t *Translator) changed(o *owner, version uint64) {
	root := o.root()
	root.version = max(root.version, version)
	switch {
	case root.workload == nil:
	case t.listing:
		t.requeue(root, t.now)
	case root.workload.wanted >= manyPods:
		t.requeue(root, t.nextSecond())
	default:
		t.publish(root)
	}
}

func (t *Translator) nextSecond() time.Time { return t.now.Truncate(time.Second).Add(time.Second) }

func (t *Translator) requeue(o *owner, at time.Time) {
	t.due[o], t.nextDue = earliest(t.due[o], at), earliest(t.nextDue, at)
}

// processDue evaluates the workloads that are due, or all that wait if the input has ended.
func (t *Translator) processDue(all bool) {
	if t.listing || t.nextDue.IsZero() && len(t.due) == 0 || t.now.Before(t.nextDue) && !all {
		return
	}
	var ready []*owner
	t.nextDue = time.Time{}
	maps.DeleteFunc(t.due, func(o *owner, at time.Time) bool {
		if at.After(t.now) && !all {
			t.nextDue = earliest(t.nextDue, at)
			return false
		}
		ready = append(ready, o)
		return true
	})
	slices.SortFunc(ready, func(a, b *owner) int { return cmp.Compare(a.uid, b.uid) })
	for _, o := range ready {
		t.publish(o)
	}
}

func isGone(in *observe.Input) bool { return in.Type == observe.Deleted || in.Type == observe.Vanished }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
