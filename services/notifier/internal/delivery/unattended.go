package delivery

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Unattended returns a copy of each delivery whose finding is open, and has been neither acknowledged nor silenced for
// at least a duration.
func (q *Queue) Unattended(atLeast time.Duration) (list []*Delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, d := range q.deliveries {
		if !d.UnattendedSince.IsZero() && q.opts.Clock.Since(d.UnattendedSince) >= atLeast {
			list = append(list, new(*d))
		}
	}
	slices.SortFunc(list, BySequence)
	return list
}

// Copy returns a copy of the delivery with a key, or nil.
func (q *Queue) Copy(key string) *Delivery {
	q.mu.Lock()
	defer q.mu.Unlock()
	if d := q.deliveries[key]; d != nil {
		return new(*d)
	}
	return nil
}

// inheritWait has a new finding go on with the wait of those that it supersedes, so that a better diagnosis does not
// put off a reminder or an escalation.
func (q *Queue) inheritWait(d *Delivery, a Arrival) {
	for _, id := range a.Event.Finding().GetSupersedes() {
		symptom := q.deliveries[Key(a.Event.Partition, id)]
		if symptom == nil || symptom.UnattendedSince.IsZero() {
			continue
		}
		if d.UnattendedSince.IsZero() || symptom.UnattendedSince.Before(d.UnattendedSince) {
			d.UnattendedSince = symptom.UnattendedSince
		}
	}
}

// Remind makes a delivery's one reminder fall due, if people here have had a duration to acknowledge the finding.
func (q *Queue) Remind(key string, after time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	d := q.deliveries[key]
	if d == nil || d.RemindedAfter > 0 || d.UnattendedSince.IsZero() || d.LastSent.Revision == 0 || d.IsMerged {
		return
	}
	if q.opts.Clock.Since(d.UnattendedSince) >= after && q.opts.Clock.Since(d.Told) >= after {
		d.Reminded, d.RemindedAfter = q.opts.Clock.Now(), after
		q.reminders[key] = d
		q.changed(d)
	}
}

// TakeReminders returns the deliveries whose reminder has fallen due since the last call. After a restart, it returns
// them all again.
func (tx Tx) TakeReminders() []*Delivery {
	due := slices.SortedFunc(maps.Values(tx.q.reminders), BySequence)
	clear(tx.q.reminders)
	return due
}

// Escalate takes the finding of another queue's delivery, which nobody has acknowledged for a duration. No event may
// be offered to any queue between the making of that copy and the end of the call.
//
// The new delivery is stored before it can be sent. No event in the stream would bring it back after a crash, so its
// message would be forgotten and then sent again.
func (q *Queue) Escalate(ctx context.Context, to Store, from *Delivery, after time.Duration) error {
	q.mu.Lock()
	d, exists := q.deliveries[from.key]
	if exists && d.State() == Silenced && d.EscalatedAfter == 0 {
		// One team has silenced its share here, and the share that is passed on is another's.
		d.EscalatedAfter = after
		q.refresh(d)
		q.changed(d)
	}
	if !exists {
		d = &Delivery{
			Destination: q.opts.Name, Latest: from.Latest, Sequence: from.Sequence, TraceParent: from.TraceParent,
			Updated: q.opts.Clock.Now(), EscalatedAfter: after, key: from.key,
		}
	}
	q.mu.Unlock()
	if exists {
		return nil
	}
	if err := q.put(ctx, to, d); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.deliveries[d.key] = d
	q.refresh(d)
	q.changed(d)
	return nil
}
