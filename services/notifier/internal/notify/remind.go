package notify

import (
	"cmp"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
)

// planReminders plans a reply in each thread that has findings whose reminder is due. The reply is stored before it is
// posted, and is then the record that its findings have had their reminder.
func (w *channelWorker) planReminders(tx delivery.Tx) {
	due := tx.TakeReminders()
	if len(due) == 0 {
		return
	}
	reminded := map[string]bool{}
	for _, m := range w.messages.byID {
		for _, e := range m.Entries {
			if m.Reminder {
				reminded[e.Key] = true
			}
		}
	}
	byThread := map[string]*message{}
	for _, d := range due {
		shownIn := w.messages.byFinding[d.Key()]
		if shownIn == nil || reminded[d.Key()] {
			continue
		}
		thread := cmp.Or(shownIn.Parent, shownIn.ID)
		m := byThread[thread]
		if m == nil || len(m.Entries) >= w.limits.PageSize {
			m = w.messages.create(tx, reply)
			m.Parent, m.Reminder, byThread[thread] = thread, true, m
		}
		m.Entries = append(m.Entries, entry{Key: d.Key(), LastSent: d.LastSent})
	}
}

// inReply reports whether a reply should tell of a finding. A reminder leaves out one that was resolved, acknowledged
// or silenced while it waited.
func inReply(m *message, d *delivery.Delivery) bool {
	return !m.Reminder || !d.UnattendedSince.IsZero()
}
