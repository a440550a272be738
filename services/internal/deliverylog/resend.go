package deliverylog

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
)

// ResendBucket holds the requests to resend, each until the notifier has carried it out.
const ResendBucket = "SYNCSLEUTH_RESENDS"

const resendBucketBytes = 4 << 20

// Selection picks deliveries. Its zero value picks all. Its JSON is a stored format.
type Selection struct {
	// Findings lists ids, or their beginnings.
	Findings    []string `json:"findings,omitempty"`
	Destination string   `json:"destination,omitempty"`
}

// Picks reports whether the delivery of a finding to a destination is selected.
func (s Selection) Picks(finding, destination string) bool {
	hasID := func(id string) bool { return strings.HasPrefix(finding, id) }
	return (s.Destination == "" || s.Destination == destination) &&
		(len(s.Findings) == 0 || slices.ContainsFunc(s.Findings, hasID))
}

// Resend asks to try the selected deliveries again, if they are parked. Its JSON is a stored format.
type Resend struct {
	Selection
	// By is who asked.
	By string `json:"by,omitempty"`
}

func openResends(ctx context.Context, b *bus.Bus) (jetstream.KeyValue, error) {
	return b.KeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: ResendBucket, Description: "Requests to try parked deliveries again",
		MaxBytes: resendBucketBytes, LimitMarkerTTL: kvrecord.MarkerTTL,
	})
}

// RequestResend stores a request. It waits there if no notifier is running.
func RequestResend(ctx context.Context, b *bus.Bus, r Resend) error {
	kv, err := openResends(ctx, b)
	if err != nil {
		return err
	}
	value, err := kvrecord.Encode(r)
	if err != nil {
		return err
	}
	if _, err := kv.Put(ctx, rand.Text(), value); err != nil {
		return fmt.Errorf("store the request: %w", err)
	}
	return nil
}

// ServeResends calls fn with each request until ctx ends, and removes the request once fn has returned nil. It calls
// caughtUp, unless that is nil, after those that were waiting.
func ServeResends(ctx context.Context, b *bus.Bus, caughtUp func() error, fn func(Resend) error) error {
	kv, err := openResends(ctx, b)
	if err != nil {
		return err
	}
	return kvrecord.Watch(ctx, b, ResendBucket, ">", caughtUp, func(r kvrecord.Record) error {
		if r.Deleted() {
			return nil
		}
		var request Resend
		ok, err := r.Decode(&request)
		if ok {
			err = fn(request)
		}
		if err != nil {
			return err
		}
		return b.Retry(ctx, "write to the bucket "+ResendBucket, func(ctx context.Context) error {
			return kv.Purge(ctx, r.Key, jetstream.PurgeTTL(kvrecord.MarkerTTL))
		})
	})
}
