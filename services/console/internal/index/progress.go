package index

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// checkpoints names the bucket that holds each source's checkpoint.
const checkpoints = "checkpoints"

// checkpoint says how far the file has a source.
type checkpoint struct {
	// Created is when the stream was created. It is zero if the stream is missing.
	Created time.Time `json:"created"`
	// Sequence is the last that was read, and Stored the time of its message.
	Sequence uint64    `json:"sequence"`
	Stored   time.Time `json:"stored"`
	// Deleted is how many messages were missing between the stream's first and last when they were last looked for.
	Deleted int `json:"deleted"`
}

func (t *transaction) checkpoint(s *source) (c checkpoint) {
	if data := t.bucket(checkpoints).Get([]byte(s.stream)); data != nil {
		t.check(json.Unmarshal(data, &c))
	}
	return c
}

// advance makes a change to the file together with the checkpoint that it leads to.
func (x *Index) advance(s *source, c checkpoint, change func(*transaction)) error {
	err := x.write(func(t *transaction) {
		change(t)
		data, err := json.Marshal(c)
		t.check(err)
		t.check(t.bucket(checkpoints).Put([]byte(s.stream), data))
	})
	if err == nil {
		s.update(func(p *progress) { p.checkpoint = c })
	}
	return err
}

// progress compares what the index has of a source with what NATS has.
type progress struct {
	checkpoint
	// info is what NATS last said of the stream. It is nil if the stream is missing.
	info *jetstream.StreamInfo
	// answered is when that was. failing means that NATS has not answered since.
	answered time.Time
	failing  bool
	// caughtUp is false until the stored messages have been read, and again while they are read anew.
	caughtUp bool
	// lagging means that a message has been waiting for longer than pollInterval.
	lagging bool
	// drained is a sequence up to which nothing is left to read, even if the last messages have been removed.
	drained uint64
	// forgotten is a sequence before which the file has nothing.
	forgotten uint64
}

func (p *progress) reached() uint64 { return max(p.Sequence, p.drained) }

// isOf reports whether the file holds the messages of this stream, and not of an earlier one of its name.
func (p *progress) isOf(info *jetstream.StreamInfo) bool {
	if info == nil {
		return p.Created.IsZero()
	}
	return p.Created.Equal(info.Created)
}

// hasNewGaps reports whether messages were removed from the middle of a stream. In a bucket they always are.
func (s *source) hasNewGaps(p *progress, info *jetstream.StreamInfo) bool {
	return s.bucket == "" && info != nil && info.State.NumDeleted > p.Deleted
}

func (s *source) snapshot() progress {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.progress
}

func (s *source) update(change func(*progress)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change(&s.progress)
	close(s.advanced)
	s.advanced = make(chan struct{})
}

func (s *source) await(ctx context.Context, done func(*progress) bool) error {
	for {
		s.mutex.Lock()
		isDone, advanced := done(&s.progress), s.advanced
		s.mutex.Unlock()
		if isDone {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// describe asks NATS for the state of a source's stream. The result is nil if the stream is missing.
func (x *Index) describe(ctx context.Context, s *source) (info *jetstream.StreamInfo, _ error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	stream, err := x.opts.Bus.Stream(ctx, s.stream)
	if err == nil {
		info = stream.CachedInfo()
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("%w: %w", query.ErrUnavailable, err)
	}
	s.update(func(p *progress) { p.info, p.answered, p.failing = info, time.Now(), false })
	return info, nil
}

func (s *source) signalDescribed() {
	select {
	case s.described <- struct{}{}:
	default:
	}
}

// poll notices what no message announces: that NATS is gone, or that a stream has lost messages or was replaced.
func (x *Index) poll(ctx context.Context, s *source) {
	var previous *jetstream.StreamInfo
	for ctxtime.Sleep(ctx, x.pollInterval) {
		info, err := x.describe(ctx, s)
		s.update(func(p *progress) {
			p.failing = err != nil
			p.lagging = previous != nil && p.isOf(previous) && p.reached() < previous.State.LastSeq
		})
		previous = info
		s.signalDescribed()
	}
}

// sync waits until the index has a source as it is now.
func (x *Index) sync(ctx context.Context, s *source) error {
	info, err := x.describe(ctx, s)
	if err != nil {
		return err
	}
	has := func(p *progress) bool {
		return p.caughtUp && p.isOf(info) && !s.hasNewGaps(p, p.info) &&
			(info == nil || p.reached() >= info.State.LastSeq && p.forgotten >= info.State.FirstSeq)
	}
	if p := s.snapshot(); has(&p) {
		return nil
	}
	s.signalDescribed()
	return s.await(ctx, has)
}

// freshTimeout bounds how long a query waits for a bucket.
const freshTimeout = 2 * time.Second

// refresh waits for what people have written to some buckets, through any replica or command, so that it shows in the
// very next read. It does not wait for one that Status already reports as cut off or far behind.
func (x *Index) refresh(ctx context.Context, buckets ...*source) {
	ctx, cancel := context.WithTimeout(ctx, freshTimeout)
	defer cancel()
	var waiting sync.WaitGroup
	for _, s := range buckets {
		if p := s.snapshot(); x.opts.Bus.Conn.IsConnected() && !p.failing && !p.lagging {
			waiting.Go(func() { _ = x.sync(ctx, s) }) // An old answer is better than none.
		}
	}
	waiting.Wait()
}
