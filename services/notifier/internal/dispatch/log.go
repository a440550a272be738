package dispatch

import (
	"context"
	"log/slog"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
)

// logDelay lets a delivery finish before it is logged, which spares the entry that says it is pending.
const logDelay = 250 * time.Millisecond

// keepLogged publishes the deliveries in the delivery log. It begins by reading the log, so it also makes up for what
// an earlier leader had not written.
func (d *dispatcher) keepLogged(ctx context.Context) error {
	log, err := deliverylog.Open(ctx, d.Bus)
	if err != nil {
		return err
	}
	if err := log.DiscardOld(ctx); err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "the delivery log will take no new entries while it is full", "error", err)
	}
	err = log.Watch(ctx, bus.StopWhenCaughtUp, func(_ string, e *deliverylog.Entry) error {
		if e == nil {
			return nil
		}
		if p := d.existingPipeline(e.Destination); p != nil {
			p.Queue.SetLogged(*e)
		}
		return nil
	})
	if err != nil {
		return err
	}
	d.log.Store(log)

	active := time.NewTicker(deliverylog.ActiveInterval)
	defer active.Stop()
	err = log.SetActive(ctx)
	for err == nil && ctxtime.Sleep(ctx, logDelay) && d.Lease.Await(ctx) == nil {
		if err := d.writeLog(ctx, log); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-d.unlogged:
		case <-active.C:
			err = log.SetActive(ctx)
		}
	}
	return err
}

func (d *dispatcher) writeLog(ctx context.Context, log *deliverylog.Log) error {
	put := func(ctx context.Context, e deliverylog.Entry) error {
		if err := d.Lease.Await(ctx); err != nil {
			return err
		}
		return log.Put(ctx, e)
	}
	for _, p := range d.allPipelines() {
		if err := p.Queue.Log(ctx, put); err != nil {
			return err
		}
	}
	return nil
}
