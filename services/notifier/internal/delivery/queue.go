package delivery

import (
	"sync"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// Options sets up a Queue.
type Options struct {
	// Name identifies the queue and its records, and Label stands for it in metrics.
	Name, Label string
	Clock       clock.Clock
	// Scope returns the share of a finding that sends it here. Silences must cover all of that to hold it back.
	Scope func(f *v1.Finding, escalated bool) match.Scope
	// Sources may be nil.
	Sources Sources
	// Edits says that the destination's messages can be changed, and so follow each change of a finding's status.
	Edits bool
	// KeepOpening keeps a finding's first event until it is sent, even if later ones arrive.
	KeepOpening bool
	// FIFO lines up the pending deliveries for Tx.Next.
	FIFO bool
	// OnChange is called when there is something to Flush, and OnForget with the key of each finding that is
	// forgotten. They must not block.
	OnChange func()
	OnForget func(key string)
}

// Queue holds the deliveries of one destination.
type Queue struct {
	opts Options
	wake chan struct{}
	// flushing keeps an older copy of a delivery from being stored after a newer one.
	flushing sync.Mutex

	mu         sync.Mutex
	deliveries map[string]*Delivery
	silences   silence.Set
	// pending holds the deliveries in that state, and ready those of them that Tx.Next has yet to return.
	pending map[string]*Delivery
	ready   []*Delivery
	// unsaved holds the keys of the deliveries that were changed or forgotten since the last Flush.
	unsaved map[string]bool
	// unlogged holds those that were changed or forgotten since the last Log, and reminders those that
	// Tx.TakeReminders has yet to return.
	unlogged, reminders map[string]*Delivery
	// holdUp is a copy of a pending delivery that has failed, or nil.
	holdUp *Delivery
}

// NewQueue returns an empty queue.
func NewQueue(opts Options) *Queue {
	return &Queue{
		opts: opts, wake: make(chan struct{}, 1),
		deliveries: map[string]*Delivery{}, pending: map[string]*Delivery{}, unsaved: map[string]bool{},
		unlogged: map[string]*Delivery{}, reminders: map[string]*Delivery{},
	}
}

// Wake receives a value when there may be new work. Only one receiver gets it.
func (q *Queue) Wake() <-chan struct{} { return q.wake }

// Arrival is a finding event as the notifier received it.
type Arrival struct {
	Event       event.Event
	Sequence    uint64
	TraceParent string
}

// Key returns the key of the event's finding.
func (a Arrival) Key() string { return Key(a.Event.Partition, a.Event.Finding().GetId()) }

// Offer takes an event that was routed here. It also takes any later event of a finding that once was, whatever the
// routes say by then. It ignores a revision that it has passed. It reports whether the event waits to be sent.
func (q *Queue) Offer(a Arrival, routed bool) (pending bool) {
	f, key := a.Event.Finding(), a.Key()
	q.mu.Lock()
	defer q.mu.Unlock()
	d := q.deliveries[key]
	switch {
	case d == nil && (!routed || send.Resolved(f)):
		return false
	case d == nil:
		d = &Delivery{Destination: q.opts.Name, Sequence: a.Sequence, key: key}
		q.deliveries[key] = d
		q.inheritWait(d, a)
	case f.GetRevision() <= d.Finding().GetRevision():
		return false
	case q.opts.KeepOpening && d.LastSent.Revision == 0 && d.Opening == nil:
		d.Opening = new(d.Latest)
	}
	d.Latest, d.TraceParent = Event{a.Event}, a.TraceParent
	d.Updated, d.IsParked = q.opts.Clock.Now(), false
	q.refresh(d)
	q.changed(d)
	return d.State() == Pending
}

// Resend gives the selected deliveries another try, if they are parked. It returns how many those are.
func (q *Queue) Resend(r deliverylog.Resend) (count int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, d := range q.deliveries {
		if d.IsParked && r.Picks(d.Finding().GetId(), d.Destination) {
			d.IsParked, d.ResentBy, d.ResentAt = false, r.By, q.opts.Clock.Now()
			d.clearFailure()
			q.changed(d)
			count++
		}
	}
	return count
}

// Counts returns how many deliveries are pending and how many are parked.
func (q *Queue) Counts() (pending, parked int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, d := range q.deliveries {
		if d.State() == Parked {
			parked++
		}
	}
	return len(q.pending), parked
}

// changed must follow every change to a delivery. Like the methods below, it needs the lock.
func (q *Queue) changed(d *Delivery) {
	q.unsaved[d.key], q.unlogged[d.key] = true, d
	q.opts.OnChange()
	q.schedule(d)
	q.signal()
}

// schedule keeps pending and ready in step with the state of a delivery.
func (q *Queue) schedule(d *Delivery) {
	if d.State() != Pending || q.deliveries[d.key] != d {
		delete(q.pending, d.key)
		return
	}
	if q.pending[d.key] == nil {
		q.pending[d.key] = d
		d.pendingSince = q.opts.Clock.Now()
	}
	if q.opts.FIFO && !d.scheduled {
		d.scheduled = true
		q.ready = append(q.ready, d)
	}
}

func (q *Queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}
