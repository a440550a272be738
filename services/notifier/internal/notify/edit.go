package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// replyInterval spaces the replies that stand in for the edits of one message, in a channel that cannot edit. It
// doubles with each recurrence of the problem.
const replyInterval = 10 * time.Second

// nextToEdit returns the message that has been out of date for longest. A digest's totals come after all entries.
func (w *channelWorker) nextToEdit(tx delivery.Tx) *message {
	var best *message
	var bestSince time.Time
	for d := range tx.Pending() {
		m := w.messages.byFinding[d.Key()]
		if m == nil || !m.posted() || best != nil && !d.PendingSince().Before(bestSince) {
			continue
		}
		if w.editor != nil || w.pacer.due(nextReplyTime(m)) {
			best, bestSince = m, d.PendingSince()
		}
	}
	if best != nil {
		return best
	}
	for first := range w.messages.changedDigests {
		if w.editor != nil && first.posted() && w.messages.totalsChanged(tx, first) {
			return first
		}
		delete(w.messages.changedDigests, first)
	}
	return nil
}

func nextReplyTime(m *message) time.Time {
	const enoughDoublings = 8
	return m.Sent.Add(min(replyInterval<<min(m.Recurrences, enoughDoublings), delivery.FlapWindow))
}

// edit brings a posted message up to date, and plans a reply if the change deserves one.
func (w *channelWorker) edit(ctx context.Context, m *message, s snapshot) error {
	// If a new entry were shown but not stored, a restart would show it a second time elsewhere.
	if m.unsaved {
		if err := w.messages.save(ctx, m); err != nil {
			return err
		}
	}
	if w.editor != nil {
		err := w.attempt(ctx, "edit", s.traces, func(ctx context.Context) error { return w.editor.Edit(ctx, s.content) })
		if err != nil {
			w.editFailed(ctx, m, err)
			return nil
		}
	}
	// The reply is stored before the message's entries move on, and its id comes from the old entries. So a crash
	// neither loses the reply nor doubles it.
	var planned *message
	mention := w.needsMention(ctx, s.content)
	w.Queue.Update(func(tx delivery.Tx) { planned = w.planReply(tx, m, s, mention) })
	if planned != nil {
		if err := w.messages.save(ctx, planned); err != nil {
			return err
		}
	}
	if err := w.adopt(ctx, m, s); err != nil {
		return err
	}
	return w.requestSucceeded(ctx, m)
}

func (w *channelWorker) editFailed(ctx context.Context, m *message, err error) {
	if errors.Is(err, send.ErrGone) {
		w.planRepost(m)
		return
	}
	pause := w.requestFailed(ctx, m, err)
	w.pacer.pauseEdits(pause)
	if resultOf(err) == resultThrottled {
		w.pacer.pauseAccountEdits(pause)
	}
}

// planRepost has a message that was deleted from the channel posted anew.
func (w *channelWorker) planRepost(m *message) {
	w.shared.forget(m)
	m.Ref, m.Sent = nil, time.Time{}
	m.Reposts++
	w.Queue.Update(func(tx delivery.Tx) {
		w.messages.insert(tx, m)
		w.messages.reconcile(tx, m)
	})
}

// needsMention reports whether an edit has added a commit whose author should be notified.
func (w *channelWorker) needsMention(ctx context.Context, m send.Message) bool {
	mentioner, ok := w.editor.(send.Mentioner)
	isNew := m.Commit != nil && m.Commit.Revision != m.Shown.Commit
	return ok && isNew && !send.Resolved(m.Finding) && !m.Attended() && mentioner.Mentions(ctx, m.Commit)
}

// planReply returns a new reply about what changes between a message and its snapshot, or nil if none is needed.
func (w *channelWorker) planReply(tx delivery.Tx, m *message, s snapshot, mention bool) *message {
	var changed []entry
	for _, before := range m.Entries {
		d := tx.Get(before.Key)
		i := slices.IndexFunc(s.entries, func(after entry) bool { return after.Key == before.Key })
		if d != nil && i >= 0 && (mention || w.deservesReply(m, d, before.LastSent, s.entries[i].LastSent)) {
			changed = append(changed, before)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	first := changed[0].LastSent
	id := event.Hash(m.ID, first.ID, fmt.Sprint(first.Revision)+first.Commit)
	if w.messages.byID[id] != nil {
		return nil
	}
	planned := &message{
		ID: id, Kind: reply, Destination: w.Name, Created: w.clock.Now(),
		Parent: cmp.Or(m.Parent, m.ID), Entries: changed,
	}
	w.messages.insert(tx, planned)
	return planned
}

// deservesReply reports whether people should be notified of a change.
func (w *channelWorker) deservesReply(m *message, d *delivery.Delivery, before, after send.LastSent) bool {
	canEdit := w.editor != nil
	switch {
	case before.Revision == 0:
		return false
	case after.Resolved:
		return !canEdit && !before.Resolved
	case d.SilencedBy != "":
		return false
	case before.Resolved && (!canEdit || m.Recurrences == 1):
		return true
	}
	return after.Severity > before.Severity || after.NewCause(before)
}
