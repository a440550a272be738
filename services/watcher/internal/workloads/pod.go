package workloads

import (
	"cmp"
	"time"
	"unique"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/internal/pods"
)

const (
	// steadyAfter is how long a container must run after an end before its pod counts as ready.
	steadyAfter = time.Minute
	// backoffReset is how long a container must run for the kubelet to forget its earlier ends.
	backoffReset = 10 * time.Minute
	// maxBackoff is the kubelet's longest wait before a restart.
	maxBackoff = 5 * time.Minute
)

// pod is a workload's pod that is neither terminal nor being deleted. Most pods are healthy, so it is kept small.
type pod struct {
	owner *owner
	// detail is nil while the pod is ready and has recovered from every crash.
	detail *podDetail
	// readySince is in Unix seconds, and zero unless the pod is ready.
	readySince int64
	revision   unique.Handle[string]
	// generation is the label pod-template-generation of a DaemonSet's pod.
	generation int32
	// index is its place in its owner's pods.
	index int32
	// pastEnds counts, for each container, the ends that it has recovered from. It is nil if there are none.
	pastEnds map[string]int
}

// podDetail is what a diagnosis needs.
type podDetail struct {
	pods.Pod

	key objectKey
	// crashes holds the containers that have ended and not yet recovered.
	crashes map[string]*crashes
	// blocked is the failure that keeps a container from being created, or nil.
	blocked *blocked
	logs    map[string]*logTail
}

// crashes is the ends of one container since it last ran steadily.
type crashes struct {
	since time.Time
	count int
	last  *pods.Exit
	// running is when the container was started again, or zero.
	running time.Time
}

// runLength is zero for a container that could not be started, whose start time is the epoch.
func runLength(exit *pods.Exit) time.Duration {
	if exit.Started.Unix() <= 0 {
		return 0
	}
	return exit.Finished.Sub(exit.Started)
}

// recoveryTime is how long a container must run after that end to have recovered: well beyond the run that ended.
func recoveryTime(exit *pods.Exit) time.Duration {
	return min(max(2*runLength(exit), steadyAfter), backoffReset)
}

func (t *Translator) readPod(in *observe.Input) error {
	m := in.Meta
	p := t.pods[event.Presence(m.UID)]
	ownerUID := controllerUID(m, observe.ReplicaSets, observe.StatefulSets, observe.DaemonSets)
	leaving := isGone(in) || !m.Deletion.IsZero() || ownerUID == ""
	if p != nil && (leaving || p.owner.uid != ownerUID) {
		t.removePod(p, m)
		p = nil
	}
	if leaving {
		return nil
	}
	detail := &podDetail{key: objectKey{m.Namespace, m.Name}}
	if p != nil && p.detail != nil {
		detail = p.detail
	}
	if err := detail.Update(in); err != nil {
		return err
	}
	if detail.Terminal() {
		// It was evicted or its node was shut down, and the controller replaces it.
		if p != nil {
			t.removePod(p, m)
		}
		return nil
	}
	first := p == nil
	if first {
		p = t.addPod(ownerUID, m)
	}
	wasHealthy := !first && p.detail == nil
	if p.ready(t.now) && t.now.Sub(time.Unix(p.readySince, 0)) >= steadyAfter {
		p.markServed()
	}
	p.detail, p.readySince = detail, 0
	if ready := detail.Conditions.Find("True", "Ready"); ready != nil {
		p.readySince = max(ready.Since.Unix(), 1)
	}
	t.unsteady[detail.key] = p
	p.countEnds(first)
	// Of a failure that a list shows, only the earliest possible start is known.
	detail.readBlocked(t.now, first || in.Listed)
	t.settle(p)
	if wasHealthy && p.detail == nil {
		root := p.owner.root()
		root.version = max(root.version, m.Version())
		return nil
	}
	t.changed(p.owner, m.Version())
	return nil
}

func (t *Translator) addPod(ownerUID string, m *observe.Meta) *pod {
	o := t.owner(ownerUID)
	p := &pod{
		owner:      o,
		revision:   unique.Make(revisionOf(m)),
		generation: parseGeneration(m.Labels["pod-template-generation"]),
	}
	t.pods[event.Presence(m.UID)] = p
	o.addPod(p)
	o.lastPodCreated = latest(o.lastPodCreated, m.Created)
	return p
}

func (t *Translator) removePod(p *pod, m *observe.Meta) {
	if p.ready(t.now) {
		p.markServed()
	}
	t.dropDetail(p)
	delete(t.pods, event.Presence(m.UID))
	delete(t.warnings, m.UID)
	p.owner.removePod(p)
	t.changed(p.owner, m.Version())
	t.release(p.owner)
}

func (t *Translator) dropDetail(p *pod) {
	// A StatefulSet's next pod has the same name.
	if p.detail != nil && t.unsteady[p.detail.key] == p {
		delete(t.unsteady, p.detail.key)
	}
	p.detail = nil
}

func (p *pod) markServed() {
	if w := p.owner.root().workload; w != nil {
		w.served = true
	}
}

// ready reports whether the pod is steadily ready. Without a readiness probe, a pod is Ready between two crashes.
func (p *pod) ready(now time.Time) bool {
	if p.readySince == 0 || p.detail == nil {
		return p.readySince != 0
	}
	for _, c := range p.detail.crashes {
		if c.running.IsZero() || now.Sub(c.running) < steadyAfter {
			return false
		}
	}
	return true
}

// countEnds brings the crashes up to date with the containers. first means that the pod's past is unknown.
func (p *pod) countEnds(first bool) {
	d := p.detail
	for _, c := range d.Containers {
		last, total := cmp.Or(c.Exit, c.Previous), c.Restarts
		running := c.Exit == nil && c.Waiting.Reason == ""
		if last != nil && !running {
			// restartCount goes up only at the next start.
			total++
		}
		initDone := c.Init && !c.Sidecar && last != nil && last.Code == 0
		if last == nil || initDone || total <= p.pastEnds[c.Name] {
			p.forgetEnds(c.Name, total)
			continue
		}
		if runLength(last) >= backoffReset && total-1 > p.pastEnds[c.Name] {
			p.forgetEnds(c.Name, total-1)
		}
		count := total - p.pastEnds[c.Name]
		streak := d.crashes[c.Name]
		if streak == nil {
			streak = &crashes{since: cmp.Or(last.Finished, d.Created)}
			if first && count > 1 {
				streak.since = d.estimateFirstEnd(last, count)
			}
			if d.crashes == nil {
				d.crashes = map[string]*crashes{}
			}
			d.crashes[c.Name] = streak
		}
		streak.count, streak.last, streak.running = count, last, time.Time{}
		if running {
			streak.running = c.Started
		}
	}
}

// estimateFirstEnd says when a container began to crash. Its status shows only the last end.
func (d *podDetail) estimateFirstEnd(last *pods.Exit, count int) time.Time {
	start := cmp.Or(d.Scheduled, d.Created)
	if last.Finished.Sub(start) <= time.Duration(count)*(maxBackoff+runLength(last)) {
		// The pod is too young to have had a quiet time.
		return earliest(start.Add(runLength(last)), last.Finished)
	}
	since := last.Finished.Add(-runLength(last))
	if notReady := d.Conditions.Find("False", "Ready"); notReady != nil {
		return earliest(since, notReady.Since)
	}
	return since
}

// forgetEnds records that a container has recovered from that many ends.
func (p *pod) forgetEnds(container string, total int) {
	delete(p.detail.crashes, container)
	if total <= p.pastEnds[container] {
		return
	}
	if p.pastEnds == nil {
		p.pastEnds = map[string]int{}
	}
	p.pastEnds[container] = total
}

// settle forgets the crashes that the pod has recovered from, and its detail if it is healthy. It returns when time
// alone next changes that or the pod's readiness, or zero.
func (t *Translator) settle(p *pod) (next time.Time) {
	if p.detail == nil {
		return next
	}
	for name, c := range p.detail.crashes {
		if c.running.IsZero() {
			continue
		}
		steady, recovered := c.running.Add(steadyAfter), c.running.Add(recoveryTime(c.last))
		switch {
		case steady.After(t.now):
			next = earliest(next, steady)
		case recovered.After(t.now):
			next = earliest(next, recovered)
		default:
			p.forgetEnds(name, p.pastEnds[name]+c.count)
		}
	}
	if p.readySince != 0 && len(p.detail.crashes) == 0 {
		t.dropDetail(p)
	}
	return next
}
