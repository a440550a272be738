package runner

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
	// readAhead is how many messages may be decoded ahead of the rule engine.
	readAhead = 256
	// maxDecoders is enough to keep one rule engine busy.
	maxDecoders = 4
)

// errRewound says that the stream's sequence numbers are being used again, so reading must resume by time.
var errRewound = errors.New("the activity stream was replaced or lost its newest messages")

// message is a stored event on its way to the rule engine. Wait for decoded before reading event and err.
type message struct {
	bus.Stored
	decoded sync.WaitGroup
	event   event.Event
	err     error
}

// reader delivers a partition's activity in stream order, and decodes it in parallel.
//
// It reads through a bus.Cursor, not a durable consumer, because the position must be exactly that of the checkpoint.
// A durable consumer's position is stored apart from the rule engine's state, and a crash would leave the two at odds.
type reader struct {
	Options
	partition string
	// out is closed once the input is drained.
	out      chan *message
	toDecode chan *message
	position position
	gaps     gapDetector
}

func newReader(opts Options, partition string, from position) *reader {
	return &reader{
		Options:   opts,
		partition: partition,
		out:       make(chan *message, readAhead),
		toDecode:  make(chan *message, readAhead),
		position:  from,
		gaps:      gapDetector{bus: opts.Bus, partition: partition},
	}
}

func (r *reader) run(ctx context.Context) error {
	var decoders sync.WaitGroup
	defer decoders.Wait()
	defer close(r.toDecode)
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
		err = r.readLive(ctx, live)
	}
	if ctx.Err() != nil || !isClosed(r.Drain) {
		return err
	}
	// To drain, read the rest with a new consumer, which knows exactly how many messages are left.
	deliver := func(stored bus.Stored) error { return r.deliver(ctx, stored) }
	if err := r.Bus.Scan(ctx, r.remaining(), bus.StopWhenCaughtUp, deliver); err != nil {
		return err
	}
	close(r.out)
	return nil
}

// remaining selects the partition's messages after the last one that was delivered.
func (r *reader) remaining() bus.Position {
	return bus.Position{
		Stream: event.ActivityStream,
		Filter: event.Filter(event.ActivityStream, r.partition),
		After:  r.position.Sequence,
	}
}

// readLive reads until live ends. A message that it has already read is still delivered, unless ctx ends too.
func (r *reader) readLive(ctx, live context.Context) error {
	from := r.remaining()
	if err := r.gaps.checkStream(live, r.position); errors.Is(err, errRewound) {
		from.After, from.Since = 0, r.position.Stored.Add(time.Nanosecond)
		r.position.Sequence = 0
	} else if err != nil {
		return err
	}
	cursor, err := r.Bus.Open(live, from)
	if err != nil {
		return err
	}
	defer cursor.Close()
	cursor.Reopened = func(ctx context.Context, _ uint64) error { return r.gaps.checkStream(ctx, r.position) }
	for {
		msg, err := cursor.Next(live)
		if errors.Is(err, bus.ErrIdle) {
			continue
		}
		if err != nil {
			return err
		}
		if err := r.deliver(ctx, msg); err != nil {
			return err
		}
	}
}

// deliver queues a message both for a decoder and, in order, for the rule engine.
func (r *reader) deliver(ctx context.Context, stored bus.Stored) error {
	next := position{stored.Sequence, stored.Time}
	damaged, err := r.gaps.checkStep(ctx, r.position, stored)
	if err != nil {
		return err
	}
	stored.AfterDamage = damaged
	msg := &message{Stored: stored}
	msg.decoded.Add(1)
	r.toDecode <- msg
	select {
	case r.out <- msg:
		r.position = next
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *reader) decode() {
	for msg := range r.toDecode {
		msg.event, msg.err = bus.Decode(msg.Stored)
		if msg.err == nil {
			correctTime(&msg.event, msg.Time, r.Drain == nil)
			msg.err = checkSender(&msg.event)
		}
		msg.decoded.Done()
	}
}
