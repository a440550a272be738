package workloads

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/internal/pods"
)

// The annotations that number the revisions of a template.
const (
	deploymentRevision  = "deployment.kubernetes.io/revision"
	rolloutRevision     = "rollout.argoproj.io/revision"
	daemonSetGeneration = "deprecated.daemonset.template.generation"
)

// revisionLabels are the labels in which controllers put the hash of a pod's template.
var revisionLabels = []string{"rollouts-pod-template-hash", "pod-template-hash", "controller-revision-hash"}

func revisionOf(m *observe.Meta) string {
	for _, label := range revisionLabels {
		if hash := m.Labels[label]; hash != "" {
			return hash
		}
	}
	return ""
}

// owner is a workload or a ReplicaSet. It is neither while only its dependents have arrived.
type owner struct {
	uid        string
	workload   *workload
	replicaSet *replicaSet
	parent     *owner
	children   []*owner
	pods       []*pod
	// lastPodCreated is when the newest pod that it ever had was created.
	lastPodCreated time.Time
	// version is the highest resourceVersion of the object and its dependents.
	version uint64
}

type replicaSet struct {
	template template
	// hash is its pods' revision label. number counts up with each rollout, and also with a rollback.
	hash    string
	number  int
	created time.Time
	ready   int32
	// failure is its ReplicaFailure condition, while it lacks pods.
	failure *pods.Condition
}

func (o *owner) root() *owner { return cmp.Or(o.parent, o) }

func (o *owner) addPod(p *pod) {
	p.index = int32(len(o.pods))
	o.pods = append(o.pods, p)
}

// removePod puts the last pod in the place of the one that leaves.
func (o *owner) removePod(p *pod) {
	last := len(o.pods) - 1
	o.pods[last].index = p.index
	o.pods[p.index] = o.pods[last]
	o.pods = slices.Delete(o.pods, last, last+1)
	if last == 0 {
		o.pods = nil
	}
}

// eachPod yields the pods of the owner and of its ReplicaSets.
func (o *owner) eachPod(yield func(*pod) bool) {
	for _, holder := range append([]*owner{o}, o.children...) {
		for _, p := range holder.pods {
			if !yield(p) {
				return
			}
		}
	}
}

// owner returns the entry for a UID, and creates it if needed.
func (t *Translator) owner(uid string) *owner {
	o := t.owners[uid]
	if o == nil {
		o = &owner{uid: uid}
		t.owners[uid] = o
	}
	return o
}

// release forgets an owner that has neither an object nor dependents.
func (t *Translator) release(o *owner) {
	if o.workload == nil && o.replicaSet == nil && len(o.pods) == 0 && len(o.children) == 0 {
		delete(t.owners, o.uid)
	}
}

// controllerUID returns the UID of the object's owner if that is of one of the kinds, or else "".
func controllerUID(m *observe.Meta, kinds ...observe.Kind) string {
	ref := m.Owner()
	if ref == nil {
		return ""
	}
	controller := &observe.Meta{Group: observe.GroupOf(ref.APIVersion), Kind: ref.Kind}
	if slices.ContainsFunc(kinds, controller.Is) {
		return ref.UID
	}
	return ""
}

func (t *Translator) readReplicaSet(in *observe.Input) error {
	m := in.Meta
	parentUID := controllerUID(m, observe.Deployments, observe.Rollouts)
	o := t.owner(m.UID)
	defer t.release(o)
	if o.parent != nil && (isGone(in) || o.parent.uid != parentUID) {
		parent := o.parent
		parent.children = slices.DeleteFunc(parent.children, func(child *owner) bool { return child == o })
		o.parent, o.replicaSet = nil, nil
		t.changed(parent, m.Version())
		t.release(parent)
	}
	if isGone(in) || parentUID == "" {
		return nil
	}
	var object workloadObject
	if err := in.Decode(&object); err != nil {
		return err
	}
	if o.replicaSet == nil {
		fields, err := TemplateFields(in)
		if err != nil {
			return err
		}
		o.replicaSet = &replicaSet{template: newTemplate(fields), hash: revisionOf(m), created: m.Created}
		o.parent = t.owner(parentUID)
		o.parent.children = append(o.parent.children, o)
	}
	set := o.replicaSet
	set.number, _ = strconv.Atoi(cmp.Or(m.Annotations[rolloutRevision], m.Annotations[deploymentRevision]))
	set.ready, set.failure = object.Status.Ready, nil
	if object.Status.Replicas < object.replicas() {
		set.failure = object.condition("ReplicaFailure", "True")
	}
	t.changed(o, m.Version())
	return nil
}

// currentSet returns the ReplicaSet that has the workload's template, or nil.
func (o *owner) currentSet() (current *replicaSet) {
	w := o.workload
	for _, child := range o.children {
		set := child.replicaSet
		matches := slices.Equal(set.template, w.template)
		if w.is(observe.Rollouts) {
			// The API server adds defaults to a ReplicaSet's template, and not to a Rollout's.
			matches = set.hash == w.revision
		}
		if matches && (current == nil || set.number > current.number) {
			current = set
		}
	}
	return current
}

// previousSet returns the latest other ReplicaSet that still has ready pods, or else the latest other one, or nil.
func (o *owner) previousSet(current *replicaSet) (previous *replicaSet) {
	for _, child := range o.children {
		set := child.replicaSet
		if set == current {
			continue
		}
		if previous == nil || cmp.Or(cmp.Compare(min(set.ready, 1), min(previous.ready, 1)), set.number-previous.number) > 0 {
			previous = set
		}
	}
	return previous
}
