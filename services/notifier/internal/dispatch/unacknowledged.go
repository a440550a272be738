package dispatch

import (
	"context"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/notify"
)

// unacknowledgedInterval is how late a reminder or an escalation can be.
const unacknowledgedInterval = 10 * time.Second

// followUp reminds and escalates as the routes ask. Each delivery stores since when nobody has attended to it, so there
// is no timer to lose.
func (d *dispatcher) followUp(ctx context.Context) error {
	for clock.Sleep(ctx, d.Clock, unacknowledgedInterval) {
		for i, route := range d.receivers.Routes {
			for _, name := range route.To {
				from := d.existingPipeline(d.receivers.Queue(name))
				if from == nil {
					continue
				}
				d.remind(from, i, time.Duration(route.RemindAfter))
				if err := d.escalate(ctx, from, i, route.Escalate); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// remind makes the reminders of one route fall due in one channel.
func (d *dispatcher) remind(p *notify.Pipeline, route int, after time.Duration) {
	if after == 0 || p.Channel == nil {
		return
	}
	for _, waiting := range p.Queue.Unattended(after) {
		if waiting.RemindedAfter == 0 && d.concerns(route, waiting) {
			p.Queue.Remind(waiting.Key(), after)
		}
	}
}

// escalate passes on the findings that one route has sent to one destination in vain.
func (d *dispatcher) escalate(ctx context.Context, from *notify.Pipeline, route int, settings config.Escalate) error {
	if len(settings.To) == 0 {
		return nil
	}
	after := time.Duration(settings.After)
	for _, waiting := range from.Queue.Unattended(after) {
		for _, name := range settings.To {
			to := d.pipeline(d.receivers.Queue(name))
			there := to.Queue.Copy(waiting.Key())
			if there != nil && there.State() != delivery.Silenced || !d.concerns(route, waiting) {
				continue
			}
			if err := d.passOn(ctx, waiting.Key(), from, to, after); err != nil {
				return err
			}
		}
	}
	return nil
}

// passOn holds up the intake, which would otherwise not offer the finding's next event to its new destination.
func (d *dispatcher) passOn(ctx context.Context, key string, from, to *notify.Pipeline, after time.Duration) error {
	d.offering.Lock()
	defer d.offering.Unlock()
	latest := from.Queue.Copy(key)
	if latest == nil || latest.UnattendedSince.IsZero() {
		return nil
	}
	return to.Queue.Escalate(ctx, d.store, latest, after)
}

// concerns reports whether a route takes a share of a finding that is not silenced. The delivery may be unsilenced only
// for the sake of another route's share.
func (d *dispatcher) concerns(route int, waiting *delivery.Delivery) bool {
	share := d.receivers.RouteShare(route, waiting.Finding())
	return len(share) > 0 && d.currentSilences().Covering(waiting.Finding(), share) == ""
}
