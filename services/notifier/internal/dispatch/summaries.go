package dispatch

import (
	"context"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/summary"
)

const (
	summaryInterval = 20 * time.Second
	// maxSummaryDelay is how late a summary may be if no notifier ran when it was due.
	maxSummaryDelay = 24 * time.Hour
)

// sendSummaries offers each weekly summary to its channels when it is due. After a restart it does so again, and a
// channel knows by the id whether it has posted it.
func (d *dispatcher) sendSummaries(ctx context.Context) error {
	offered := map[string]time.Time{}
	for clock.Sleep(ctx, d.Clock, summaryInterval) {
		for _, settings := range d.receivers.Summaries {
			due, err := settings.Last(d.Clock.Now())
			if err == nil && d.Clock.Since(due) <= maxSummaryDelay && !due.Equal(offered[settings.Name]) {
				offered[settings.Name], err = due, d.offerSummary(ctx, settings, due)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *dispatcher) offerSummary(ctx context.Context, settings config.Summary, due time.Time) error {
	content, err := summary.Read(ctx, d.Bus, settings, due, d.statusOf)
	if err != nil {
		return err
	}
	for _, name := range settings.To {
		if p := d.pipeline(d.receivers.Queue(name)); p.Channel != nil {
			p.OfferSummary(event.Hash("summary", settings.Name, due.Format(time.DateOnly)), content)
		}
	}
	return nil
}

// statusOf returns who is on a finding, and the silence that covers a share of it.
func (d *dispatcher) statusOf(f *v1.Finding, share match.Scope) send.Status {
	status := send.Status{PageURL: d.shared.PageURL(f.GetId())}
	status.Ack, _ = d.sources.Ack(f.GetId())
	silences := d.currentSilences()
	if s, found := silences.Get(silences.Covering(f, share)); found {
		status.Silence = &s
	}
	return status
}
