package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// snapshot is a message as of one moment. It is sent without the queue's lock, while the findings move on.
type snapshot struct {
	content send.Message
	// entries and totals become the message's own once the content is sent.
	entries []entry
	totals  send.Totals
	// traces are the trace contexts of the events that the request delivers.
	traces []string
}

func (x *messageIndex) snapshot(tx delivery.Tx, m *message) snapshot {
	s := snapshot{content: send.Message{ID: fmt.Sprintf("%s-%d", m.ID, m.Reposts), Ref: m.Ref}}
	if parent := x.byID[m.Parent]; parent != nil {
		s.content.Thread = parent.Ref
	}
	for _, e := range m.Entries {
		d := tx.Get(e.Key)
		if d == nil {
			continue
		}
		if m.Kind != reply {
			e.LastSent = d.AsSent()
		} else if inReply(m, d) {
			s.content.Changes = append(s.content.Changes, x.change(m, e, d))
		}
		s.entries = append(s.entries, e)
		if m.Kind == reply || tx.IsPending(d) {
			s.traces = append(s.traces, d.TraceParent)
		}
	}
	s.content.PageURL = consoleurl.Absolute(x.shared.ConsoleURL, consoleurl.Home)
	switch m.Kind {
	case single:
		x.fillSingle(tx, &s.content, m)
	case stormDigest, standingDigest:
		s.content.Digest = x.digest(tx, m)
		s.totals = s.content.Digest.Totals()
	case reply:
		if len(s.content.Changes) == 1 {
			s.content.PageURL = s.content.Changes[0].PageURL
		}
	case summary:
		s.content.Summary = m.summary
	}
	return s
}

func (x *messageIndex) change(m *message, e entry, d *delivery.Delivery) send.Change {
	change := send.Change{Before: e.LastSent, Finding: d.Finding(), PageURL: x.shared.PageURL(d.Finding().GetId())}
	if d.Commit != nil && d.Commit.Revision != e.LastSent.Commit {
		change.Commit = d.Commit
	}
	if m.Reminder {
		change.Unacknowledged = max(d.RemindedAfter, x.shared.Clock.Since(d.UnattendedSince).Truncate(time.Minute))
	}
	return change
}

func (x *messageIndex) status(tx delivery.Tx, d *delivery.Delivery) send.Status {
	status := tx.Status(d)
	status.PageURL = x.shared.PageURL(d.Finding().GetId())
	return status
}

func (x *messageIndex) digest(tx delivery.Tx, m *message) *send.Digest {
	digest := &send.Digest{
		Standing: m.Kind == standingDigest, Page: m.Page, Entries: findingsOf(tx, m), Status: map[string]send.Status{},
	}
	pages := []*message{m}
	if m.Page == 1 {
		pages = x.pages(m)
		digest.All = findingsOf(tx, pages...)
	}
	for _, page := range pages {
		for _, d := range deliveriesOf(tx, page) {
			digest.Status[d.Finding().GetId()] = x.status(tx, d)
		}
	}
	if m.posted() {
		digest.Shown = m.Totals
	}
	return digest
}

func (x *messageIndex) fillSingle(tx delivery.Tx, content *send.Message, m *message) {
	d := tx.Get(m.Entries[0].Key)
	content.Finding, content.Status = d.Finding(), x.status(tx, d)
	content.Recurrences, content.EscalatedAfter = m.Recurrences, d.EscalatedAfter
	if m.posted() {
		content.Shown = m.Entries[0].LastSent
	}
	if span := telemetry.SpanContext(d.Latest.TraceParent, ""); span.IsSampled() {
		content.TraceURL = strings.ReplaceAll(x.shared.TraceURL, config.TraceIDPlaceholder, span.TraceID().String())
	}
	for _, key := range m.Earlier {
		_, id, _ := strings.Cut(key, ".")
		content.Earlier = append(content.Earlier, id)
	}
}
