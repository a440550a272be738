package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// resyncMargin is how far before an Application's period its state is looked for. A watcher publishes every object
// once a day, even if it has not changed.
const resyncMargin = 25 * time.Hour

// read returns the history of the stored events that are in the scope.
func (sc *scope) read(ctx context.Context, store Store) (*History, error) {
	instances, err := store.Instances(ctx, sc.partition)
	if err != nil {
		return nil, err
	}
	for _, e := range instances {
		sc.instances.Add(e)
		sc.earlier = append(sc.earlier, TrackingOnly(e))
	}
	if sc.run != nil {
		findings, err := store.Findings(ctx, []Topic{TopicOfObject(sc.run)}, sc.readFrom.Add(-storedSkew))
		if err != nil {
			return nil, err
		}
		sc.addFindings(findings, func(f *v1.Finding) bool { return ContainsObject(f.GetAffected(), sc.run) })
	}
	// Runs come first, since their targets widen the scope.
	if err := sc.readPeriod(ctx, store, event.RunsStream); err != nil {
		return nil, err
	}
	if err := sc.addOwnedApplications(ctx, store); err != nil {
		return nil, err
	}
	for _, stream := range []string{event.ActivityStream, event.DeploysStream} {
		err := sc.readPeriod(ctx, store, stream)
		if err == nil && sc.application != (namespacedName{}) {
			err = sc.readEarlier(ctx, store, stream)
		}
		if err != nil {
			return nil, err
		}
	}
	if sc.commit != "" {
		if sc.findings, err = sc.findingsOfCommit(ctx, store); err != nil {
			return nil, err
		}
	}
	heard, err := sc.lastHeard(ctx, store)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(sc.earlier, func(a, b event.Event) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID))
	})
	return NewHistory(HistoryInput{
		Title: sc.title, Events: slices.Concat(sc.events, sc.findings), Earlier: sc.earlier,
		Namespace: sc.application.namespace, Application: sc.application.name, Commit: sc.commit, LastHeard: heard,
	}), nil
}

// selection selects at least the events of the scope's period that it admits.
func (sc *scope) selection(stream string) Selection {
	s := Selection{Stream: stream, Partition: sc.partition, Since: sc.readFrom}
	if sc.commitOnly {
		s.Topics = []Topic{NewTopic(CommitTopic, sc.commit)}
		return s
	}
	if stream != event.RunsStream || sc.includeTargetingRuns {
		for app := range sc.applications {
			s.Topics = append(s.Topics, NewTopic(ApplicationTopic, app.name))
		}
	}
	if stream != event.DeploysStream {
		for _, o := range sc.objects {
			s.Topics = append(s.Topics, TopicOfObject(o))
		}
	}
	if stream == event.ActivityStream {
		s.Topics = append(s.Topics, sc.applicationSetTopics()...)
		if sc.namespace != "" {
			s.Topics = append(s.Topics, NewTopic(NamespaceTopic, sc.namespace))
		}
	}
	return s
}

func (sc *scope) applicationSetTopics() (topics []Topic) {
	for set := range sc.applicationSets {
		topics = append(topics, NewTopic(ApplicationSetTopic, set.name))
	}
	return topics
}

// during calls fn with the selected events whose own times are in the scope's period.
func (sc *scope) during(ctx context.Context, store Store, s Selection, fn func(event.Event)) error {
	return store.Read(ctx, s, func(e event.Event) error {
		switch {
		case !sc.to.IsZero() && e.Time.After(sc.to.Add(time.Hour)):
			// Only a watcher that was cut off for longer can still have something to add.
			return bus.ErrStop
		case !e.Time.Before(sc.from) && (sc.to.IsZero() || !happenedAt(e).After(sc.to)):
			fn(e)
		}
		return nil
	})
}

// happenedAt is an event's time, or the end of its run if that is earlier. The analyzer gives a run's events its own
// time, which is later when the run's cluster reports late.
func happenedAt(e event.Event) time.Time {
	if run, ok := e.Data.(*v1.Run); ok && run.GetFinishedAt() != nil && run.GetFinishedAt().AsTime().Before(e.Time) {
		return run.GetFinishedAt().AsTime()
	}
	return e.Time
}

// addOwnedApplications widens the scope by the Applications that its ApplicationSets owned in its period.
func (sc *scope) addOwnedApplications(ctx context.Context, store Store) error {
	s := sc.selection(event.ActivityStream)
	s.Type, s.Topics = event.ApplicationObserved, sc.applicationSetTopics()
	return sc.during(ctx, store, s, func(e event.Event) {
		app, _ := e.Data.(*v1.Application)
		o := app.GetObject()
		owner := namespacedName{o.GetRef().GetNamespace(), o.GetOwner().GetName()}
		if o.GetOwner().GetKind() == "ApplicationSet" && sc.applicationSets[owner] {
			sc.applications[nameOf(o.GetRef())] = true
		}
	})
}

// readPeriod reads the scope's period of one stream.
func (sc *scope) readPeriod(ctx context.Context, store Store, stream string) error {
	return sc.during(ctx, store, sc.selection(stream), func(e event.Event) {
		if sc.admit(e) {
			sc.events = append(sc.events, e)
		}
	})
}

// readEarlier keeps the last event of each Application, sync, deploy and workload that was stored before the period.
func (sc *scope) readEarlier(ctx context.Context, store Store, stream string) error {
	if sc.readFrom.IsZero() {
		return nil
	}
	s := sc.selection(stream)
	s.Since, s.Until = sc.readFrom.Add(-resyncMargin), sc.readFrom
	if stream == event.DeploysStream {
		// A deploy is not published again, however long it stays the last.
		s.Since, s.Topics = time.Time{}, []Topic{NewTopic(ApplicationTopic, sc.application.name)}
	}
	type key struct{ cluster, object string }
	last := map[key]event.Event{}
	err := store.Read(ctx, s, func(e event.Event) error {
		if object := stateKey(e); object != "" && sc.admit(e) {
			last[key{e.Cluster, object}] = e
		}
		return nil
	})
	sc.earlier = slices.AppendSeq(sc.earlier, maps.Values(last))
	return err
}

// stateKey names the part of an Application's state that an event replaces. It is empty if there is none.
func stateKey(e event.Event) string {
	_, app := revisionsOf(e)
	switch data := e.Data.(type) {
	case *v1.Application:
		return "Application " + app.String()
	case *v1.Sync:
		return "sync of " + app.String()
	case *v1.Deploy:
		return "deploy " + data.GetId()
	case *v1.Workload:
		return workloadID(e, data)
	default:
		return ""
	}
}

// lastHeard returns when each cluster that holds the scope's Application was last heard from.
func (sc *scope) lastHeard(ctx context.Context, store Store) (_ map[string]time.Time, err error) {
	heard := map[string]time.Time{}
	for _, e := range slices.Concat(sc.events, sc.earlier) {
		_, app := revisionsOf(e)
		if _, known := heard[e.Cluster]; e.Type == event.ApplicationObserved && app == sc.application && !known {
			if heard[e.Cluster], err = store.LastHeard(ctx, e.Partition, e.Cluster); err != nil {
				return nil, err
			}
		}
	}
	return heard, nil
}
