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
	// A fact takes about factOverhead plus factGrowth times its encoded size in memory.
	factOverhead = 512
	factGrowth   = 3
	// maxBatch bounds the inputs whose facts are published together.
	maxBatch  = 256
	paceBytes = 1 << 20
	maxPace   = 2 * time.Second
	// flushTime is how long a watcher that is stopping goes on publishing. The next one observes the rest again.
	flushTime = 5 * time.Second
)

// outbox holds facts, in order, until they are stored.
//
// When it is full it blocks, and drops nothing. The watches then wait, which makes the API server's history a second
// buffer: changes are lost only once that has run out too, and the source reports the gap.
type outbox struct {
	// ctx outlives the watcher's own by flushTime.
	ctx     context.Context
	parcels chan parcel
	room    *semaphore.Weighted
	size    int64
	used    atomic.Int64
	done    chan struct{}
}

type parcel struct {
	facts []event.Event
	size  int64
}

func openOutbox(ctx context.Context, publish func(context.Context, []event.Event) error, size int64) *outbox {
	flushing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(flushTime, giveUp) })
	o := &outbox{
		ctx: flushing, parcels: make(chan parcel, size/factOverhead), room: semaphore.NewWeighted(size), size: size, done: make(chan struct{}),
	}
	go o.drain(publish)
	return o
}

var complainOfFullBuffer = rate.Sometimes{Interval: time.Minute}

func (o *outbox) add(facts []event.Event) {
	if len(facts) == 0 {
		return
	}
	p := parcel{facts: facts}
	for _, fact := range facts {
		p.size += int64(factOverhead + factGrowth*proto.Size(fact.Data))
	}
	if p.size = min(p.size, o.size); !o.room.TryAcquire(p.size) {
		late := time.AfterFunc(time.Second, func() {
			complainOfFullBuffer.Do(func() { slog.Warn("the buffer is full, so the watches wait until NATS stores its facts") })
		})
		defer late.Stop()
		if o.room.Acquire(o.ctx, p.size) != nil {
			return
		}
	}
	o.use(p.size)
	select {
	case o.parcels <- p:
	case <-o.done:
	}
}

func (o *outbox) use(bytes int64) {
	o.used.Add(bytes)
	buffered.Add(float64(bytes))
}

// pace waits, though not for long, until little is left to publish. A list would otherwise fill the whole buffer, and
// a change that matters would queue behind it.
func (o *outbox) pace(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxPace)
	defer cancel()
	for waiting := true; waiting && o.used.Load() > paceBytes; {
		waiting = ctxtime.Sleep(ctx, 5*time.Millisecond)
	}
}

func (o *outbox) drain(publish func(context.Context, []event.Event) error) {
	defer close(o.done)
	for batch := range o.parcels {
		for range min(len(o.parcels), maxBatch) {
			next := <-o.parcels
			batch.facts, batch.size = append(batch.facts, next.facts...), batch.size+next.size
		}
		// It fails only once flushTime is over. A later heartbeat must not vouch for what was dropped.
		if o.ctx.Err() != nil || publish(o.ctx, batch.facts) != nil {
			return
		}
		for _, fact := range batch.facts {
			published.WithLabelValues(fact.Type.Short()).Inc()
		}
		o.use(-batch.size)
		o.room.Release(batch.size)
	}
}

// close returns once everything is stored, or flushTime after the outbox's context ended.
func (o *outbox) close() {
	close(o.parcels)
	<-o.done
}
