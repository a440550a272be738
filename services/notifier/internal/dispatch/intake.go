package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
)

// maxPipelines bounds the channels that annotations can bring in.
const maxPipelines = 1000

func (d *dispatcher) streamState(ctx context.Context) (state jetstream.StreamState, err error) {
	err = d.Bus.Retry(ctx, "read the stream "+event.FindingsStream, func(ctx context.Context) error {
		stream, err := d.Bus.Stream(ctx, event.FindingsStream)
		if err == nil {
			state = stream.CachedInfo().State
		}
		return err
	})
	return state, err
}

// intake offers each event of the findings stream to the pipelines.
func (d *dispatcher) intake(ctx context.Context) error {
	state, err := d.streamState(ctx)
	if err != nil {
		return err
	}
	from := bus.Position{Stream: event.FindingsStream, After: d.position.offered.Load(), Since: d.position.restoredFrom}
	if from.After > state.LastSeq {
		// The stream was replaced. Scan starts over by itself, but a drain must not take the old position for progress.
		d.position.offered.Store(0)
	}
	caughtUp := func() error {
		d.startDelivering(ctx)
		return nil
	}
	return d.Bus.Scan(ctx, from, caughtUp, func(msg bus.Stored) error {
		if err := d.offer(ctx, msg); err != nil {
			setAside(ctx, msg, err)
		}
		lagGauge.Set(float64(msg.Pending))
		d.position.offered.Store(msg.Sequence)
		d.markDirty()
		return nil
	})
}

// offer routes one message of the stream. It returns an error if that is not a finding event.
func (d *dispatcher) offer(ctx context.Context, msg bus.Stored) error {
	e, err := bus.Decode(msg)
	if err != nil {
		return err
	}
	f := e.Finding()
	if f.GetId() == "" || f.GetRevision() == 0 {
		return fmt.Errorf("%s has no finding with an id and a revision", e.Type)
	}
	ctx, span := telemetry.Process(ctx, e, "notifier")
	defer span.End()
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	arrival := delivery.Arrival{Event: e, Sequence: msg.Sequence, TraceParent: carrier.Get("traceparent")}

	d.offering.Lock()
	defer d.offering.Unlock()
	// The order matters: a Slack channel's name becomes the finding's owner before its ID can.
	for _, name := range d.receivers.Queues(ctx, f) {
		if !d.withinLimit(name) {
			slog.ErrorContext(ctx, "too many channels are subscribed, so one is left out",
				"limit", maxPipelines, "destination", name)
			continue
		}
		d.pipeline(name).Offer(arrival, true)
	}
	// Any other pipeline takes the event only if the finding was routed there earlier.
	for _, p := range d.allPipelines() {
		p.Offer(arrival, false)
	}
	eventsTotal.Inc()
	return nil
}

// withinLimit reports whether a pipeline exists or may be made.
func (d *dispatcher) withinLimit(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.pipelines[name] != nil || len(d.pipelines) < maxPipelines
}

func setAside(ctx context.Context, msg bus.Stored, err error) {
	reason := reasonMalformed
	if errors.Is(err, event.ErrUnknownType) {
		reason = reasonUnknown
	}
	setAsideTotal.WithLabelValues(reason).Inc()
	slog.WarnContext(ctx, "set an event aside",
		"stream", event.FindingsStream, "sequence", msg.Sequence, "error", redact.Short(err.Error(), 300))
}
