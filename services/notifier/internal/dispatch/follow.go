package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/lease"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
)

const firstRetry, maxRetry = time.Second, time.Minute

// startFollowing starts the work that goes with delivery, and that must never hold up an alert.
func (d *dispatcher) startFollowing(ctx context.Context) {
	d.keepTrying(ctx, "write the delivery log", d.keepLogged)
	d.keepTrying(ctx, "carry out a click", d.followClicks)
	if d.sources.usesGit {
		d.keepTrying(ctx, "read the commits", d.followCommits)
	}
	acksRead := d.keepFollowing(ctx, "read the acknowledgements", d.followAcks)
	resendsRead := d.keepFollowing(ctx, "read the requests to resend", d.followResends)

	d.group.Go(func() error {
		if err := d.resendStored(ctx, d.storedResends); err != nil {
			return err
		}
		// A drain must not end before what was waiting for it.
		if !closes(ctx, acksRead) || !closes(ctx, resendsRead) {
			return nil
		}
		return d.drain(ctx)
	})
	d.group.Go(func() error {
		if d.Drain == nil && closes(ctx, acksRead) {
			d.keepTrying(ctx, "escalate a finding", d.followUp)
			d.keepTrying(ctx, "make a weekly summary", d.sendSummaries)
		}
		return nil
	})
}

// keepTrying runs work, and runs it again if it fails. Only the loss of the lease ends the dispatcher.
func (d *dispatcher) keepTrying(ctx context.Context, what string, work func(context.Context) error) {
	d.group.Go(func() error {
		for pause := firstRetry; ; pause = min(2*pause, maxRetry) {
			began := d.Clock.Now()
			err := work(ctx)
			if err == nil || ctx.Err() != nil {
				return nil
			}
			if errors.Is(err, lease.ErrLost) {
				return err
			}
			if d.Clock.Since(began) > maxRetry {
				pause = firstRetry
			}
			slog.WarnContext(ctx, "cannot "+what+", retrying", "error", err)
			clock.Sleep(ctx, d.Clock, pause)
		}
	})
}

// keepFollowing is keepTrying for work that reads a bucket. The result is closed once it has caught up or failed.
func (d *dispatcher) keepFollowing(
	ctx context.Context, what string, follow func(ctx context.Context, caughtUp func()) error,
) <-chan struct{} {
	read := make(chan struct{})
	caughtUp := sync.OnceFunc(func() { close(read) })
	d.keepTrying(ctx, what, func(ctx context.Context) error {
		defer caughtUp()
		return follow(ctx, caughtUp)
	})
	return read
}

// closes waits for a channel to be closed. It reports false if ctx ended first.
func closes(ctx context.Context, c <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-c:
	}
	return ctx.Err() == nil
}

// signal leaves a value in a channel, unless it has one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
