package notify

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// forwarder passes events to a send.Sender. It sends first and stores afterwards, so nothing delays the request, and a
// crash causes a repeat rather than a loss.
type forwarder struct {
	*Pipeline
	// refresher is nil unless the receiver forgets what it is not told again.
	refresher send.Refresher
	// sending is held shared by each Send, and exclusively by a refresh. A refresh that overtook a resolution would
	// fire the alert again.
	sending sync.RWMutex
	// pausedUntil follows the receiver's Retry-After. The queue's lock guards it.
	pausedUntil time.Time
}

func newForwarder(p *Pipeline) *forwarder {
	f := &forwarder{Pipeline: p}
	f.refresher, _ = p.Sender.(send.Refresher)
	return f
}

func (f *forwarder) run(ctx, requests context.Context) {
	f.Queue.Update(delivery.Tx.SortReady)
	workers := send.Concurrency
	if f.Printed {
		workers = 1
	}
	var group sync.WaitGroup
	for range workers {
		group.Go(func() { f.work(ctx, requests) })
	}
	if f.refresher != nil {
		group.Go(func() { f.keepRefreshed(ctx) })
	}
	group.Wait()
}

func (f *forwarder) work(ctx, requests context.Context) {
	for d := f.next(ctx); d != nil; d = f.next(ctx) {
		retrying := f.forward(requests, d)
		if retrying {
			// This bounds the requests to a dead receiver, however many deliveries wait for it.
			clock.Sleep(ctx, f.clock, firstBackoff)
		}
	}
}

// next waits for a delivery to send. It returns nil when ctx ends.
func (f *forwarder) next(ctx context.Context) *delivery.Delivery {
	for f.shared.AwaitLease(ctx) == nil {
		var d *delivery.Delivery
		var pause time.Duration
		f.Queue.Update(func(tx delivery.Tx) {
			pause = f.pausedUntil.Sub(f.clock.Now())
			if pause <= 0 {
				d = tx.Next()
			}
		})
		if d != nil {
			return d
		}
		if pause > 0 {
			clock.Sleep(ctx, f.clock, pause)
			continue
		}
		select {
		case <-ctx.Done():
		case <-f.Queue.Wake():
		}
	}
	return nil
}

// forward makes one attempt at a delivery. It reports whether that failed and will be repeated after a back-off.
func (f *forwarder) forward(ctx context.Context, d *delivery.Delivery) (retrying bool) {
	f.sending.RLock()
	defer f.sending.RUnlock()

	var before *delivery.Delivery
	f.Queue.Update(func(tx delivery.Tx) {
		f.mute(tx, d)
		if tx.IsPending(d) {
			before = new(*d)
		} else {
			tx.Done(d)
		}
	})
	if before == nil {
		return false
	}

	e := cmp.Or(before.Opening, &before.Latest).Event
	err := f.attempt(ctx, "send", []string{before.TraceParent}, func(ctx context.Context) error {
		return f.Sender.Send(ctx, e, before.LastSent)
	})

	f.Queue.Update(func(tx delivery.Tx) {
		switch {
		case err == nil:
			tx.SetSent(d, send.AsSent(e.Finding()))
		case ctx.Err() == nil:
			retrying = f.retry(tx, d, err)
		}
		if !retrying {
			tx.Done(d)
		}
	})
	return retrying
}

// mute skips a change to a silenced alert, since to send it would fire the alert again. The first refresh after the
// silence carries the change.
func (f *forwarder) mute(tx delivery.Tx, d *delivery.Delivery) {
	if f.refresher != nil && tx.IsPending(d) && d.ActiveSilence() != "" {
		tx.SetSent(d, send.AsSent(d.Finding()))
	}
}

// retry records a failure. It reports whether the delivery now waits out a back-off of its own. A rate limit pauses the
// whole destination instead.
func (f *forwarder) retry(tx delivery.Tx, d *delivery.Delivery, err error) bool {
	tx.SetFailed(d, err)
	var throttled send.ThrottledError
	if errors.As(err, &throttled) {
		f.pausedUntil = f.clock.Now().Add(throttled.After)
		return false
	}
	if d.IsParked {
		return false
	}
	f.clock.AfterFunc(backoff(d.Attempts), func() {
		f.Queue.Update(func(tx delivery.Tx) { tx.Done(d) })
	})
	return true
}
