package dispatch

import (
	"context"
	"log/slog"

	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
)

// resendKeyPrefix begins the key of a request that an earlier release left in the notifier's own bucket.
const resendKeyPrefix = "resend."

// followResends carries out the requests to resend.
func (d *dispatcher) followResends(ctx context.Context, caughtUp func()) error {
	return deliverylog.ServeResends(ctx, d.Bus, func() error {
		caughtUp()
		return nil
	}, func(r deliverylog.Resend) error { return d.resend(ctx, r) })
}

// resend stores what a request changes before it returns, since the request is then removed.
func (d *dispatcher) resend(ctx context.Context, r deliverylog.Resend) error {
	count := 0
	for _, p := range d.allPipelines() {
		count += p.Queue.Resend(r)
	}
	slog.InfoContext(ctx, "resending parked deliveries", "count", count, "by", r.By)
	return d.flush(ctx)
}

// resendStored carries out the requests that were in the notifier's own bucket.
func (d *dispatcher) resendStored(ctx context.Context, records []kvrecord.Record) error {
	for _, record := range records {
		var request deliverylog.Resend
		ok, err := record.Decode(&request)
		if ok {
			err = d.resend(ctx, request)
		}
		if err == nil {
			err = d.store.Delete(ctx, record.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
