package notify

import (
	"time"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// keepSummary is how long the record of a summary keeps it from being posted again.
const keepSummary = 7 * 24 * time.Hour

// OfferSummary has a channel post a summary, unless it has posted one with the same id in the last week. The content is
// not stored, so offer it again after a restart.
func (p *Pipeline) OfferSummary(id string, content *send.Summary) {
	p.Queue.Update(func(tx delivery.Tx) {
		p.summaries[id] = content
		tx.Wake()
	})
}

func (w *channelWorker) planSummaries(tx delivery.Tx) {
	for id, content := range w.summaries {
		m := w.messages.byID[id]
		if m == nil {
			m = &message{ID: id, Kind: summary, Destination: w.Name, Created: w.clock.Now()}
			w.messages.insert(tx, m)
		}
		if !m.posted() {
			m.summary = content
		}
	}
	clear(w.summaries)
}
