package delivery

import (
	"context"
	"maps"
	"slices"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
)

// KeyPrefix begins the key of each delivery in the store.
const KeyPrefix = "delivery."

// Store keeps records. A call returns once it has succeeded, or once the notifier must stop.
type Store interface {
	Put(ctx context.Context, key string, value []byte) error
	Delete(ctx context.Context, key string) error
}

// Decode reads a stored delivery. It returns nil for a damaged one.
func Decode(r kvrecord.Record) (*Delivery, error) {
	d := new(Delivery)
	ok, err := r.Decode(d)
	if !ok || d.Finding() == nil {
		return nil, err
	}
	d.key = Key(d.Latest.Partition, d.Finding().GetId())
	return d, nil
}

// List returns all stored deliveries, in no order.
func List(ctx context.Context, b *bus.Bus) ([]*Delivery, error) {
	if _, err := store.Open(ctx, b); err != nil {
		return nil, err
	}
	// A record that changes while they are read comes twice.
	latest := map[string]*Delivery{}
	err := kvrecord.Watch(ctx, b, store.Bucket, KeyPrefix+">", bus.StopWhenCaughtUp, func(r kvrecord.Record) error {
		delete(latest, r.Key)
		if r.Deleted() {
			return nil
		}
		d, err := Decode(r)
		if d != nil {
			latest[r.Key] = d
		}
		return err
	})
	return slices.Collect(maps.Values(latest)), err
}

// Restore puts a stored delivery back into the queue.
func (q *Queue) Restore(d *Delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.deliveries[d.key], q.unlogged[d.key] = d, d
	if d.RemindedAfter > 0 && !d.resolved() {
		q.reminders[d.key] = d
	}
	q.schedule(d)
}

// Flush stores the deliveries that have changed.
func (q *Queue) Flush(ctx context.Context, to Store) error {
	q.flushing.Lock()
	defer q.flushing.Unlock()
	q.mu.Lock()
	keys := slices.Collect(maps.Keys(q.unsaved))
	q.mu.Unlock()
	for _, key := range keys {
		if err := q.flushOne(ctx, to, key); err != nil {
			q.mu.Lock()
			q.unsaved[key] = true
			q.mu.Unlock()
			return err
		}
	}
	return nil
}

// flushOne encodes a copy of the delivery, so that the lock is not held for that or for the write.
func (q *Queue) flushOne(ctx context.Context, to Store, key string) error {
	q.mu.Lock()
	delete(q.unsaved, key)
	d, exists := q.deliveries[key]
	if exists {
		d = new(*d)
	}
	q.mu.Unlock()

	if !exists {
		return to.Delete(ctx, q.storeKey(key))
	}
	return q.put(ctx, to, d)
}

func (q *Queue) put(ctx context.Context, to Store, d *Delivery) error {
	value, err := kvrecord.Encode(d)
	if err != nil {
		return err
	}
	return to.Put(ctx, q.storeKey(d.key), value)
}

func (q *Queue) storeKey(key string) string { return KeyPrefix + event.Token(q.opts.Name) + "." + key }
