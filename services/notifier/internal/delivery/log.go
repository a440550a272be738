package delivery

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
)

// logAgainAfter keeps the entry of an open finding from expiring in the delivery log.
const logAgainAfter = 7 * day

// entry returns what others may know of a delivery.
func (q *Queue) entry(d *Delivery) deliverylog.Entry {
	f := d.Finding()
	e := deliverylog.Entry{
		Finding: f.GetId(), Partition: d.Latest.Partition, Destination: d.Destination, State: d.State(),
		Updated: d.Updated.UTC(), Told: d.Told.UTC(), Escalated: d.EscalatedAfter > 0, Reminded: d.Reminded.UTC(),
		Silence: d.SilencedBy, ResentBy: d.ResentBy, ResentAt: d.ResentAt.UTC(),
	}
	if e.State != Silenced && e.State != Merged {
		e.Attempts, e.Error, e.FailingSince = d.Attempts, d.Error, d.FailingSince.UTC()
	}
	if e.State == Pending && e.Error == "" && q.holdUp != nil {
		e.Error, e.FailingSince = q.holdUp.Error, q.holdUp.FailingSince.UTC()
	}
	if d.unsent() {
		e.Severity, e.Summary = event.SeverityName(f.GetSeverity()), f.GetSummary()
		if q.deliveries[d.key] != d {
			e.State = deliverylog.Dropped
		}
	}
	return e
}

func hashOf(e deliverylog.Entry) string { return event.Hash(fmt.Sprint(e)) }

// SetLogged records that the delivery log has an entry, so that Log need not write it again.
func (q *Queue) SetLogged(e deliverylog.Entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if d := q.deliveries[Key(e.Partition, e.Finding)]; d != nil {
		d.logged, d.loggedAt = hashOf(e), q.opts.Clock.Now()
	}
}

// Log calls put with each entry that differs from what the delivery log has. Calls must not overlap.
func (q *Queue) Log(ctx context.Context, put func(context.Context, deliverylog.Entry) error) error {
	q.mu.Lock()
	q.noteHoldUp()
	changed := slices.Collect(maps.Values(q.unlogged))
	q.mu.Unlock()
	for _, d := range changed {
		q.mu.Lock()
		delete(q.unlogged, d.key)
		e, logged := q.entry(d), d.logged
		q.mu.Unlock()
		if hashOf(e) == logged {
			continue
		}
		if err := put(ctx, e); err != nil {
			q.mu.Lock()
			if q.unlogged[d.key] == nil {
				q.unlogged[d.key] = d
			}
			q.mu.Unlock()
			return err
		}
		q.SetLogged(e)
	}
	return nil
}

// noteHoldUp has the deliveries that have not had their turn show the failure that they wait behind. It keeps the first
// failure for as long as any lasts, so that each retry does not rewrite them all.
func (q *Queue) noteHoldUp() {
	var failing *Delivery
	for _, d := range q.pending {
		if d.Error != "" && (failing == nil || BySequence(d, failing) < 0) {
			failing = d
		}
	}
	if (failing == nil) == (q.holdUp == nil) {
		return
	}
	q.holdUp = nil
	if failing != nil {
		q.holdUp = new(*failing)
	}
	maps.Copy(q.unlogged, q.pending)
}

// keepLogged has the entry of an open finding written again now and then.
func (q *Queue) keepLogged(d *Delivery) {
	if !d.loggedAt.IsZero() && q.opts.Clock.Since(d.loggedAt) > logAgainAfter {
		d.logged, d.loggedAt, q.unlogged[d.key] = "", time.Time{}, d
	}
}
