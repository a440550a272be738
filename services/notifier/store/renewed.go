package store

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Renewed returns when a leader last renewed its lease, by the NATS server's clock. It is zero if none holds it.
func Renewed(ctx context.Context, kv jetstream.KeyValue) (time.Time, error) {
	entry, err := kv.Get(ctx, leaseKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) || err == nil && string(entry.Value()) == released {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	return entry.Created(), nil
}
