package dispatch

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/notify"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
)

const (
	// flushDelay lets a delivery finish before it is stored, which halves the writes and keeps them out of its way.
	flushDelay       = 50 * time.Millisecond
	lastFlushTimeout = 5 * time.Second
)

// position is how far the findings stream has been read.
type position struct {
	// offered is the last sequence that the queues have got.
	offered atomic.Uint64
	// stored is the last sequence that the next leader may skip.
	stored uint64
	// restoredFrom is when the position that this dispatcher began with was stored, by the clock of NATS.
	restoredFrom time.Time
}

func (d *dispatcher) restore(r kvrecord.Record) error {
	if r.HasPrefix(resendKeyPrefix) {
		d.storedResends = append(d.storedResends, r)
	}
	if r.Key != store.PositionKey {
		return notify.Restore(r, d.pipeline)
	}
	_, err := r.Decode(&d.position.stored)
	d.position.offered.Store(d.position.stored)
	if d.position.stored > 0 {
		d.position.restoredFrom = r.Time
	}
	return err
}

func (d *dispatcher) markDirty() {
	signal(d.dirty)
	signal(d.unlogged)
}

func (d *dispatcher) keepFlushed(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-d.dirty:
		}
		if !ctxtime.Sleep(ctx, flushDelay) {
			return nil
		}
		if err := d.flush(ctx); err != nil {
			return err
		}
	}
}

// flushLast stores what the requests that were in flight when ctx ended have changed.
func (d *dispatcher) flushLast(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastFlushTimeout)
	defer cancel()
	if err := d.flush(ctx); err != nil {
		slog.WarnContext(ctx, "cannot store the latest deliveries, so some may be repeated", "error", err)
	}
	if log := d.log.Load(); log != nil {
		// If this fails, the next leader makes up for it.
		_ = d.writeLog(ctx, log)
	}
}

// flush stores the position last, so that it never passes an event whose deliveries are not stored.
func (d *dispatcher) flush(ctx context.Context) error {
	d.flushing.Lock()
	defer d.flushing.Unlock()
	offered := d.position.offered.Load()
	for _, p := range d.allPipelines() {
		if err := p.Queue.Flush(ctx, d.store); err != nil {
			return err
		}
	}
	if offered == d.position.stored {
		return nil
	}
	value, err := kvrecord.Encode(offered)
	if err != nil {
		return err
	}
	if err := d.store.Put(ctx, store.PositionKey, value); err != nil {
		return err
	}
	d.position.stored = offered
	return nil
}
