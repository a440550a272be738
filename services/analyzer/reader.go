package analyzer

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

const (
	// readAhead is how many messages may be decoded ahead of the fold.
	readAhead = 256
	// maxDecoders is enough to keep one fold busy.
	maxDecoders = 4
)

// errRewound says that the stream's sequences no longer mean what they did.
var errRewound = errors.New("the activity stream was replaced or lost its newest messages")

// input is a message on its way to the fold. Wait for decoded before reading event and err.
type input struct {
	bus.Stored
	decoded sync.WaitGroup
	event   event.Event
	err     error
}

// reader delivers a partition's activity in stream order, and decodes it in parallel.
type reader struct {
	Options
	partition string
	// out is closed once the input is drained.
	out  chan *input
	work chan *input
	at   position
	gaps gaps
}

func newReader(opts Options, partition string, from position) *reader {
	return &reader{
		Options: opts, partition: partition, at: from,
		out: make(chan *input, readAhead), work: make(chan *input, readAhead),
		gaps: gaps{bus: opts.Bus, partition: partition},
	}
}

func (r *reader) run(ctx context.Context) error {
	var decoders sync.WaitGroup
	defer decoders.Wait()
	defer close(r.work)
	for range min(runtime.GOMAXPROCS(0), maxDecoders) {
		decoders.Go(r.decode)
	}

	live, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-r.Drain:
			cancel()
		case <-live.Done():
		}
	}()
	err := errRewound
	for errors.Is(err, errRewound) {
		err = r.follow(ctx, live)
	}
	if ctx.Err() != nil || !isClosed(r.Drain) {
		return err
	}
	// A new consumer knows exactly how much is left.
	rest := bus.Position{Stream: event.ActivityStream, Filter: subjects("activity", r.partition), After: r.at.Sequence}
	if err := r.Bus.Scan(ctx, rest, bus.Stop, func(msg bus.Stored) error { return r.pass(ctx, msg) }); err != nil {
		return err
	}
	close(r.out)
	return nil
}

// follow reads until live ends. A message that it has taken is passed on unless ctx ends.
func (r *reader) follow(ctx, live context.Context) error {
	from := bus.Position{Stream: event.ActivityStream, Filter: subjects("activity", r.partition), After: r.at.Sequence}
	if err := r.gaps.checkHistory(live, r.at); errors.Is(err, errRewound) {
		from.After, from.Since = 0, r.at.Stored.Add(time.Nanosecond)
		r.at.Sequence = 0
	} else if err != nil {
		return err
	}
	cursor, err := r.Bus.Open(live, from)
	if err != nil {
		return err
	}
	defer cursor.Close()
	cursor.Reopened = func(ctx context.Context, _ uint64) error { return r.gaps.checkHistory(ctx, r.at) }
	for {
		msg, err := cursor.Next(live)
		if errors.Is(err, bus.ErrIdle) {
			continue
		} else if err != nil {
			return err
		}
		if err := r.pass(ctx, msg); err != nil {
			return err
		}
	}
}

func (r *reader) pass(ctx context.Context, msg bus.Stored) error {
	next := position{msg.Sequence, msg.Time}
	if err := r.gaps.checkStep(ctx, r.at, next); err != nil {
		return err
	}
	in := &input{Stored: msg}
	in.decoded.Add(1)
	r.work <- in
	select {
	case r.out <- in:
		r.at = next
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *reader) decode() {
	for in := range r.work {
		if in.event, in.err = bus.Decode(in.Stored); in.err == nil {
			in.err = admit(&in.event, in.Time, r.Drain == nil)
		}
		in.decoded.Done()
	}
}
