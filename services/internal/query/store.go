package query

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/revision"
	"github.com/syncsleuth/syncsleuth/services/internal/tracking"
)

// Store is where a history is read from: the streams themselves, or an index of them.
type Store interface {
	// Read calls fn with the selected events, in the order in which they were stored, until fn returns bus.ErrStop. It
	// may pass others of the same stream, partition, type and time too.
	Read(ctx context.Context, s Selection, fn func(event.Event) error) error
	// Findings returns the last event of each finding that has one of the topics, and perhaps of others. It may leave out
	// those that were resolved before since.
	Findings(ctx context.Context, topics []Topic, since time.Time) ([]event.Event, error)
	// Instances returns the last event of each Argo CD instance. An empty partition selects all.
	Instances(ctx context.Context, partition string) ([]event.Event, error)
	// LastHeard returns the time of the last heartbeat or Application that a cluster's watcher published.
	LastHeard(ctx context.Context, partition, cluster string) (time.Time, error)
}

// Selection selects the events of a stream that have any of some topics.
type Selection struct {
	Stream string
	Topics []Topic
	// Partition and Type are empty for all. Only activity is selected by type.
	Partition string
	Type      event.Type
	// Since and Until bound when an event was stored, unless they are zero. Until is exclusive.
	Since, Until time.Time
}

// Topic is something that an event is about. Its texts are in lower case.
type Topic struct {
	Kind TopicKind
	// Namespace is set only for an ObjectTopic.
	Namespace, Name string
	// Prefix, in a Selection, means every topic whose name begins with Name.
	Prefix bool
}

// TopicKind says what the name of a Topic is.
type TopicKind byte

// The kinds of topic. IDTopic is the id of a finding or a run, and NamespaceTopic is where a sync deploys.
const (
	ApplicationTopic    TopicKind = 'a'
	ApplicationSetTopic TopicKind = 's'
	CommitTopic         TopicKind = 'c'
	IDTopic             TopicKind = 'i'
	NamespaceTopic      TopicKind = 'n'
	ObjectTopic         TopicKind = 'o'
	RunNameTopic        TopicKind = 'r'
)

// NewTopic returns the topic of a name in any letter case.
func NewTopic(kind TopicKind, name string) Topic {
	return Topic{Kind: kind, Name: strings.ToLower(name)}
}

// TopicOfObject returns the topic of a Kubernetes object.
func TopicOfObject(o *v1.ObjectRef) Topic {
	return Topic{Kind: ObjectTopic, Namespace: strings.ToLower(o.GetNamespace()), Name: strings.ToLower(o.GetName())}
}

// TopicsOf returns the topics under which a history may look for an event. They may repeat.
func TopicsOf(e event.Event) (topics []Topic) {
	add := func(kind TopicKind, name string) {
		if name != "" && (kind != CommitTopic || revision.IsCommit(name)) {
			topics = append(topics, NewTopic(kind, name))
		}
	}
	revisions, app := revisionsOf(e)
	add(ApplicationTopic, app.name)
	for _, r := range revisions {
		add(CommitTopic, r)
	}
	switch data := e.Data.(type) {
	case *v1.Finding:
		add(IDTopic, data.GetId())
		for _, app := range applicationsOf(data) {
			add(ApplicationTopic, app.name)
		}
		for _, source := range data.GetSources() {
			add(CommitTopic, source.GetRevision())
		}
		for _, o := range data.GetAffected() {
			topics = append(topics, TopicOfObject(o))
		}
	case *v1.Run:
		add(IDTopic, data.GetId())
		add(RunNameTopic, data.GetObject().GetName())
		topics = append(topics, TopicOfObject(data.GetObject()))
		for _, target := range data.GetTargets() {
			_, n := parseTarget(target)
			add(ApplicationTopic, n.name)
		}
	case *v1.Application:
		if owner := data.GetObject().GetOwner(); owner.GetKind() == "ApplicationSet" {
			add(ApplicationSetTopic, owner.GetName())
		}
	case *v1.ApplicationSet:
		add(ApplicationSetTopic, data.GetObject().GetRef().GetName())
	case *v1.Sync:
		add(NamespaceTopic, data.GetDestination().GetNamespace())
	case *v1.Workload:
		// Any label may be the one that an instance tracks by, and the instance's event may come later.
		o := data.GetObject()
		names := []string{tracking.Tracking{InstallationID: o.GetInstallationId()}.AppInstanceName(o)}
		for _, value := range slices.AppendSeq(names, maps.Values(o.GetLabels())) {
			_, name := tracking.Split(value)
			add(ApplicationTopic, name)
		}
	case *v1.RunObservation:
		if isDeleted(data.GetObject()) {
			topics = append(topics, TopicOfObject(data.GetObject().GetRef()))
		}
	case *v1.Object:
		topics = append(topics, TopicOfObject(data.GetRef()))
	case *v1.Deletion:
		topics = append(topics, TopicOfObject(data.GetObject()))
	}
	return topics
}

func isDeleted(o *v1.Object) bool { return o.GetGone() || o.GetDeletingSince() != nil }
