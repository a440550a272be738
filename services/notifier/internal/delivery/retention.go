package delivery

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
)

const (
	day = 24 * time.Hour
	// FlapWindow is how soon after its resolution a problem must come back to reuse its message. A resolved finding is
	// kept whole for that long.
	FlapWindow = 30 * time.Minute
	// keepResolved equals the retention of activity, since an analyzer that restarts can repeat a revision that old.
	keepResolved = 3 * day
	// keepUnsent gives a person time to notice a parked delivery.
	keepUnsent = 14 * day
	// keepOpen is how long an open finding may go unchanged before the analyzer is asked whether it still has it.
	keepOpen = 90 * day
	// MaxDeliveries bounds one queue.
	MaxDeliveries = 20_000
)

// GC forgets the deliveries that have outlived their retention, and ends the silences that have expired. Call it every
// minute or so.
func (q *Queue) GC() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.refreshAll()
	for _, d := range q.deliveries {
		age := q.opts.Clock.Since(d.Updated)
		switch {
		case !d.resolved():
			q.keepLogged(d)
		case age > keepUnsent, age > keepResolved && !d.unsent():
			q.forget(d)
		case age > FlapWindow && !d.unsent():
			q.compact(d)
		}
	}
	if extra := len(q.deliveries) - MaxDeliveries; extra > 0 {
		leastNeeded := slices.SortedFunc(maps.Values(q.deliveries), func(a, b *Delivery) int {
			return cmp.Or(cmp.Compare(priority(a), priority(b)), BySequence(a, b))
		})
		for _, d := range leastNeeded[:extra] {
			q.forget(d)
		}
	}
}

// priority ranks what a full queue gives up: first what is over, and last what is open and has not been sent.
func priority(d *Delivery) int {
	rank := 0
	if d.unsent() {
		rank++
	}
	if !d.resolved() {
		rank += 2
	}
	return rank
}

// ForgetAbandoned forgets the open findings whose resolution will never come, as when the analyzer's state was deleted.
// It asks mayBeOpen once a day about each finding that has not changed for keepOpen.
func (q *Queue) ForgetAbandoned(mayBeOpen func(id string) bool) {
	stale := func(d *Delivery) bool { return !d.resolved() && q.opts.Clock.Since(d.Updated) > keepOpen }
	suspects := map[*Delivery]string{}
	q.Update(func(tx Tx) {
		for d := range tx.All() {
			if stale(d) && q.opts.Clock.Since(d.confirmedOpen) > day {
				suspects[d] = d.Finding().GetId()
			}
		}
	})
	for d, id := range suspects {
		open := mayBeOpen(id)
		q.Update(func(Tx) {
			if open {
				d.confirmedOpen = q.opts.Clock.Now()
			} else if stale(d) {
				q.forget(d)
			}
		})
	}
}

func (q *Queue) forget(d *Delivery) {
	if d.unsent() {
		droppedTotal.WithLabelValues(q.opts.Label).Inc()
		slog.Error("dropped a delivery that was too old, or one too many",
			"destination", q.opts.Name, "finding", d.Finding().GetId())
	}
	delete(q.deliveries, d.key)
	delete(q.reminders, d.key)
	q.opts.OnForget(d.key)
	q.changed(d)
}

// compact keeps only what is needed for the finding's line in a digest, and to recognize a repeated event.
func (q *Queue) compact(d *Delivery) {
	f := d.Finding()
	if f.GetFix() == nil && len(f.GetEvidence())+len(f.GetAffected())+len(f.GetMoreApplications()) == 0 {
		return
	}
	f = proto.CloneOf(f)
	f.Evidence, f.Fix, f.Affected, f.Subscriptions = nil, nil, nil, nil
	f.MoreApplications, f.MoreNamespaces = nil, nil
	d.Latest.Data, d.Opening = f, nil
	q.changed(d)
}
