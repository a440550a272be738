package analyzer

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// serverSkew allows for the clocks of the NATS servers that lead different streams.
const serverSkew = time.Minute

// published holds the message ids of the output that earlier owners stored after the checkpoint. Folding that stretch
// again yields the same events, and JetStream drops repeats for only two minutes.
type published map[string]struct{}

func (p published) has(e event.Event) bool {
	if len(p) == 0 {
		return false
	}
	_, found := p[bus.MessageID(e)]
	return found
}

func (p published) note(msg bus.Stored) error {
	p[msg.Headers().Get(jetstream.MsgIDHeader)] = struct{}{}
	return nil
}

// readPublished also brings the bucket of open findings up to date, since its last writer may have died halfway.
func (p *partition) readPublished(ctx context.Context) (published, error) {
	var since time.Time
	if !p.at.Stored.IsZero() {
		since = p.at.Stored.Add(-serverSkew)
	}
	ids := published{}
	runs := bus.Position{Stream: event.RunsStream, Filter: subjects("runs", p.name), Since: since, HeadersOnly: true}
	if err := p.Bus.Scan(ctx, runs, bus.Stop, ids.note); err != nil {
		return nil, err
	}
	latest := map[string]event.Event{}
	findings := bus.Position{Stream: event.FindingsStream, Filter: subjects("findings", p.name), Since: since}
	err := p.Bus.Scan(ctx, findings, bus.Stop, func(msg bus.Stored) error {
		if e, err := bus.Decode(msg); err == nil {
			if f := findingOf(e); f.GetRevision() >= findingOf(latest[f.GetId()]).GetRevision() {
				latest[f.GetId()] = e
			}
		}
		return ids.note(msg)
	})
	for _, e := range latest {
		p.outbox.open.note(e)
	}
	return ids, err
}

// findingOf returns nil for an event of another kind.
func findingOf(e event.Event) *v1.Finding {
	f, _ := e.Data.(*v1.Finding)
	return f
}
