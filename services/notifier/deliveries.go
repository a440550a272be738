package notifier

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
)

// State is where a delivery stands: pending, parked, silenced, merged or delivered.
type State = delivery.State

// The states in which a delivery has yet to reach its destination.
const (
	// Pending waits for its turn, or for another attempt.
	Pending = delivery.Pending
	// Parked has failed for good, and waits for a person or for the finding's next change.
	Parked = delivery.Parked
)

// Selection picks deliveries by their findings and their destination. Its zero value picks all.
type Selection = deliverylog.Selection

// Delivery is what `syncsleuth deliveries` shows of one finding at one destination.
type Delivery struct {
	Finding     string `json:"finding"`
	Partition   string `json:"partition"`
	Destination string `json:"destination"`
	State       State  `json:"state"`
	Severity    string `json:"severity"`
	Summary     string `json:"summary"`
	// Updated is when the finding last changed.
	Updated time.Time `json:"updated"`
	// Attempts, Error and FailingSince describe the failures since the last success. A pending delivery that has not
	// had its turn shows the failure that holds it up.
	Attempts     int       `json:"attempts,omitempty"`
	Error        string    `json:"error,omitempty"`
	FailingSince time.Time `json:"failingSince,omitzero"`
	// Silence is the id of the silence that covers the finding.
	Silence string `json:"silence,omitempty"`
}

// Deliveries returns the stored deliveries, oldest first. No notifier need be running.
func Deliveries(ctx context.Context, b *bus.Bus, selection Selection) ([]Delivery, error) {
	all, err := delivery.List(ctx, b)
	slices.SortFunc(all, delivery.BySequence)
	firstFailing := map[string]*delivery.Delivery{}
	for _, d := range all {
		if d.State() == Pending && d.Error != "" && firstFailing[d.Destination] == nil {
			firstFailing[d.Destination] = d
		}
	}
	list := []Delivery{}
	for _, d := range all {
		if selection.Picks(d.Finding().GetId(), d.Destination) {
			list = append(list, describe(d, firstFailing[d.Destination]))
		}
	}
	slices.SortFunc(list, func(a, b Delivery) int {
		return cmp.Or(a.Updated.Compare(b.Updated), cmp.Compare(a.Destination, b.Destination))
	})
	return list, err
}

// describe takes a delivery, and the first of the same destination that is being retried, if there is one.
func describe(d, firstFailing *delivery.Delivery) Delivery {
	f := d.Finding()
	described := Delivery{
		Finding: f.GetId(), Partition: d.Latest.Partition, Destination: d.Destination, State: d.State(),
		Severity: event.SeverityName(f.GetSeverity()), Summary: f.GetSummary(),
		Updated: d.Updated.UTC(), Attempts: d.Attempts, Silence: d.SilencedBy,
	}
	failing := d
	switch {
	case described.State == delivery.Silenced, described.State == delivery.Merged:
		return described
	case described.State == Pending && d.Error == "" && firstFailing != nil:
		failing = firstFailing
	}
	described.Error, described.FailingSince = failing.Error, failing.FailingSince.UTC()
	return described
}

// LastActive returns when the leading notifier last renewed its lease, by the clock of NATS. It is zero if none leads.
func LastActive(ctx context.Context, b *bus.Bus) (time.Time, error) {
	bucket, err := b.JS.KeyValue(ctx, store.Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return time.Time{}, nil
	}
	if err != nil {
		return time.Time{}, err
	}
	status, err := store.Lock(b, bucket).Read(ctx)
	if status.Holder == "" {
		return time.Time{}, err
	}
	return status.Written, nil
}
