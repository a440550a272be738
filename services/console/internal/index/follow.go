package index

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	bolt "go.etcd.io/bbolt"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

const (
	// A transaction holds the pages that it changes in memory, so its size is bounded.
	batchMessages = 128
	batchBytes    = 1 << 20
	// batchWait is how long a batch may take to fill.
	batchWait = 50 * time.Millisecond
	// batchesPerRelease is how many batches are written before the pages that they read are released.
	batchesPerRelease = 8
	// retryWait is the pause after a fault, and warnInterval spaces out the log lines of one that lasts.
	retryWait    = 250 * time.Millisecond
	warnInterval = 30 * time.Second
	// stalledAfter is how long a source may lag with no message coming, before its consumer is replaced.
	stalledAfter = 5 * time.Second
)

// errAgain ends a pass that is to be followed by another at once.
var errAgain = errors.New("the stream must be looked at again")

// follow keeps the index up to date with a source until ctx ends.
func (x *Index) follow(ctx context.Context, s *source) {
	var warned time.Time
	for ctx.Err() == nil {
		err := (&pass{x: x, source: s}).run(ctx)
		if errors.Is(err, errAgain) || ctx.Err() != nil {
			continue
		}
		if time.Since(warned) > warnInterval {
			warned = time.Now()
			slog.WarnContext(ctx, "the console cannot follow a stream, retrying", "stream", s.stream, "error", err)
		}
		ctxtime.Sleep(ctx, retryWait)
	}
}

// pass reads a source for as long as one consumer lives. It begins with messages that the file has already: the last
// one, which shows that the stream is still the same, or all, to find those that have gone.
type pass struct {
	x *Index
	*source
	// began is the state of the stream when the pass began.
	began *jetstream.StreamInfo
	// seen is the last sequence that came, and seenAt when that was.
	seen    uint64
	seenAt  time.Time
	stored  time.Time
	drained bool
	batches int
}

// message has no record if the file has it already, or if no query reads it.
type message struct {
	bus.Stored
	record *record
}

func (p *pass) run(ctx context.Context) (err error) {
	if p.began, err = p.x.describe(ctx, p.source); err != nil {
		return err
	}
	at := p.snapshot()
	if !at.isOf(p.began) || p.began != nil && p.began.State.LastSeq < at.Sequence {
		return p.startOver(ctx)
	}
	if p.began == nil {
		p.update(func(p *progress) { p.caughtUp = true })
		return cmp.Or(p.await(ctx, func(p *progress) bool { return p.info != nil }), errAgain)
	}
	if p.bucket == "" && !p.hasNewGaps(&at, p.began) {
		p.seen = max(at.Sequence, 1) - 1
	}
	if p.hasNewGaps(&at, p.began) || at.reached() < p.began.State.LastSeq {
		p.update(func(p *progress) { p.caughtUp = false })
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cursor, err := p.x.opts.Bus.Open(ctx, bus.Position{Stream: p.stream, After: p.seen})
	if err != nil {
		return err
	}
	cursor.Reopened = func(context.Context, uint64) error { return errAgain }
	isEmpty, messages := cursor.Pending() == 0, make(chan message, batchMessages)
	go func() {
		defer cursor.Close()
		cancel(p.receive(ctx, cursor, at.Sequence, messages))
	}()
	p.seenAt = time.Now()
	if err = p.forgetExpired(ctx, p.began); err == nil && isEmpty {
		err = p.finishCatchingUp(ctx)
	}
	for err == nil {
		select {
		case first := <-messages:
			err = p.apply(ctx, p.gather(first, messages))
		case <-p.described:
			err = p.compare(ctx)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// receive decodes the new messages while the last batch is being written.
func (p *pass) receive(ctx context.Context, cursor *bus.Cursor, known uint64, messages chan<- message) error {
	for {
		stored, err := cursor.Next(ctx)
		if err != nil {
			return err
		}
		m := message{Stored: stored}
		if m.Sequence > known {
			m.record = p.decode(stored)
		}
		select {
		case messages <- m:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// gather waits for more activity even if none is pending, since that is frequent and nobody waits for it.
func (p *pass) gather(last message, messages <-chan message) []message {
	batch, size, timeout := []message{last}, len(last.Data()), time.After(batchWait)
	for len(batch) < batchMessages && size < batchBytes && (last.Pending > 0 || p.source == p.x.activity) {
		select {
		case last = <-messages:
			batch, size = append(batch, last), size+len(last.Data())
		case <-timeout:
			return batch
		}
	}
	return batch
}

func (p *pass) apply(ctx context.Context, batch []message) error {
	at := p.snapshot().checkpoint
	next := at
	var records []*record
	for _, m := range batch {
		if m.Sequence > p.seen+1 && p.seen < at.Sequence {
			if err := p.forget(ctx, p.seen+1, m.Sequence); err != nil {
				return err
			}
		}
		p.seen, p.stored, p.seenAt = m.Sequence, m.Time, time.Now()
		if m.Sequence == at.Sequence && !at.Stored.IsZero() && !m.Time.Equal(at.Stored) {
			return p.startOver(ctx)
		}
		if m.Sequence <= at.Sequence {
			continue
		}
		next.Sequence, next.Stored = m.Sequence, m.Time
		if m.record != nil {
			records = append(records, m.record)
		}
	}
	if next.Sequence > at.Sequence {
		err := p.x.advance(p.source, next, func(t *transaction) {
			for _, r := range records {
				t.add(p.source, r)
			}
		})
		if err != nil {
			return err
		}
		p.wrote(len(records))
	}
	if !p.drained && (batch[len(batch)-1].Pending == 0 || p.seen >= p.began.State.LastSeq) {
		return p.finishCatchingUp(ctx)
	}
	return nil
}

func (p *pass) wrote(records int) {
	if records > batchMessages/2 {
		if p.batches++; p.batches%batchesPerRelease == 0 {
			p.x.file.release()
		}
	}
}

// finishCatchingUp is called when the messages that were stored at the start have come.
func (p *pass) finishCatchingUp(ctx context.Context) error {
	next := p.snapshot().checkpoint
	next.Deleted = p.began.State.NumDeleted
	// The last messages that the file has are gone from the stream.
	lostEnd := p.seen < next.Sequence
	if lostEnd {
		if err := p.forget(ctx, p.seen+1, math.MaxUint64); err != nil {
			return err
		}
		next.Sequence, next.Stored = p.seen, p.stored
	}
	if err := p.x.advance(p.source, next, func(*transaction) {}); err != nil {
		return err
	}
	if lostEnd {
		// The next pass looks further back, and decodes all that follows the new checkpoint.
		return errAgain
	}
	p.drained = true
	p.update(func(at *progress) { at.caughtUp, at.lagging, at.drained = true, false, p.began.State.LastSeq })
	return nil
}

// compare acts on what NATS last said of the stream.
func (p *pass) compare(ctx context.Context) error {
	at := p.snapshot()
	switch {
	case !at.isOf(at.info), p.drained && p.hasNewGaps(&at, at.info), at.lagging && time.Since(p.seenAt) > stalledAfter:
		return errAgain
	case p.bucket == "" && at.info.State.NumDeleted < at.Deleted:
		// Gaps have aged out, and must not hide new ones.
		at.Deleted = at.info.State.NumDeleted
		if err := p.x.advance(p.source, at.checkpoint, func(*transaction) {}); err != nil {
			return err
		}
	}
	return p.forgetExpired(ctx, at.info)
}

func (p *pass) forgetExpired(ctx context.Context, info *jetstream.StreamInfo) error {
	first := info.State.FirstSeq
	if first <= p.snapshot().forgotten {
		return nil
	}
	if err := p.forget(ctx, 0, first); err != nil {
		return err
	}
	p.update(func(p *progress) { p.forgotten = first })
	return nil
}

// startOver forgets all of a stream that was deleted, replaced or restored.
func (p *pass) startOver(ctx context.Context) error {
	if p.snapshot().Sequence > 0 {
		slog.WarnContext(ctx, "a stream was deleted or replaced, so the console reads it anew", "stream", p.stream)
	}
	p.update(func(p *progress) { p.caughtUp, p.drained, p.forgotten = false, 0, 0 })
	// No stream was created at this time, so a pass that is cut short here is started over too.
	if err := p.x.advance(p.source, checkpoint{Created: time.Unix(0, 0)}, func(*transaction) {}); err != nil {
		return err
	}
	if err := p.forget(ctx, 0, math.MaxUint64); err != nil {
		return err
	}
	var next checkpoint
	if p.began != nil {
		next.Created = p.began.Created
	}
	return cmp.Or(p.x.advance(p.source, next, func(*transaction) {}), errAgain)
}

// forget removes the records from one sequence up to, but not including, another.
func (p *pass) forget(ctx context.Context, from, until uint64) error {
	for ctx.Err() == nil {
		var sequences []uint64
		err := p.x.file.View(func(tx *bolt.Tx) error {
			c := tx.Bucket([]byte(p.log)).Cursor()
			for key, _ := c.Seek(seqKey(from)); key != nil && len(sequences) < batchMessages; key, _ = c.Next() {
				seq := binary.BigEndian.Uint64(key)
				if seq >= until {
					break
				}
				sequences = append(sequences, seq)
			}
			return nil
		})
		if err != nil || len(sequences) == 0 {
			return err
		}
		err = p.x.write(func(t *transaction) {
			for _, seq := range sequences {
				if r := t.record(p.source, seq); r != nil {
					t.remove(p.source, r)
				}
			}
		})
		if err != nil {
			return err
		}
		p.wrote(len(sequences))
	}
	return context.Cause(ctx)
}
