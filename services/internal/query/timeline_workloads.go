package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// workloadVersion is one state of a workload.
type workloadVersion struct {
	*v1.Workload
	at      time.Time
	eventID string
}

// workloadRecord holds the states of one workload, in order. It is never empty.
type workloadRecord []workloadVersion

func workloadID(e event.Event, w *v1.Workload) string {
	ref := w.GetObject().GetRef()
	return objectKey(ref).String() + " on " + cmp.Or(ref.GetCluster(), e.Cluster)
}

func (t *Timeline) addWorkload(e event.Event, w *v1.Workload) {
	v := workloadVersion{Workload: proto.CloneOf(w), at: e.Time, eventID: e.ID}
	v.Template = nil
	id := workloadID(e, w)
	i, found := slices.BinarySearchFunc(t.workloads[id], v, func(a, b workloadVersion) int {
		return cmp.Or(cmp.Compare(a.GetVersion(), b.GetVersion()), a.at.Compare(b.at))
	})
	if !found {
		t.workloads[id] = slices.Insert(t.workloads[id], i, v)
	}
}

// workloadsByLane gives each workload to the Applications that its tracking annotation or label names.
func (t *Timeline) workloadsByLane() map[*laneRecord][]workloadRecord {
	lanes, instances := map[ApplicationKey][]*laneRecord{}, map[*laneRecord]instanceKey{}
	for _, l := range t.records {
		if l.Kind != ApplicationLane {
			continue
		}
		last, _ := l.versionAt(time.Time{})
		instances[l] = instanceKey{l.Cluster, cmp.Or(last.GetControllerNamespace(), l.Namespace)}
		name := ApplicationKey{Namespace: l.Namespace, Name: l.Name}
		lanes[name] = append(lanes[name], l)
		if instances[l].namespace == l.Namespace {
			name.Namespace = ""
			lanes[name] = append(lanes[name], l)
		}
	}
	byLane := map[*laneRecord][]workloadRecord{}
	for _, id := range slices.Sorted(maps.Keys(t.workloads)) {
		w := t.workloads[id]
		o := w[len(w)-1].GetObject()
		for _, tracker := range t.instances.Trackers(o) {
			for _, l := range lanes[tracker] {
				if t.instances.mayTrack(instances[l], o, l.Name) {
					byLane[l] = append(byLane[l], w)
				}
			}
		}
	}
	return byLane
}

// Failure is one thing that was wrong with a workload, from when it began until it ended.
type Failure struct {
	Period
	Workload ObjectKey
	// Cause is as findings name it, such as image-pull.
	Cause string
	// Text describes the last state of the failure, as in "2 pods cannot pull api:2.7: not found".
	Text string
}

// failureAt returns a failure that held at a time, or nil. One that ended within a second does not count, since the
// events of a recovery come in no certain order.
func failureAt(failures []Failure, at time.Time) *Failure {
	for _, f := range failures {
		if !f.Start.After(at) && (f.End.IsZero() || f.End.Sub(at) > time.Second) {
			return &f
		}
	}
	return nil
}

// failures returns what is wrong in one state of a workload.
func (v workloadVersion) failures() (list []Failure) {
	if v.GetObject().GetGone() {
		return nil
	}
	add := func(cause, text string, since time.Time) {
		list = append(list, Failure{
			Period:   Period{Start: cmp.Or(since, v.at)},
			Workload: objectKey(v.GetObject().GetRef()),
			Cause:    cause,
			Text:     text,
		})
	}
	for _, p := range v.GetProblems() {
		add(event.EnumName(p.GetCause(), "POD_CAUSE_"), describeProblem(p), refine(time.Time{}, p.GetSince(), v.at))
	}
	if rollout := v.GetRollout(); rollout.GetAbortedAt() != nil {
		text := withDetail("the update was aborted", cmp.Or(rollout.GetAnalysisMessage(), rollout.GetMessage()))
		add("rollout-aborted", text, refine(time.Time{}, rollout.GetAbortedAt(), v.at))
	}
	return list
}

// failures returns one Failure for each stretch of time in which a cause held.
func (w workloadRecord) failures() (list []Failure) {
	lasting := map[string]int{}
	for _, v := range w {
		still := map[string]int{}
		for _, f := range v.failures() {
			if _, ok := still[f.Cause]; ok {
				continue
			}
			i, ok := lasting[f.Cause]
			if !ok {
				i, list = len(list), append(list, f)
			}
			list[i].Text, still[f.Cause] = f.Text, i
		}
		for cause, i := range lasting {
			if _, ok := still[cause]; !ok {
				list[i].End = v.at
			}
		}
		lasting = still
	}
	return list
}

// moments returns when a workload's pod template changed, when it was rolled out, and when it began and ceased to fail.
func (w workloadRecord) moments() (moments []Moment) {
	name := objectKey(w[0].GetObject().GetRef()).String()
	for _, f := range w.failures() {
		moments = append(moments, Moment{f.Start, MomentProblem, name + ": " + f.Text})
	}
	for i, v := range w[1:] {
		before := w[i]
		failing := len(v.failures()) > 0
		if v.GetObject().GetTemplateHash() != before.GetObject().GetTemplateHash() {
			text := withDetail(name+" has a new pod template", describeChanges(v.GetChanges()))
			moments = append(moments, Moment{Time: v.at, Text: text})
		}
		switch {
		case v.GetObject().GetGone():
			moments = append(moments, Moment{Time: v.at, Text: name + " was deleted"})
		case !failing && v.GetComplete() && !before.GetComplete():
			moments = append(moments, Moment{Time: v.at, Text: name + " was rolled out: " + Readiness(v.Workload)})
		case !failing && len(before.failures()) > 0:
			moments = append(moments, Moment{Time: v.at, Text: name + " stopped failing: " + Readiness(v.Workload)})
		}
	}
	return moments
}

// Readiness says how many of a workload's pods serve, as in "2 of 2 pods ready, 2 of them old".
func Readiness(w *v1.Workload) string {
	text := fmt.Sprintf("%d of %s ready", w.GetReadyPods(), termtext.Count(int(w.GetWantedPods()), "pod"))
	if w.GetOldReadyPods() > 0 {
		text += fmt.Sprintf(", %d of them old", w.GetOldReadyPods())
	}
	return text
}

func describeProblem(p *v1.PodProblem) string {
	pods := termtext.Count(int(p.GetPodCount()), "pod")
	container := "the container " + p.GetContainer()
	text, message := "", p.GetMessage()
	switch p.GetCause() {
	case v1.PodCause_POD_CAUSE_IMAGE_PULL:
		text = pods + " cannot pull " + p.GetImage()
		// Each layer between the registry and the kubelet names the image again, and the reason comes last.
		if i := strings.LastIndex(message, p.GetImage()); i >= 0 && p.GetImage() != "" {
			message = strings.TrimLeft(message[i+len(p.GetImage()):], `": `)
		}
	case v1.PodCause_POD_CAUSE_MISSING_CONFIG:
		text = pods + " cannot be configured"
	case v1.PodCause_POD_CAUSE_PODS_REJECTED:
		text = "pods cannot be created"
	case v1.PodCause_POD_CAUSE_CRASH_LOOP:
		text = fmt.Sprintf("%s keeps exiting with code %d in %s", container, p.GetExitCode(), pods)
		if strings.HasSuffix(message, fmt.Sprint("exited with code ", p.GetExitCode())) {
			message = ""
		}
	case v1.PodCause_POD_CAUSE_OUT_OF_MEMORY:
		text = container + " runs out of memory in " + pods
		if p.GetMemoryLimit() != "" {
			text += ", with a limit of " + p.GetMemoryLimit()
		}
	case v1.PodCause_POD_CAUSE_LIVENESS_PROBE:
		text = container + " is killed for failing its probe in " + pods
	case v1.PodCause_POD_CAUSE_UNSCHEDULABLE:
		text = pods + " cannot be scheduled"
	case v1.PodCause_POD_CAUSE_VOLUME_PENDING:
		text = pods + " waiting for a volume"
	default:
		text = pods + " not ready"
	}
	return withDetail(text, message)
}

func describeChanges(changes []*v1.TemplateChange) string {
	const most = 4
	var parts []string
	for _, c := range changes[:min(len(changes), most)] {
		switch {
		case c.GetAdded():
			parts = append(parts, c.GetName()+" added")
		case c.GetRemoved():
			parts = append(parts, c.GetName()+" removed")
		case c.GetOldValue() == c.GetNewValue():
			parts = append(parts, c.GetName()+" changed")
		default:
			parts = append(parts, c.GetName()+" from "+c.GetOldValue()+" to "+c.GetNewValue())
		}
	}
	if len(changes) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(changes)-most))
	}
	return strings.Join(parts, ", ")
}

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + detail
}

func objectKey(ref *v1.ObjectRef) ObjectKey {
	return ObjectKey{ref.GetKind(), ref.GetNamespace(), ref.GetName()}
}
