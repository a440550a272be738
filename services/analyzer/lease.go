package analyzer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

const (
	recordFormat = 1
	// A lease is renewed every renewRounds, and others take it once they have seen it unchanged for leaseRounds. Each
	// measures on its own clock, so clocks need not agree.
	renewRounds = 2
	leaseRounds = 8
)

var (
	errFenced = errors.New("another replica took the partition")
	// errUnreadable marks stored state that must not be overwritten.
	errUnreadable = errors.New("upgrade syncsleuth")
)

// record is a partition's entry in PartitionsBucket. The lease and the checkpoint's pointer share it, so that one
// compare-and-set both moves the pointer and proves the ownership.
type record struct {
	Format int `json:"format"`
	// Owner is the id of a replica, or empty when the partition is free.
	Owner      string      `json:"owner,omitempty"`
	Checkpoint *checkpoint `json:"checkpoint,omitempty"`
}

// readRecord gives the zero record and revision for a partition that has none. The answer may be out of date.
func readRecord(ctx context.Context, kv jetstream.KeyValue, partition string) (rec record, revision uint64, err error) {
	entry, err := kv.Get(ctx, event.Token(partition))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return record{}, 0, nil
	} else if err != nil {
		return record{}, 0, err
	}
	if err := json.Unmarshal(entry.Value(), &rec); err != nil || rec.Format > recordFormat {
		return record{}, 0, bus.Permanent(fmt.Errorf("the record of partition %q in %s is not of format %d: %w",
			partition, PartitionsBucket, recordFormat, errUnreadable))
	}
	return rec, entry.Revision(), nil
}

// lease is the right to publish a partition's output and to move its checkpoint.
type lease struct {
	bus       *bus.Bus
	kv        jetstream.KeyValue
	partition string
	life      time.Duration
	// renewed is when the last successful write began.
	renewed atomic.Pointer[time.Time]

	mu       sync.Mutex
	record   record
	revision uint64
}

// take makes one attempt to become the owner, in place of whoever held that revision.
func (l *lease) take(ctx context.Context, owner string, rec record, revision uint64) (err error) {
	rec.Format, rec.Owner = recordFormat, owner
	l.revision = revision
	return l.write(ctx, rec)
}

func (l *lease) write(ctx context.Context, rec record) error {
	value, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	began := time.Now()
	var revision uint64
	if l.revision == 0 {
		revision, err = l.kv.Create(ctx, event.Token(l.partition), value)
	} else {
		revision, err = l.kv.Update(ctx, event.Token(l.partition), value, l.revision)
	}
	if err == nil {
		l.record, l.revision = rec, revision
		l.renewed.Store(&began)
	}
	return err
}

// change renews the lease with an edit to its record. It retries until it succeeds or the lease is lost.
func (l *lease) change(ctx context.Context, edit func(*record)) error {
	return l.bus.Retry(ctx, "renew the lease of partition "+l.partition, func(ctx context.Context) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		rec := l.record
		edit(&rec)
		err := l.write(ctx, rec)
		if errors.Is(err, jetstream.ErrKeyRevisionMismatch) || errors.Is(err, jetstream.ErrKeyExists) {
			return l.afterConflict(ctx, err)
		}
		mendStores(ctx, l.bus, err)
		return err
	})
}

// afterConflict tells a takeover from a record that was lost, and from a write of our own whose reply was.
func (l *lease) afterConflict(ctx context.Context, conflict error) error {
	rec, revision, err := readRecord(ctx, l.kv, l.partition)
	switch {
	case err != nil:
		return err
	case revision == 0:
		l.revision = 0
	case rec.Owner != l.record.Owner:
		// A stale read ends here too, at the price of taking the partition anew.
		return bus.Permanent(errFenced)
	default:
		l.record, l.revision = rec, revision
	}
	return conflict
}

func (l *lease) renew(ctx context.Context) error { return l.change(ctx, func(*record) {}) }

// check costs nothing while the lease is fresh. After a pause or an outage, it returns only once it knows.
func (l *lease) check(ctx context.Context) error {
	if time.Since(*l.renewed.Load()) < l.life/2 {
		return nil
	}
	return l.renew(ctx)
}

func (l *lease) keep(ctx context.Context, every time.Duration) error {
	for ctxtime.Sleep(ctx, every) {
		if err := l.renew(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (l *lease) release(ctx context.Context) error {
	return l.change(ctx, func(rec *record) { rec.Owner = "" })
}

func (l *lease) checkpoint() *checkpoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record.Checkpoint
}
