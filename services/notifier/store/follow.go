package store

import (
	"context"
	"errors"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// Follow calls fn with each record whose key matches a pattern, then caughtUp unless that is nil, and then fn with
// each change. Either can end it with bus.ErrStop.
func Follow(ctx context.Context, b *bus.Bus, bucket, pattern string, caughtUp func() error, fn func(Record) error) error {
	cursor, err := b.Open(ctx, bus.Position{Stream: "KV_" + bucket, Filter: subject(bucket, pattern)})
	if err != nil {
		return err
	}
	defer cursor.Close()
	return Consume(ctx, cursor, caughtUp, func(msg bus.Stored) error {
		return fn(Record{Key: strings.TrimPrefix(msg.Subject(), subject(bucket, "")), Value: msg.Data(), Revision: msg.Sequence})
	})
}

// Consume is Follow for the messages of any cursor.
func Consume(ctx context.Context, cursor *bus.Cursor, caughtUp func() error, fn func(bus.Stored) error) (err error) {
	for err == nil {
		if caughtUp != nil && cursor.Pending() == 0 {
			err, caughtUp = caughtUp(), nil
			continue
		}
		var msg bus.Stored
		if msg, err = cursor.Next(ctx); err == nil {
			err = fn(msg)
		} else if errors.Is(err, bus.ErrIdle) {
			err = nil
		}
	}
	if errors.Is(err, bus.ErrStop) {
		return nil
	}
	return err
}
