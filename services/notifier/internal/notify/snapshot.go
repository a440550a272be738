package notify

import (
	"fmt"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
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
		if m.Kind == reply {
			s.content.Changes = append(s.content.Changes, send.Change{Before: e.LastSent, Finding: d.Finding()})
		} else {
			e.LastSent = send.AsSent(d.Finding())
		}
		s.entries = append(s.entries, e)
		if m.Kind == reply || tx.IsPending(d) {
			s.traces = append(s.traces, d.TraceParent)
		}
	}
	switch m.Kind {
	case single:
		x.fillSingle(&s.content, m, tx.Get(m.Entries[0].Key))
	case stormDigest, standingDigest:
		s.content.Digest = &send.Digest{Standing: m.Kind == standingDigest, Page: m.Page, Entries: findingsOf(tx, m)}
		if m.Page == 1 {
			s.content.Digest.All = findingsOf(tx, x.pages(m)...)
			s.totals = s.content.Digest.Totals()
		}
	case reply:
	}
	return s
}

func (x *messageIndex) fillSingle(content *send.Message, m *message, d *delivery.Delivery) {
	content.Finding, content.Recurrences = d.Finding(), m.Recurrences
	if span := telemetry.SpanContext(d.Latest.TraceParent, ""); span.IsSampled() {
		content.TraceURL = strings.ReplaceAll(x.shared.TraceURL, config.TraceIDPlaceholder, span.TraceID().String())
	}
	for _, key := range m.Earlier {
		_, id, _ := strings.Cut(key, ".")
		content.Earlier = append(content.Earlier, id)
	}
}
