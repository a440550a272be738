// Package recorded fills NATS with what a replay or a scan gave, as the services would have, for a console to show.
package recorded

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// Events collects the watcher's and the analyzer's events. Its zero value is ready to use.
type Events struct {
	// Until is the time of the latest event.
	Until time.Time
	// Warnings has a sentence for each thing that could not be read.
	Warnings []string

	events []event.Event
}

// Add keeps a copy of an event, since the analyzer may change the original.
func (r *Events) Add(e event.Event) {
	e.Data = proto.Clone(e.Data)
	r.events = append(r.events, e)
	if e.Time.After(r.Until) {
		r.Until = e.Time
	}
}

// SortByTime interleaves the events of recordings that were replayed one after the other.
func (r *Events) SortByTime() {
	slices.SortStableFunc(r.events, func(a, b event.Event) int { return a.Time.Compare(b.Time) })
}

// Store moves the events to the streams of an empty server, and the open findings to their bucket.
func (r *Events) Store(ctx context.Context, b *bus.Bus) error {
	events := r.events
	r.events = nil
	if err := b.EnsureStreams(ctx); err != nil {
		return err
	}
	if err := b.PublishAll(ctx, events); err != nil {
		return err
	}
	bucket, err := b.KeyValue(ctx, jetstream.KeyValueConfig{Bucket: event.OpenFindingsBucket})
	if err != nil {
		return err
	}
	last := map[string]event.Event{}
	for _, e := range events {
		if f := e.Finding(); f != nil {
			last[f.GetId()] = e
		}
	}
	for id, e := range last {
		if !event.IsOpen(e.Finding()) {
			continue
		}
		value, err := event.MarshalWithin(e, b.PayloadLimit())
		if err == nil {
			_, err = bucket.Put(ctx, id, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
