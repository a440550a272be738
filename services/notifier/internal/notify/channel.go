package notify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	// debouncePerPage is how long the worker lets events pile up, for each page of findings that is pending. Planning
	// holds the queue's lock for longer as the backlog grows, and to plan after every event of a storm would slow the
	// intake, and with it every other destination.
	debouncePerPage = 10 * time.Millisecond
	// gcInterval is how often the messages of forgotten findings are forgotten too.
	gcInterval = 10 * time.Minute
)

// stage is one step in planning messages. It takes the deliveries that have no message yet, deals with some of them or
// holds them back, and returns those that go on to the next stage.
type stage interface {
	Exec(tx delivery.Tx, waiting []*delivery.Delivery) []*delivery.Delivery
}

// request is work that the worker has picked with the queue locked, and does after unlocking it. It returns only the
// store's errors.
type request func(context.Context) error

// channelWorker keeps the messages of a send.Channel up to date, one request at a time.
type channelWorker struct {
	*Pipeline
	// editor is nil if the channel's messages cannot be changed. Replies then tell of what matters most.
	editor send.Editor
	limits send.Limits
	pacer  *pacer
	dedup  *dedupStage
	stages []stage

	// failures counts the requests that have failed in a row.
	failures int
	nextGC   time.Time
}

func newChannelWorker(p *Pipeline) *channelWorker {
	w := &channelWorker{Pipeline: p, limits: p.Channel.Limits()}
	w.editor, _ = p.Channel.(send.Editor)
	w.pacer = newPacer(p.shared, w.limits)

	canEdit := w.editor != nil
	reuse := reuseStage{messages: p.messages, canEdit: canEdit}
	digests := digester{messages: p.messages, clock: p.clock, canEdit: canEdit, pageSize: w.limits.PageSize}
	singles := newSingleBudget(p.messages, reuse, p.clock)
	w.dedup = &dedupStage{Pipeline: p}
	w.stages = []stage{
		w.dedup,
		reuse,
		waitStage{w.pacer},
		standingStage{digests, w.pacer},
		criticalStage{singles},
		floodStage{singles, digests, w.pacer},
	}
	return w
}

func (w *channelWorker) run(ctx, requests context.Context) error {
	w.Queue.Update(w.messages.rebuild)
	for w.shared.AwaitLease(ctx) == nil {
		var next request
		w.Queue.Update(func(tx delivery.Tx) {
			w.pacer.clearAlarm()
			w.plan(tx)
			w.planReminders(tx)
			w.planSummaries(tx)
			next = w.pick(tx)
			w.busy.Store(next != nil || w.pacer.hasAlarm())
		})
		if next == nil {
			w.wait(ctx)
			continue
		}
		if err := next(requests); err != nil && requests.Err() == nil {
			return err
		}
	}
	return nil
}

// wait returns when the queue has changed, or when something that had to wait can go on.
func (w *channelWorker) wait(ctx context.Context) {
	w.pacer.setAlarm(w.nextGC)
	select {
	case <-ctx.Done():
	case <-w.pacer.alarmRings():
	case <-w.Queue.Wake():
		var pages int
		w.Queue.Update(func(tx delivery.Tx) { pages = tx.PendingCount() / w.limits.PageSize })
		clock.Sleep(ctx, w.clock, time.Duration(pages)*debouncePerPage)
	}
}

// plan passes the findings that have no message through the stages.
func (w *channelWorker) plan(tx delivery.Tx) {
	var waiting []*delivery.Delivery
	for d := range tx.Pending() {
		if w.messages.byFinding[d.Key()] == nil {
			waiting = append(waiting, d)
		}
	}
	slices.SortFunc(waiting, delivery.BySequence)
	w.dedup.needsLookup = false
	for _, s := range w.stages {
		if len(waiting) == 0 {
			return
		}
		waiting = s.Exec(tx, waiting)
	}
}

// pick returns the next request, or nil if there is none that may be made now.
func (w *channelWorker) pick(tx delivery.Tx) request {
	if w.dedup.needsLookup && w.pacer.mayPost() {
		return w.lookUp
	}
	if m := w.nextToPost(tx); m != nil && w.pacer.mayPost() {
		s := w.messages.snapshot(tx, m)
		return func(ctx context.Context) error { return w.post(ctx, m, s) }
	}
	if m := w.nextToEdit(tx); m != nil {
		// In a channel that cannot edit, an edit makes no request. It only plans a reply.
		allowed := w.editor == nil || w.pacer.reserveEdit()
		if allowed {
			s := w.messages.snapshot(tx, m)
			return func(ctx context.Context) error { return w.edit(ctx, m, s) }
		}
	}
	if now := w.clock.Now(); !now.Before(w.nextGC) {
		w.nextGC = now.Add(gcInterval)
		return func(ctx context.Context) error { return w.messages.gc(ctx, w.Queue) }
	}
	return nil
}

// lookUp learns the channel's canonical name. A failure counts against the pending deliveries, which wait for it.
func (w *channelWorker) lookUp(ctx context.Context) error {
	err := w.dedup.lookUp(ctx)
	if err == nil || ctx.Err() != nil {
		return nil
	}
	w.record(ctx, err)
	w.Queue.Update(func(tx delivery.Tx) {
		pause := w.recordFailure(tx, slices.Collect(tx.Pending()), err)
		w.pacer.pausePosts(pause)
	})
	return nil
}

// requestFailed records that a request for a message failed, and returns how long to wait before the next request.
func (w *channelWorker) requestFailed(ctx context.Context, m *message, err error) (pause time.Duration) {
	if ctx.Err() != nil {
		return 0
	}
	switch resultOf(err) {
	case resultRefused:
		delete(w.messages.changedDigests, m)
		m.summary = nil
	case resultFailed:
		m.failures++
	case resultSent, resultThrottled:
	}
	w.Queue.Update(func(tx delivery.Tx) {
		affected := slices.DeleteFunc(deliveriesOf(tx, m), func(d *delivery.Delivery) bool {
			return m.Kind != reply && !tx.IsPending(d) || !inReply(m, d)
		})
		pause = w.recordFailure(tx, affected, err)
	})
	return pause
}

func (w *channelWorker) recordFailure(tx delivery.Tx, affected []*delivery.Delivery, err error) (pause time.Duration) {
	var throttled send.ThrottledError
	isThrottled := errors.As(err, &throttled)
	for _, d := range affected {
		tx.SetFailed(d, err)
		if !isThrottled {
			tx.Postpone(d)
		}
	}
	if isThrottled || errors.Is(err, send.ErrRefused) {
		return throttled.After
	}
	w.failures++
	// The first pause is twice the usual one, to give a post that timed out the time to land before it is looked for.
	return backoff(w.failures + 1)
}

// adopt makes a snapshot's entries the message's own. If an acknowledgement has come or gone, it first stores the
// deliveries. A new leader goes by their copies until it has read the acknowledgements, and would undo the change.
func (w *channelWorker) adopt(ctx context.Context, m *message, s snapshot) error {
	if m.Totals.Attended != s.totals.Attended || !slices.Equal(acknowledged(m.Entries), acknowledged(s.entries)) {
		if err := w.Queue.Flush(ctx, w.shared.Store); err != nil {
			return err
		}
	}
	m.Entries, m.Totals = s.entries, s.totals
	return nil
}

func acknowledged(entries []entry) (keys []string) {
	for _, e := range entries {
		if e.LastSent.Acknowledged {
			keys = append(keys, e.Key)
		}
	}
	return keys
}

// requestSucceeded stores that the channel shows a message as it stands, and updates its deliveries.
func (w *channelWorker) requestSucceeded(ctx context.Context, m *message) error {
	m.Sent, m.summary = w.clock.Now(), nil
	m.failures, w.failures = 0, 0
	if err := w.messages.save(ctx, m); err != nil {
		return err
	}
	w.Queue.Update(func(tx delivery.Tx) {
		w.messages.reconcile(tx, m)
		if m.Kind == reply {
			for _, d := range deliveriesOf(tx, m) {
				tx.ClearError(d)
			}
		}
	})
	return nil
}
