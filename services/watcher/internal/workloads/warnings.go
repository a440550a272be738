package workloads

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/internal/pods"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

// eventTTL is how long the API server keeps an Event by default.
const eventTTL = time.Hour

// topic is what a warning Event is about.
type topic int

const (
	pullFailed topic = iota + 1
	readinessFailed
	// livenessFailed includes the startup probe, whose failure also restarts the container.
	livenessFailed
	mountFailed
	sandboxFailed
	createFailed
	provisioningFailed
)

// missingConfig matches the kubelet's error for a volume whose Secret, ConfigMap or key does not exist.
var missingConfig = regexp.MustCompile(`(?i)(secret|configmap)s? \S+ not found|references non-existent`)

// warning is the latest Event of one topic about one object or container.
type warning struct {
	topic             topic
	container         string
	reason, message   string
	first, last, seen time.Time
}

// eventObject adds the times that a client of events.k8s.io writes.
type eventObject struct {
	pods.Event

	Time   time.Time `json:"eventTime"`
	Series struct {
		Last time.Time `json:"lastObservedTime"`
	} `json:"series"`
}

// topicOf returns zero for an Event that no diagnosis reads.
func topicOf(e *pods.Event, message string) topic {
	switch kind := e.InvolvedObject.Kind; {
	case !e.IsWarning():
		return 0
	case kind == observe.PersistentVolumeClaims.Kind:
		return provisioningFailed
	case kind == observe.StatefulSets.Kind || kind == observe.DaemonSets.Kind:
		if e.PodCreationFailed() && !pods.Mentions(message, "already exists") {
			return createFailed
		}
		return 0
	case kind != observe.Pods.Kind:
		return 0
	case e.Reason == "Unhealthy" && strings.HasPrefix(message, "Readiness"):
		return readinessFailed
	case e.Reason == "Unhealthy":
		return livenessFailed
	case e.Reason == "FailedCreatePodSandBox":
		return sandboxFailed
	// The kubelet also sums up a pod's volumes in a timeout, which gives no reason.
	case e.PodSetupFailed() && !strings.HasPrefix(message, "Unable to attach or mount volumes"):
		return mountFailed
	case strings.HasPrefix(message, "Failed to pull image"):
		return pullFailed
	default:
		return 0
	}
}

func (t *Translator) readEvent(in *observe.Input) error {
	if isGone(in) {
		return nil
	}
	var e eventObject
	if err := in.Decode(&e); err != nil {
		return err
	}
	message := strings.TrimPrefix(e.Message, "(combined from similar events): ")
	w := warning{topic: topicOf(&e.Event, message), container: e.Container(), reason: e.Reason, seen: t.now}
	about := e.InvolvedObject
	if w.topic == 0 || about.UID == "" {
		return nil
	}
	w.message, w.first = redact.Short(message, maxMessage), cmp.Or(e.First, e.Time, in.Meta.Created)
	w.last = latest(w.first, e.Last, e.Series.Last)
	known := t.warning(about.UID, w.topic, w.container)
	switch {
	case known == nil:
		t.warnings[about.UID] = append(t.warnings[about.UID], w)
	case w.last.Before(known.last):
		return nil
	default:
		// A message that names a new pod at each attempt makes a new Event of the same failure.
		w.first = earliest(w.first, known.first)
		*known = w
	}
	// Events can be stored in an etcd of their own, so their resourceVersions are not comparable with the others.
	if p := t.pods[event.Presence(about.UID)]; p != nil && p.detail != nil {
		t.changed(p.owner, 0)
	} else if o := t.owners[about.UID]; o != nil {
		t.changed(o, 0)
	} else if w.topic == provisioningFailed {
		t.claimChanged(objectKey{about.Namespace, about.Name})
	}
	return nil
}

// warning returns the latest warning of a topic about an object or its container, or nil.
func (t *Translator) warning(uid string, topic topic, container string) *warning {
	all := t.warnings[uid]
	if at := slices.IndexFunc(all, func(w warning) bool { return w.topic == topic && w.container == container }); at >= 0 {
		return &all[at]
	}
	return nil
}

// sweepWarnings forgets the warnings whose Events have expired.
func (t *Translator) sweepWarnings() {
	if t.now.Sub(t.lastSweep) < eventTTL/4 {
		return
	}
	t.lastSweep = t.now
	maps.DeleteFunc(t.warnings, func(_ string, all []warning) bool {
		return !slices.ContainsFunc(all, func(w warning) bool { return t.now.Sub(w.seen) < eventTTL })
	})
}
