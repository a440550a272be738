// Package notify brings each destination up to date with its queue of deliveries. A Pipeline does that for one
// destination, in one of two ways.
//
// A send.Sender is a program that takes events. The forwarder passes each on as it comes, and retries it if that fails.
//
// A send.Channel is a place where people read. The findings that have no message yet pass through these stages:
//
//	dedupStage      drops those that another name of the same channel shows
//	reuseStage      gives a finding the message of one that it supersedes or repeats
//	waitStage       holds the rest until the channel may take a post
//	standingStage   gathers the problems that were there before syncsleuth into a digest
//	criticalStage   gives critical findings a message each, while the budget lasts
//	floodStage      gives the others a message each or, in a storm, lines in a digest
//
// The stages only plan messages. The channelWorker then posts and edits them as fast as the pacer allows.
package notify

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// stopGrace lets a request finish when the pipeline is stopped, which spares the next start a repeat or a search.
const stopGrace = 3 * time.Second

// Shared is what all pipelines of one leader have in common.
type Shared struct {
	Store delivery.Store
	Clock clock.Clock
	// AwaitLease returns once this replica is sure that it still leads, or with the error of the context.
	AwaitLease func(context.Context) error
	// OnChange is called when a queue has something to flush. It must not block.
	OnChange func()
	// Scope returns the share of a finding that sends it to a destination.
	Scope func(destination string, f *v1.Finding, escalated bool) match.Scope
	// Sources may be nil.
	Sources delivery.Sources
	// Env gives the links to the console.
	send.Env
	// TraceURL is config.Notifier.TraceURL.
	TraceURL string

	owners owners
	// editLimiters maps a send.Rate to its *editLimiter.
	editLimiters sync.Map
	// posted maps the refKey of a message to its Posted.
	posted sync.Map
}

// Pipeline delivers to one destination. If the destination is not usable, the pipeline only keeps its queue.
type Pipeline struct {
	send.Destination
	Queue *delivery.Queue

	shared *Shared
	clock  clock.Clock
	health health
	// messages are those of a channel. Once Run is called, only its goroutine touches them.
	messages *messageIndex
	// busy says that a channel has work that no pending delivery stands for, such as a reply.
	busy atomic.Bool
	// summaries holds those that were offered and are not planned yet, by their ids. The queue's lock guards it.
	summaries map[string]*send.Summary
}

// New returns a pipeline with an empty queue.
func New(d send.Destination, shared *Shared) *Pipeline {
	if d.Usable() {
		declareMetrics(d.Label)
	}
	p := &Pipeline{Destination: d, shared: shared, clock: shared.Clock, messages: newMessageIndex(d.Name, shared)}
	p.busy.Store(d.Channel != nil)
	p.summaries = map[string]*send.Summary{}
	_, edits := d.Channel.(send.Editor)
	p.Queue = delivery.NewQueue(delivery.Options{
		Name: d.Name, Label: d.Label, Clock: shared.Clock,
		Scope:       func(f *v1.Finding, escalated bool) match.Scope { return shared.Scope(d.Name, f, escalated) },
		Sources:     shared.Sources,
		Edits:       edits,
		KeepOpening: d.Sender != nil && !d.Printed,
		FIFO:        d.Sender != nil,
		OnChange:    shared.OnChange,
		OnForget:    func(key string) { shared.owners.release(key, d.Name) },
	})
	return p
}

// Restore puts a stored delivery or message back into the pipeline that pipelineOf returns for its destination. It
// ignores any other record. It must not be called once a pipeline runs.
func Restore(r kvrecord.Record, pipelineOf func(destination string) *Pipeline) error {
	switch {
	case r.HasPrefix(delivery.KeyPrefix):
		d, err := delivery.Decode(r)
		if d != nil {
			pipelineOf(d.Destination).Queue.Restore(d)
		}
		return err
	case r.HasPrefix(messageKeyPrefix):
		m := new(message)
		ok, err := r.Decode(m)
		if ok {
			p := pipelineOf(m.Destination)
			p.messages.byID[m.ID] = m
			p.shared.owners.restore(m)
			p.shared.remember(m)
		}
		return err
	}
	return nil
}

// Offer passes an event to the queue. A channel that goes by its canonical name becomes the finding's owner at once, so
// that it wins over its aliases and the findings of one storm stay together.
func (p *Pipeline) Offer(a delivery.Arrival, routed bool) {
	pending := p.Queue.Offer(a, routed)
	if pending && p.Channel != nil && p.Canonical == nil {
		p.shared.owners.assign(a.Key(), p.Name, p.Name)
	}
}

// Run delivers until ctx ends. It returns an error only if the store does.
func (p *Pipeline) Run(ctx context.Context) error {
	// No request starts once ctx ends, and those in flight are abandoned when requests ends.
	requests, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	stop := context.AfterFunc(ctx, func() { p.clock.AfterFunc(stopGrace, abandon) })
	defer stop()

	switch {
	case p.Channel != nil:
		return newChannelWorker(p).run(ctx, requests)
	case p.Sender != nil:
		newForwarder(p).run(ctx, requests)
	}
	return nil
}

// Status is a pipeline at a glance.
type Status struct {
	Pending, Parked int
	// Idle says that the pipeline will send nothing until something changes.
	Idle bool
	// Failing is how long every attempt has failed, and Error says how the last one did.
	Failing time.Duration
	Error   string
}

// Status returns the pipeline's present state.
func (p *Pipeline) Status() Status {
	var s Status
	s.Pending, s.Parked = p.Queue.Counts()
	s.Idle = !p.Usable() || s.Pending == 0 && !p.busy.Load()
	s.Failing, s.Error = p.health.failure(p.clock.Now())
	return s
}
