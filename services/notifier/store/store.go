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
)

// Bucket holds the deliveries, the messages, the position in the findings stream, and the lease.
const Bucket = "SYNCSLEUTH_DELIVERIES"

const (
	bucketBytes = 512 << 20
	// MarkerTTL is how long the marker of a deleted key stays. Without one, markers would pile up for ever.
	MarkerTTL = time.Minute
	// termKey is written once by each new leader. Every other write is conditional on its revision.
	termKey = "term"
)

// ErrDeposed means that another replica has taken over.
var ErrDeposed = errors.New("another notifier took over")

// Open returns the bucket, and creates it if need be.
func Open(ctx context.Context, b *bus.Bus) (jetstream.KeyValue, error) {
	return b.KeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: Bucket, Description: "What the notifier has sent, and has yet to", MaxBytes: bucketBytes, LimitMarkerTTL: MarkerTTL,
	})
}

// Store is one leader's access to the bucket. Once another has called Begin, its writes fail with ErrDeposed.
type Store struct {
	bus  *bus.Bus
	term uint64
	// A replicated stream refuses a conditional write while another on the same condition is in flight.
	writing sync.Mutex
}

// Begin fences off every earlier Store, and then calls load with each record.
func Begin(ctx context.Context, b *bus.Bus, kv jetstream.KeyValue, load func(Record) error) (*Store, error) {
	s := &Store{bus: b}
	value, err := Encode(time.Now())
	if err != nil {
		return nil, err
	}
	err = b.Retry(ctx, "write to the bucket "+Bucket, func(ctx context.Context) (err error) {
		s.term, err = kv.Put(ctx, termKey, value)
		return err
	})
	if err != nil {
		return nil, err
	}
	// The reader may sit on a replica that lags. Our own write is the only sure sign that it has seen everything.
	return s, Follow(ctx, b, Bucket, ">", nil, func(r Record) error {
		if r.Revision >= s.term {
			return bus.ErrStop
		}
		if r.Deleted() {
			return nil
		}
		return load(r)
	})
}

// Put stores the result of Encode. It retries until that works, ctx ends, or the store is deposed. A record for which
// there is no room is logged and left out.
func (s *Store) Put(ctx context.Context, key string, value []byte) error {
	return s.write(ctx, key, value, nats.Header{})
}

// Delete removes a key, and retries like Put.
func (s *Store) Delete(ctx context.Context, key string) error {
	return s.write(ctx, key, nil, nats.Header{
		"KV-Operation": {"PURGE"}, jetstream.MsgRollup: {jetstream.MsgRollupSubject}, jetstream.MsgTTLHeader: {MarkerTTL.String()},
	})
}

// write goes round the key-value API, which can make a write conditional only on the key itself. A condition on the
// term also fences off keys that the new leader has not touched, and makes it safe to repeat a write.
func (s *Store) write(ctx context.Context, key string, value []byte, header nats.Header) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.bus.Retry(ctx, "write to the bucket "+Bucket, func(ctx context.Context) error {
		msg := &nats.Msg{Subject: subject(Bucket, key), Header: header, Data: value}
		_, err := s.bus.JS.PublishMsg(ctx, msg, jetstream.WithExpectLastSequenceForSubject(s.term, subject(Bucket, termKey)))
		var refusal *jetstream.APIError
		switch {
		case errors.As(err, &refusal) && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
			return bus.Permanent(ErrDeposed)
		case errors.Is(err, nats.ErrMaxPayload), refusal != nil && refusal.Description == "maximum bytes exceeded":
			// To wait for room would stop all delivery, and with it the deletions that make room.
			slog.ErrorContext(ctx, "a record does not fit in the bucket, so a restart may repeat or forget it", "bucket", Bucket, "key", key, "error", err)
			return nil
		}
		return err
	})
}

func subject(bucket, key string) string { return "$KV." + bucket + "." + key }
