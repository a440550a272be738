package delivery

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// parkAfter is how long a delivery may keep failing before it is parked.
const parkAfter = 24 * time.Hour

// Tx is access to a queue's deliveries while its lock is held. A Delivery may be read only during a call of Update, and
// changed only through these methods.
type Tx struct{ q *Queue }

// Update calls fn with the queue locked. The intake of events waits meanwhile, so fn must make no request.
func (q *Queue) Update(fn func(Tx)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	fn(Tx{q})
}

// Wake wakes the queue's worker.
func (tx Tx) Wake() { tx.q.signal() }

// Get returns the delivery with a key, or nil.
func (tx Tx) Get(key string) *Delivery { return tx.q.deliveries[key] }

// All returns every delivery, in no order.
func (tx Tx) All() iter.Seq[*Delivery] { return maps.Values(tx.q.deliveries) }

// Pending returns the pending deliveries, in no order.
func (tx Tx) Pending() iter.Seq[*Delivery] { return maps.Values(tx.q.pending) }

// PendingCount returns how many deliveries are pending.
func (tx Tx) PendingCount() int { return len(tx.q.pending) }

// IsPending reports whether a delivery is pending and has not been forgotten.
func (tx Tx) IsPending(d *Delivery) bool { return tx.q.pending[d.key] == d }

// BySequence orders deliveries as their findings first appeared in the stream.
func BySequence(a, b *Delivery) int { return cmp.Compare(a.Sequence, b.Sequence) }

// SortReady puts the deliveries that wait for Next in the order of the stream. They are restored in no order.
func (tx Tx) SortReady() { slices.SortFunc(tx.q.ready, BySequence) }

// Next returns the delivery that has waited longest, or nil. It does not return the same one again until Done is called
// for it, which keeps the events of one finding in order.
func (tx Tx) Next() *Delivery {
	q := tx.q
	if len(q.ready) == 0 {
		return nil
	}
	d := q.ready[0]
	q.ready[0] = nil
	q.ready = q.ready[1:]
	if len(q.ready) > 0 {
		q.signal()
	}
	return d
}

// Done ends the work on a delivery that Next returned, and lines it up again if it is still pending.
func (tx Tx) Done(d *Delivery) {
	d.scheduled = false
	tx.q.schedule(d)
	tx.q.signal()
}

// SetSent records what the destination has got.
func (tx Tx) SetSent(d *Delivery, sent send.LastSent) {
	now := tx.q.opts.Clock.Now()
	if sent.Revision > d.LastSent.Revision && !d.pendingSince.IsZero() {
		deliverySeconds.WithLabelValues(tx.q.opts.Label).Observe(now.Sub(d.pendingSince).Seconds())
	}
	if d.LastSent.Revision == 0 {
		d.Told = cmp.Or(d.Told, now)
	}
	if !tx.q.opts.Edits {
		d.Status = sent.Status
	}
	d.LastSent, d.Opening, d.pendingSince = sent, nil, now
	d.clearFailure()
	tx.q.changed(d)
}

// SetUnsent records that the destination has lost what it was sent, as when someone deletes a message.
func (tx Tx) SetUnsent(d *Delivery) {
	d.LastSent = send.LastSent{}
	tx.q.changed(d)
}

// SetMerged records that another message shows the finding.
func (tx Tx) SetMerged(d *Delivery) {
	if !d.IsMerged {
		d.IsMerged = true
		tx.q.changed(d)
	}
}

// SetFailed records a failed attempt, and parks the delivery if no other attempt can succeed.
func (tx Tx) SetFailed(d *Delivery, err error) {
	now := tx.q.opts.Clock.Now()
	d.Attempts++
	d.Error, d.FailingSince = err.Error(), cmp.Or(d.FailingSince, now)
	d.IsParked = errors.Is(err, send.ErrRefused) || now.Sub(d.FailingSince) > parkAfter
	tx.q.changed(d)
}

// SetError shows an error with a delivery that is up to date, without parking it. It keeps an earlier error.
func (tx Tx) SetError(d *Delivery, err error) {
	if d.Error == "" && d.State() == Delivered {
		d.Error, d.FailingSince = err.Error(), tx.q.opts.Clock.Now()
		tx.q.changed(d)
	}
}

// ClearError removes the error of a delivery that is up to date, once a reply or a refresh has worked.
func (tx Tx) ClearError(d *Delivery) {
	if d.Error != "" && d.State() == Delivered {
		d.clearFailure()
		tx.q.changed(d)
	}
}

// Postpone makes a delivery count as the one that has waited least, so that one which keeps failing holds up no other.
func (tx Tx) Postpone(d *Delivery) { d.pendingSince = tx.q.opts.Clock.Now() }
