package query

import (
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
func (sc *scope) read(ctx context.Context, b *bus.Bus) (*History, error) {
	instances := event.ActivityFilter(sc.partition, "", event.InstanceObserved)
	err := b.Read(ctx, event.ActivityStream, instances, time.Time{}, func(e event.Event) error {
		instance, _ := e.Data.(*v1.Instance)
		sc.trackingLabels.add(instance)
		sc.earlier = append(sc.earlier, e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Runs come first, since their targets widen the scope.
	for _, stream := range []string{event.RunsStream, event.ActivityStream, event.DeploysStream} {
		firstID, err := sc.readPeriod(ctx, b, stream)
		if err == nil && sc.application != (namespacedName{}) && stream != event.RunsStream {
			err = sc.readEarlier(ctx, b, stream, firstID)
		}
		if err != nil {
			return nil, err
		}
	}
	if sc.commit != "" {
		sc.findings = sc.findingsOfCommit()
	}
	return NewHistory(HistoryInput{
		Title: sc.title, Events: slices.Concat(sc.events, sc.findings), Earlier: sc.earlier,
		Namespace: sc.application.namespace, Application: sc.application.name, Commit: sc.commit, LastHeard: sc.lastHeard,
	}), nil
}

// readPeriod reads the scope's period of one stream. It returns the id of the first event there, admitted or not.
func (sc *scope) readPeriod(ctx context.Context, b *bus.Bus, stream string) (firstID string, _ error) {
	err := b.Read(ctx, stream, event.Filter(stream, sc.partition), sc.readFrom, func(e event.Event) error {
		if firstID == "" {
			firstID = e.ID
		}
		sc.hear(e)
		switch {
		case !sc.to.IsZero() && e.Time.After(sc.to.Add(time.Hour)):
			// Only a watcher that was cut off for longer can still have something to add.
			return bus.ErrStop
		case e.Time.Before(sc.from) || !sc.to.IsZero() && e.Time.After(sc.to):
			return nil
		}
		admitted := sc.admit(e)
		if admitted {
			sc.events = append(sc.events, e)
		}
		return nil
	})
	return firstID, err
}

// readEarlier keeps the last event of each Application, sync, deploy and workload that was stored before the period.
func (sc *scope) readEarlier(ctx context.Context, b *bus.Bus, stream, untilID string) error {
	filter, from := event.Filter(stream, sc.partition), sc.readFrom.Add(-resyncMargin)
	if stream == event.DeploysStream {
		// A deploy is not published again, however long it stays the last.
		filter, from = event.Filter(stream, sc.partition, "", sc.application.name), time.Time{}
	}
	type key struct{ cluster, object string }
	last := map[key]event.Event{}
	err := b.Read(ctx, stream, filter, from, func(e event.Event) error {
		if e.ID == untilID {
			return bus.ErrStop
		}
		sc.hear(e)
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

// hear notes the time of an event that only a running watcher publishes.
func (sc *scope) hear(e event.Event) {
	if e.Type == event.SourceReported || e.Type == event.ApplicationObserved {
		sc.lastHeard[e.Cluster] = latest(sc.lastHeard[e.Cluster], e.Time)
	}
}
