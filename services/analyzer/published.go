package analyzer

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// serverSkew allows for the clocks of the NATS servers that lead different streams.
const serverSkew = time.Minute

// published is the output that earlier owners stored after the checkpoint. Folding that stretch again yields the same
// events, and JetStream drops repeats for only two minutes.
type published struct {
	messageIDs map[string]struct{}
	// unclaimed holds, by id, the last event of each finding that the fold has not produced again.
	unclaimed map[string]event.Event
}

// claim notes that the fold has produced an event, and reports whether it is stored already.
func (p *published) claim(e event.Event) bool {
	if p == nil {
		return false
	}
	delete(p.unclaimed, findingOf(e).GetId())
	_, found := p.messageIDs[bus.MessageID(e)]
	return found
}

func (p *published) note(msg bus.Stored) error {
	p.messageIDs[msg.Headers().Get(jetstream.MsgIDHeader)] = struct{}{}
	return nil
}

func (p *published) noteFinding(msg bus.Stored) error {
	if e, err := bus.Decode(msg); err == nil {
		if f := findingOf(e); f.GetRevision() >= findingOf(p.unclaimed[f.GetId()]).GetRevision() {
			p.unclaimed[f.GetId()] = e
		}
	}
	return p.note(msg)
}

// orphans lists the unclaimed findings that are still open.
func (p *published) orphans() (open []*v1.Finding) {
	for _, id := range slices.Sorted(maps.Keys(p.unclaimed)) {
		if e := p.unclaimed[id]; e.Type != event.FindingResolved {
			open = append(open, findingOf(e))
		}
	}
	return open
}

// readPublished also brings the bucket of open findings up to date, since its last writer may have died halfway.
func (p *partition) readPublished(ctx context.Context) (*published, error) {
	var since time.Time
	if !p.at.Stored.IsZero() {
		since = p.at.Stored.Add(-serverSkew)
	}
	found := &published{messageIDs: map[string]struct{}{}, unclaimed: map[string]event.Event{}}
	runs := bus.Position{Stream: event.RunsStream, Filter: subjects("runs", p.name), Since: since, HeadersOnly: true}
	if err := p.Bus.Scan(ctx, runs, bus.Stop, found.note); err != nil {
		return nil, err
	}
	findings := bus.Position{Stream: event.FindingsStream, Filter: subjects("findings", p.name), Since: since}
	err := p.Bus.Scan(ctx, findings, bus.Stop, found.noteFinding)
	for _, e := range found.unclaimed {
		p.outbox.open.note(e)
	}
	return found, err
}

// findingOf returns nil for an event of another kind.
func findingOf(e event.Event) *v1.Finding {
	f, _ := e.Data.(*v1.Finding)
	return f
}
