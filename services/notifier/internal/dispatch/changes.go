package dispatch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/route"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	// changesKeyPrefix, with a hash of a destination's name, is the key of its changesPosition.
	changesKeyPrefix = "changes."
	// maxChangeAge is how long a deploy is worth recording. It bounds the backlog after an outage.
	maxChangeAge     = 24 * time.Hour
	maxChangeBackoff = time.Minute
)

var changesTotal = promauto.With(telemetry.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "syncsleuth_notifier_change_events_total",
	Help: "Attempts to send a deploy as a change event, by result: sent, failed (and retried) or dropped.",
}, []string{"destination", "result"})

// changesPosition is how far a destination has been told of the deploys stream. Its JSON is a stored format.
type changesPosition struct {
	After uint64 `json:"after"`
	// Since is when NATS stored the message at After, or else when the destination was new.
	Since time.Time `json:"since"`
}

// loadChanges returns the position under a key, or the zero value if there is none.
func (d *dispatcher) loadChanges(ctx context.Context, key string) (p changesPosition, err error) {
	err = d.Bus.Retry(ctx, "read the position of the change events", func(ctx context.Context) error {
		entry, err := d.Bucket.Get(ctx, key)
		if errors.Is(err, jetstream.ErrKeyNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := (kvrecord.Record{Key: key, Value: entry.Value()}).Decode(&p); err != nil {
			return bus.Permanent(err)
		}
		return nil
	})
	return p, err
}

// startChanges starts to send deploys to each destination that records them.
func (d *dispatcher) startChanges(ctx context.Context) {
	for _, name := range d.receivers.Configured() {
		recorder, ok := d.receivers.Destination(name).Channel.(send.ChangeRecorder)
		if ok && recorder.ChangeInterval() > 0 {
			d.keepTrying(ctx, "send change events to "+name, func(ctx context.Context) error {
				return d.followDeploys(ctx, name, recorder)
			})
		}
	}
}

func (d *dispatcher) followDeploys(ctx context.Context, name string, recorder send.ChangeRecorder) error {
	key := changesKeyPrefix + event.Hash(name)
	save := func(p changesPosition) error {
		value, err := kvrecord.Encode(p)
		if err != nil {
			return err
		}
		return d.store.Put(ctx, key, value)
	}
	if err := d.Bus.EnsureStream(ctx, event.DeploysStream); err != nil {
		return err
	}
	from, err := d.loadChanges(ctx, key)
	if err != nil {
		return err
	}
	if from.Since.IsZero() {
		from.Since = time.Now()
		if err := save(from); err != nil {
			return err
		}
	}
	position := bus.Position{Stream: event.DeploysStream, After: from.After, Since: from.Since}
	return d.Bus.Scan(ctx, position, nil, func(msg bus.Stored) error {
		e, err := bus.Decode(msg)
		if err != nil || e.Type != event.DeployStarted || time.Since(msg.Time) > maxChangeAge ||
			!route.TakesDeploy(d.receivers.Routes, name, e.Deploy()) {
			return nil
		}
		if err := d.recordChange(ctx, name, recorder, e.Deploy(), msg.Time); err != nil {
			return err
		}
		if err := save(changesPosition{msg.Sequence, msg.Time}); err != nil {
			return err
		}
		clock.Sleep(ctx, d.Clock, recorder.ChangeInterval())
		return ctx.Err()
	})
}

// recordChange tries until the deploy is recorded, refused or too old. It returns an error only if ctx ends.
func (d *dispatcher) recordChange(
	ctx context.Context, name string, recorder send.ChangeRecorder, deploy *v1.Deploy, stored time.Time,
) error {
	for pause := recorder.ChangeInterval(); d.Lease.Await(ctx) == nil; pause = min(2*pause, maxChangeBackoff) {
		err := recorder.RecordChange(ctx, deploy)
		if err == nil {
			changesTotal.WithLabelValues(name, "sent").Inc()
			return nil
		}
		if errors.Is(err, send.ErrRefused) || time.Since(stored) > maxChangeAge {
			changesTotal.WithLabelValues(name, "dropped").Inc()
			slog.WarnContext(ctx, "dropped a change event", "destination", name, "deploy", deploy.GetId(), "error", err)
			return nil
		}
		changesTotal.WithLabelValues(name, "failed").Inc()
		throttled, _ := errors.AsType[send.ThrottledError](err)
		clock.Sleep(ctx, d.Clock, cmp.Or(throttled.After, pause))
	}
	return ctx.Err()
}
