package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// maxLogWait bounds how long a request for a log may wait for more.
const maxLogWait = time.Minute

func (r reader) Runs(
	ctx context.Context, filter query.RunFilter, request query.PageRequest,
) (query.Page[event.Event], error) {
	return read(ctx, r, func(v *view) (query.Page[event.Event], error) {
		lists := []union{v.postings(runTable, everything)}
		if !v.access.All() {
			lists[0] = union{v.inNamespaces(runTable, everything, namespaceKind)}
		}
		if len(filter.Namespaces) > 0 {
			var terms []string
			for _, namespace := range filter.Namespaces {
				terms = slices.AppendSeq(terms, v.terms(runTable, term(namespaceKind, namespace+separator)))
			}
			lists = append(lists, v.postings(runTable, terms...))
		}
		if filter.Status != v1.RunStatus_RUN_STATUS_UNSPECIFIED {
			lists = v.narrow(lists, runTable, stateKind, filter.Status.String())
		}
		lists = v.narrow(lists, runTable, clusterKind, filter.Cluster)
		if !filter.Since.IsZero() {
			lists = append(lists, v.unfinishedBefore(filter.Since))
		}
		return paginate(request, func(from string) iter.Seq2[string, event.Event] {
			return v.events(runTable, from, "", lists...)
		}, func(e event.Event) bool {
			finished := runOf(e).GetFinishedAt()
			return allows(filter.Partition, e.Partition) && (finished == nil || !finished.AsTime().Before(filter.Since))
		})
	})
}

// finishedTerm is the day on which a run finished. One that has not finished sorts after all.
func finishedTerm(finished *timestamppb.Timestamp) string {
	if finished == nil {
		return finishedKind + "~"
	}
	return finishedKind + finished.AsTime().Format(time.DateOnly)
}

// unfinishedBefore is the runs that had not finished before the day of a time.
func (v *view) unfinishedBefore(since time.Time) (u union) {
	for day := range v.terms(runTable, finishedKind) {
		if day >= finishedTerm(timestamppb.New(since)) {
			u = append(u, v.postings(runTable, day)...)
		}
	}
	return u
}

// run returns the last event of the run that has an id, or whose id begins with it.
func (v *view) run(id string) (event.Event, error) {
	var found []event.Event
	for _, e := range v.events(runTable, "", "", v.withID(runTable, id)) {
		found = append(found, e)
	}
	return theOne(found, "run", id, func(e event.Event) string { return runOf(e).GetId() })
}

func (r reader) Run(ctx context.Context, id string) (*query.RunDetail, error) {
	r.x.refresh(ctx, r.x.acks, r.x.silences)
	return read(ctx, r, func(v *view) (*query.RunDetail, error) {
		e, err := v.run(id)
		if err != nil {
			return nil, err
		}
		detail := &query.RunDetail{Event: e, Run: runOf(e)}
		object := detail.Run.GetObject()
		for _, f := range v.findings("", "", v.withTopics(findingTable, query.TopicOfObject(object))) {
			if f.Partition == e.Partition && query.ContainsObject(f.Finding().GetAffected(), object) {
				detail.Findings = append(detail.Findings, f)
			}
		}
		v.annotate(detail.Findings)
		return detail, nil
	})
}

// Logs reads NATS, since each run's log has a subject of its own there.
func (r reader) Logs(ctx context.Context, request query.LogRequest) (query.Logs, error) {
	logs := query.Logs{Next: request.After}
	run, err := read(ctx, r, func(v *view) (event.Event, error) { return v.run(request.Run) })
	if err != nil {
		return logs, err
	}
	run.Data = &v1.RunLog{RunId: runOf(run).GetId(), Object: runOf(run).GetObject()}
	opening, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	from := bus.Position{Stream: event.LogsStream, Filter: run.Subject(), After: request.After}
	cursor, err := r.x.opts.Bus.Open(opening, from)
	if err != nil {
		return logs, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", query.ErrUnavailable, err))
	}
	defer cursor.Close()
	wait, size := min(request.Wait, maxLogWait), 0
	for size < query.MaxLogBytes && (cursor.Pending() > 0 || size == 0 && wait > 0) {
		isStored := cursor.Pending() > 0
		msg, err := nextWithin(ctx, cursor, isStored, wait)
		if errors.Is(err, bus.ErrIdle) {
			wait = 0
			continue
		}
		if err != nil && (isStored || ctx.Err() != nil) {
			return logs, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", query.ErrUnavailable, err))
		}
		if err != nil {
			break
		}
		logs.Next, size = msg.Sequence, size+len(msg.Data())
		addToLogs(&logs, msg)
	}
	logs.More = cursor.Pending() > 0
	return logs, nil
}

func nextWithin(ctx context.Context, cursor *bus.Cursor, isStored bool, wait time.Duration) (bus.Stored, error) {
	if isStored {
		wait = 2 * bus.RequestTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return cursor.Next(ctx)
}

func addToLogs(logs *query.Logs, msg bus.Stored) {
	e, err := bus.Decode(msg)
	if err != nil {
		return
	}
	switch data := e.Data.(type) {
	case *v1.RunLog:
		logs.Chunks = append(logs.Chunks, data)
	case *v1.RunOutput:
		logs.Outputs = append(logs.Outputs, data)
	}
}
