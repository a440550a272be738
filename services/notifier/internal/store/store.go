// Package store keeps the notifier's state in a JetStream key-value bucket, and lets one replica at a time write it.
package store

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/lease"
)

// Bucket holds the deliveries, the messages, the position in the findings stream, and the lease.
const Bucket = "SYNCSLEUTH_DELIVERIES"

const (
	bucketBytes = 512 << 20
	// PositionKey holds the last sequence of the findings stream whose deliveries are stored.
	PositionKey = "position"
	leaseKey    = "lease"
	// termKey is written once by each new leader. Its revision is the fencing token of every other write.
	termKey = "term"
)

// Open returns the bucket, and creates it if need be.
func Open(ctx context.Context, b *bus.Bus) (jetstream.KeyValue, error) {
	return b.KeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: Bucket, Description: "What the notifier has sent, and has yet to",
		MaxBytes: bucketBytes, LimitMarkerTTL: kvrecord.MarkerTTL,
	})
}

// Lock returns the lock of the lease that makes a notifier the leader.
func Lock(b *bus.Bus, bucket jetstream.KeyValue) lease.Lock {
	return lease.Lock{Bus: b, Bucket: bucket, Key: leaseKey, Encoding: lease.Plain, Name: "deliveries"}
}

// Store is one leader's access to a bucket. Once another has called Begin, its writes fail with lease.ErrLost.
type Store struct {
	bus    *bus.Bus
	bucket string
	term   uint64
	// A replicated stream refuses a conditional write while another on the same condition is in flight.
	writing sync.Mutex
}

// Begin fences off every earlier Store, and then calls load with each record.
func Begin(ctx context.Context, b *bus.Bus, kv jetstream.KeyValue, load func(kvrecord.Record) error) (*Store, error) {
	s := &Store{bus: b, bucket: kv.Bucket()}
	value, err := kvrecord.Encode(time.Now())
	if err != nil {
		return nil, err
	}
	err = b.Retry(ctx, "write to the bucket "+s.bucket, func(ctx context.Context) (err error) {
		s.term, err = kv.Put(ctx, termKey, value)
		return err
	})
	if err != nil {
		return nil, err
	}
	// The reader may sit on a replica that lags. Our own write is the only sure sign that it has seen everything.
	return s, kvrecord.Watch(ctx, b, s.bucket, ">", nil, func(r kvrecord.Record) error {
		if r.Revision >= s.term {
			return bus.ErrStop
		}
		if r.Deleted() {
			return nil
		}
		return load(r)
	})
}

// Put stores the result of kvrecord.Encode. It retries until that works, ctx ends, or another leader has begun.
// A record that does not fit is logged and left out.
func (s *Store) Put(ctx context.Context, key string, value []byte) error {
	return s.write(ctx, key, value, nats.Header{})
}

// Delete removes a key, and retries like Put.
func (s *Store) Delete(ctx context.Context, key string) error {
	return s.write(ctx, key, nil, nats.Header{
		"KV-Operation":         {"PURGE"},
		jetstream.MsgRollup:    {jetstream.MsgRollupSubject},
		jetstream.MsgTTLHeader: {kvrecord.MarkerTTL.String()},
	})
}

// write bypasses the key-value API, which can make a write conditional only on the key itself. A condition on the term
// also fences off the keys that the new leader has not touched, and makes it safe to repeat a write.
func (s *Store) write(ctx context.Context, key string, value []byte, header nats.Header) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	inTerm := jetstream.WithExpectLastSequenceForSubject(s.term, kvrecord.Subject(s.bucket, termKey))
	return s.bus.Retry(ctx, "write to the bucket "+s.bucket, func(ctx context.Context) error {
		msg := &nats.Msg{Subject: kvrecord.Subject(s.bucket, key), Header: header, Data: value}
		_, err := s.bus.JS.PublishMsg(ctx, msg, inTerm)
		var refusal *jetstream.APIError
		refused := errors.As(err, &refusal)
		switch {
		case refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
			return bus.Permanent(lease.ErrLost)
		case errors.Is(err, nats.ErrMaxPayload), refused && refusal.Description == "maximum bytes exceeded":
			// To wait for space would stop all delivery, and with it the deletions that make space.
			slog.ErrorContext(ctx, "a record does not fit in the bucket, so a restart may repeat or forget it",
				"bucket", s.bucket, "key", key, "error", err)
			return nil
		}
		return err
	})
}
