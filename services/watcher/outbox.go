package watcher

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

const (
	// An event takes about eventOverhead plus eventGrowth times its encoded size in memory.
	eventOverhead = 512
	eventGrowth   = 3
	// maxBatch limits how many inputs have their events published together.
	maxBatch = 256
	// A list waits while more than throttleBytes are buffered, but for at most maxThrottle after each page.
	throttleBytes = 1 << 20
	maxThrottle   = 2 * time.Second
	// flushTimeout is how long a stopping watcher keeps publishing. Its successor observes the rest again.
	flushTimeout = 5 * time.Second
)

// outbox buffers events, in order, until NATS has stored them.
//
// When it is full it blocks, and drops nothing. The watches then wait, which makes the API server's watch history a
// second buffer. Changes are lost only once that has run out too, and the source then reports a gap.
type outbox struct {
	// ctx ends flushTimeout after the watcher's own context.
	ctx      context.Context
	queue    chan *batch
	capacity *semaphore.Weighted
	size     int64
	used     atomic.Int64
	done     chan struct{}
}

// batch holds events, and an estimate of the memory that they take.
type batch struct {
	events []event.Event
	size   int64
}

func openOutbox(ctx context.Context, publish func(context.Context, []event.Event) error, size int64) *outbox {
	flushing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(flushTimeout, giveUp) })
	o := &outbox{
		ctx:      flushing,
		queue:    make(chan *batch, size/eventOverhead),
		capacity: semaphore.NewWeighted(size),
		size:     size,
		done:     make(chan struct{}),
	}
	go o.drain(publish)
	return o
}

var warnBufferFull = rate.Sometimes{Interval: time.Minute}

func (o *outbox) add(events []event.Event) {
	if len(events) == 0 {
		return
	}
	b := &batch{events: events}
	for _, e := range events {
		b.size += int64(eventOverhead + eventGrowth*proto.Size(e.Data))
	}
	b.size = min(b.size, o.size)
	if acquired := o.capacity.TryAcquire(b.size); !acquired {
		late := time.AfterFunc(time.Second, func() {
			warnBufferFull.Do(func() { slog.Warn("the buffer is full, so the watches wait until NATS stores its events") })
		})
		defer late.Stop()
		if err := o.capacity.Acquire(o.ctx, b.size); err != nil {
			return
		}
	}
	o.addUsed(b.size)
	select {
	case o.queue <- b:
	case <-o.done:
	}
}

func (o *outbox) addUsed(bytes int64) {
	o.used.Add(bytes)
	bufferBytes.Add(float64(bytes))
}

// throttle waits briefly for the buffer to drain. A list would otherwise fill the whole buffer, and an urgent change
// would have to queue behind it.
func (o *outbox) throttle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxThrottle)
	defer cancel()
	for ctx.Err() == nil && o.used.Load() > throttleBytes {
		ctxtime.Sleep(ctx, 5*time.Millisecond)
	}
}

func (o *outbox) drain(publish func(context.Context, []event.Event) error) {
	defer close(o.done)
	for b := range o.queue {
		for range min(len(o.queue), maxBatch) {
			next := <-o.queue
			b.events, b.size = append(b.events, next.events...), b.size+next.size
		}
		// Publishing fails only after flushTimeout. Stop there, because a later heartbeat would make the next watcher resume
		// past the events that were dropped.
		if o.ctx.Err() != nil {
			return
		}
		if err := publish(o.ctx, b.events); err != nil {
			return
		}
		for _, e := range b.events {
			publishedTotal.WithLabelValues(e.Type.Short()).Inc()
		}
		o.addUsed(-b.size)
		o.capacity.Release(b.size)
	}
}

// close returns once everything is stored, or flushTimeout after the outbox's context ended.
func (o *outbox) close() {
	close(o.queue)
	<-o.done
}
