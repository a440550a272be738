package runner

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

// published is the output that earlier owners stored after the checkpoint. Analyzing the same activity again yields
// the same events, which must not be published twice, and JetStream drops duplicates for only two minutes.
type published struct {
	messageIDs map[string]struct{}
	// unmatched holds, by id, the last event of each finding that the rule engine has not produced again.
	unmatched map[string]event.Event
	// stateLost is true if the checkpoint, or activity that an earlier owner may have read, is lost.
	stateLost bool
}

// match records that the rule engine has produced the event, so that its finding is no orphan.
func (p *published) match(e event.Event) { delete(p.unmatched, e.Finding().GetId()) }

// contains reports whether the event is stored already.
func (p *published) contains(e event.Event) bool {
	_, found := p.messageIDs[bus.MessageID(e)]
	return found
}

func (p *published) add(msg bus.Stored) error {
	p.messageIDs[msg.Headers().Get(jetstream.MsgIDHeader)] = struct{}{}
	return nil
}

func (p *published) addFinding(msg bus.Stored) error {
	if e, err := bus.Decode(msg); err == nil {
		if f := e.Finding(); f.GetRevision() >= p.unmatched[f.GetId()].Finding().GetRevision() {
			p.unmatched[f.GetId()] = e
		}
	}
	return p.add(msg)
}

// orphans lists the unmatched findings that are still open. There are none unless state was lost.
func (p *published) orphans() (open []*v1.Finding) {
	if !p.stateLost {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(p.unmatched)) {
		if e := p.unmatched[id]; e.Type != event.FindingResolved {
			open = append(open, e.Finding())
		}
	}
	return open
}

// readPublished reads the output since the position. It also writes those findings to the bucket of open findings,
// since the last owner may have died between publishing one and writing it there.
func (p *partition) readPublished(ctx context.Context) (*published, error) {
	var since time.Time
	if !p.position.Stored.IsZero() {
		since = p.position.Stored.Add(-serverSkew)
	}
	found := &published{messageIDs: map[string]struct{}{}, unmatched: map[string]event.Event{}}
	for _, stream := range []string{event.RunsStream, event.DeploysStream} {
		from := bus.Position{Stream: stream, Filter: event.Filter(stream, p.name), Since: since, HeadersOnly: true}
		if err := p.Bus.Scan(ctx, from, bus.StopWhenCaughtUp, found.add); err != nil {
			return nil, err
		}
	}
	findings := bus.Position{
		Stream: event.FindingsStream,
		Filter: event.Filter(event.FindingsStream, p.name),
		Since:  since,
	}
	err := p.Bus.Scan(ctx, findings, bus.StopWhenCaughtUp, found.addFinding)
	for _, e := range found.unmatched {
		p.outbox.open.add(e)
	}
	return found, err
}
