package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	refreshInterval = time.Minute
	// repeatResolved is how long a resolved alert is sent again.
	repeatResolved = 5 * time.Minute
)

func (f *forwarder) keepRefreshed(ctx context.Context) {
	for f.shared.AwaitLease(ctx) == nil {
		f.refresh(ctx)
		clock.Sleep(ctx, f.clock, refreshInterval)
	}
}

// refresh sends the alerts again. A failure shows with each open finding, since its alert ends unless one works soon.
func (f *forwarder) refresh(ctx context.Context) {
	f.sending.Lock()
	defer f.sending.Unlock()
	alerts := f.currentAlerts()
	if len(alerts) == 0 {
		return
	}
	err := f.attempt(ctx, "refresh", nil, func(ctx context.Context) error { return f.refresher.Refresh(ctx, alerts) })
	if ctx.Err() != nil {
		return
	}
	f.Queue.Update(func(tx delivery.Tx) {
		for d := range tx.All() {
			if err == nil {
				tx.ClearError(d)
			} else if !d.LastSent.Resolved {
				tx.SetError(d, fmt.Errorf("cannot refresh the alert: %w", err))
			}
		}
	})
}

// currentAlerts lists the findings that the receiver should still know of.
func (f *forwarder) currentAlerts() (alerts []send.Alert) {
	f.Queue.Update(func(tx delivery.Tx) {
		for d := range tx.All() {
			over := d.LastSent.Resolved && f.clock.Since(d.Updated) >= repeatResolved
			if d.LastSent.Revision > 0 && !over {
				alerts = append(alerts, send.Alert{Event: d.Latest.Event, LastSent: d.LastSent, SilencedBy: d.ActiveSilence()})
			}
		}
	})
	return alerts
}
