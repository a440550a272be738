package lease

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

// Candidate is a replica that watches a lease in order to take it.
type Candidate struct {
	lock Lock
	id   string
	// status is the lease as it was last read, and since is when its revision was first seen.
	status Status
	since  time.Time
}

// NewCandidate returns a candidate with an id that no other replica has.
func NewCandidate(lock Lock, id string) *Candidate { return &Candidate{lock: lock, id: id} }

// Observation is what a candidate knows of a lease.
type Observation struct {
	Holder string
	// Free says that nobody holds the lease, or that this replica does without knowing it.
	Free bool
	// Unchanged is how long the candidate has seen the same record. Expired says that this is the lease's duration.
	Unchanged time.Duration
	Expired   bool
}

// Observe reads the lease. A failure starts the wait for its expiry again, since an outage of NATS keeps the holder
// from renewing too.
func (c *Candidate) Observe(ctx context.Context) (Observation, error) {
	status, err := c.lock.Read(ctx)
	if err != nil {
		c.since = time.Time{}
		return Observation{}, err
	}
	if c.since.IsZero() || status.revision != c.status.revision {
		c.since = time.Now()
	}
	c.status = status
	unchanged := time.Since(c.since)
	return Observation{
		Holder: status.Holder, Free: status.Holder == "" || status.Holder == c.id,
		Unchanged: unchanged, Expired: unchanged >= c.lock.Duration,
	}, nil
}

// Take makes one attempt to take the lease. It fails if the record has changed since it was last observed.
func (c *Candidate) Take(ctx context.Context) (*Lease, error) {
	lease := &Lease{lock: c.lock, revision: c.status.revision}
	err := lease.write(ctx, Record{Holder: c.id, Checkpoint: c.status.Checkpoint})
	// A replica that stands by makes no other request that needs a leader.
	c.lock.Bus.RecordAnswer(ctx, err)
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// Acquire waits until the lease is free or expired, and takes it.
func (c *Candidate) Acquire(ctx context.Context) (*Lease, error) {
	const pollsPerDuration = 10
	for first := true; ; first = false {
		lease, err := c.tryAcquire(ctx)
		switch {
		case lease != nil, errors.Is(err, ErrUnreadable):
			return lease, err
		case !first || ctx.Err() != nil:
		case err == nil || isConflict(err):
			slog.InfoContext(ctx, "standing by until the active replica stops or falls silent", "lease", c.lock.Name)
		default:
			slog.WarnContext(ctx, "cannot take the lease of the "+c.lock.Name+", retrying", "error", err)
		}
		if !ctxtime.Sleep(ctx, c.lock.Duration/pollsPerDuration) {
			return nil, ctx.Err()
		}
	}
}

// tryAcquire returns no lease and no error if another replica holds the lease.
func (c *Candidate) tryAcquire(ctx context.Context) (*Lease, error) {
	seen, err := c.Observe(ctx)
	if err != nil || !seen.Free && !seen.Expired {
		return nil, err
	}
	return c.Take(ctx)
}
