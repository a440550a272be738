package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

// DefaultLease is how long a standby waits for a silent leader.
const DefaultLease = 5 * time.Second

const (
	leaseKey = "lease"
	// released is the value of a lease that may be taken at once. Any other value names the holder.
	released = "released"
	// renewals is how many times a lease is renewed within its length.
	renewals = 5
)

var errLapsed = errors.New("the notifier's lease has lapsed")

// Lease makes one replica the leader. It compares no clocks: a standby takes over when it has itself seen no renewal
// for the lease's length, and the leader stops sending a little sooner.
type Lease struct {
	kv       jetstream.KeyValue
	length   time.Duration
	holder   []byte
	revision uint64
	until    atomic.Pointer[time.Time]
}

// Acquire waits until this replica is the leader.
func Acquire(ctx context.Context, kv jetstream.KeyValue, length time.Duration) (*Lease, error) {
	l := &Lease{kv: kv, length: length, holder: []byte(rand.Text())}
	var since time.Time
	for announced := false; ; {
		revision, holder, err := l.read(ctx)
		if err == nil && (since.IsZero() || revision != l.revision) {
			l.revision, since = revision, time.Now()
		}
		if err == nil && (string(holder) == released || bytes.Equal(holder, l.holder) || time.Since(since) > length) {
			if err = l.write(ctx, l.holder); err == nil {
				return l, nil
			}
		}
		if !announced && ctx.Err() == nil {
			announced = true
			if err == nil || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
				slog.InfoContext(ctx, "standing by until the active notifier stops or falls silent")
			} else {
				slog.WarnContext(ctx, "cannot take the notifier's lease, retrying", "error", err)
			}
		}
		if !ctxtime.Sleep(ctx, length/(2*renewals)) {
			return nil, ctx.Err()
		}
	}
}

// Keep renews the lease until ctx ends, and then releases it. It returns ErrDeposed if another replica has taken it.
// While NATS is away it only keeps trying: if the next renewal succeeds, nobody led in between.
func (l *Lease) Keep(ctx context.Context) error {
	detached := context.WithoutCancel(ctx)
	for ctxtime.Sleep(ctx, l.length/renewals) {
		if err := l.write(detached, l.holder); err == nil {
			continue
		}
		// A renewal whose reply was lost makes the next one look like a conflict.
		if revision, holder, err := l.read(detached); err == nil && revision > l.revision {
			if !bytes.Equal(holder, l.holder) {
				l.until.Store(&time.Time{})
				return ErrDeposed
			}
			l.revision = revision
		}
	}
	_ = l.write(detached, []byte(released))
	l.until.Store(&time.Time{})
	return nil
}

// Check returns an error unless this replica is sure to be the only leader.
func (l *Lease) Check() error {
	if time.Now().After(*l.until.Load()) {
		return errLapsed
	}
	return nil
}

// Await waits until Check passes.
func (l *Lease) Await(ctx context.Context) error {
	for l.Check() != nil {
		if !ctxtime.Sleep(ctx, l.length/(10*renewals)) {
			break
		}
	}
	return ctx.Err()
}

// Renewed returns when a leader last renewed its lease, by the NATS server's clock. It is zero if none holds it.
func Renewed(ctx context.Context, kv jetstream.KeyValue) (time.Time, error) {
	entry, err := kv.Get(ctx, leaseKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) || err == nil && string(entry.Value()) == released {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	return entry.Created(), nil
}

func (l *Lease) read(ctx context.Context) (revision uint64, holder []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.length/2)
	defer cancel()
	entry, err := l.kv.Get(ctx, leaseKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, []byte(released), nil
	} else if err != nil {
		return 0, nil, err
	}
	return entry.Revision(), entry.Value(), nil
}

func (l *Lease) write(ctx context.Context, value []byte) error {
	ctx, cancel := context.WithTimeout(ctx, l.length/2)
	defer cancel()
	until := time.Now().Add(l.length - l.length/renewals)
	revision, err := l.kv.Update(ctx, leaseKey, value, l.revision)
	if err == nil {
		l.revision = revision
		l.until.Store(&until)
	}
	return err
}
