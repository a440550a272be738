// Package deliverylog is what the notifier publishes for others to read: who was told of each finding, and what waits
// or has failed. It also carries the requests to resend, which go the other way.
package deliverylog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
)

// Bucket holds each Entry under its Key. Only the notifier writes it.
const Bucket = "SYNCSLEUTH_DELIVERY_LOG"

// ActiveInterval is how often the leading notifier says that it is at work.
const ActiveInterval = 15 * time.Second

const (
	bucketBytes = 60 << 20
	keptFor     = 30 * 24 * time.Hour
	// activeKey has one token, and the key of an entry has two.
	activeKey = "active"
)

// State is where a delivery stands.
type State string

// The states of a delivery.
const (
	// Pending waits for its turn, or for another attempt.
	Pending State = "pending"
	// Parked has failed for good, and waits for a person or for the finding's next change.
	Parked State = "parked"
	// Silenced was held back by a silence.
	Silenced State = "silenced"
	// Merged is shown by the message of a later finding, or by another queue of the same channel.
	Merged State = "merged"
	// Delivered is up to date.
	Delivered State = "delivered"
	// Dropped was never made, because it outlived its retention or the queue was full.
	Dropped State = "dropped"
)

// Entry is one finding at one destination. Its JSON is a stored format.
type Entry struct {
	// Finding is the finding's id in full.
	Finding   string `json:"finding"`
	Partition string `json:"partition"`
	// Destination is a destination's name, or a Slack channel as in slack:#payments.
	Destination string `json:"destination"`
	State       State  `json:"state"`
	// Severity and Summary are the finding's. They are set only while the delivery is pending or parked.
	Severity string `json:"severity,omitempty"`
	Summary  string `json:"summary,omitempty"`
	// Updated is when the notifier took in the finding's last change.
	Updated time.Time `json:"updated"`
	// Told is when the destination first heard of the finding. It is zero if it has not, or if that is not known.
	Told time.Time `json:"told,omitzero"`
	// Escalated says that the finding was passed here because nobody had acknowledged it.
	Escalated bool `json:"escalated,omitempty"`
	// Reminded is when a reminder fell due here.
	Reminded time.Time `json:"reminded,omitzero"`
	// Silence is the id of the silence that covers the finding here.
	Silence string `json:"silence,omitempty"`

	// Attempts, Error and FailingSince describe the failures since the last success. A pending delivery that has not
	// had its turn shows the failure that holds it up. Error holds no secret.
	Attempts     int       `json:"attempts,omitempty"`
	Error        string    `json:"error,omitempty"`
	FailingSince time.Time `json:"failingSince,omitzero"`
	// ResentBy and ResentAt describe the last request to resend that was carried out.
	ResentBy string    `json:"resentBy,omitempty"`
	ResentAt time.Time `json:"resentAt,omitzero"`
}

// Key identifies the entry: the finding's id, a dot, and a token for the destination.
func (e Entry) Key() string { return event.Token(e.Finding) + "." + event.Token(e.Destination) }

// FindingOf returns the id of the finding in an entry's key.
func FindingOf(key string) string {
	id, _, _ := strings.Cut(key, ".")
	return id
}

// Log is the bucket.
type Log struct {
	bus *bus.Bus
	kv  jetstream.KeyValue
}

// Open returns the log, and creates its bucket if need be.
func Open(ctx context.Context, b *bus.Bus) (*Log, error) {
	kv, err := b.KeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: Bucket, Description: "Who was told of each finding, and what waits or has failed",
		MaxBytes: bucketBytes, TTL: keptFor, LimitMarkerTTL: kvrecord.MarkerTTL,
	})
	if err != nil {
		return nil, err
	}
	return &Log{bus: b, kv: kv}, nil
}

// DiscardOld has a full bucket drop its oldest entries, where it would refuse new ones. The key-value API has no
// setting for that.
func (l *Log) DiscardOld(ctx context.Context) error {
	stream, err := l.bus.JS.Stream(ctx, "KV_"+Bucket)
	if err != nil {
		return err
	}
	settings := stream.CachedInfo().Config
	if settings.Discard != jetstream.DiscardOld {
		settings.Discard = jetstream.DiscardOld
		_, err = l.bus.JS.UpdateStream(ctx, settings)
	}
	return err
}

// Put stores an entry. It expires after 30 days unless it is stored again.
func (l *Log) Put(ctx context.Context, e Entry) error { return l.put(ctx, e.Key(), e) }

// SetActive says that a notifier leads now.
func (l *Log) SetActive(ctx context.Context) error { return l.put(ctx, activeKey, true) }

func (l *Log) put(ctx context.Context, key string, record any) error {
	value, err := kvrecord.Encode(record)
	if err != nil {
		return err
	}
	if _, err := l.kv.Put(ctx, key, value); err != nil {
		return fmt.Errorf("write to the bucket %s: %w", Bucket, err)
	}
	return nil
}

// LastActive returns when a notifier last said that it leads, by the clock of NATS. It is zero if none has.
func (l *Log) LastActive(ctx context.Context) (time.Time, error) {
	entry, err := l.kv.Get(ctx, activeKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return time.Time{}, nil
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("read the bucket %s: %w", Bucket, err)
	}
	return entry.Created(), nil
}

// Watch calls fn with each stored entry, then caughtUp unless that is nil, and then fn with each change, until ctx ends
// or either returns bus.ErrStop. The entry is nil if its key has expired.
func (l *Log) Watch(ctx context.Context, caughtUp func() error, fn func(key string, e *Entry) error) error {
	return kvrecord.Watch(ctx, l.bus, Bucket, "*.*", caughtUp, func(r kvrecord.Record) error {
		if r.Deleted() {
			return fn(r.Key, nil)
		}
		e := new(Entry)
		ok, err := r.Decode(e)
		if !ok {
			return err
		}
		return fn(r.Key, e)
	})
}

// List returns the stored entries, in no order. It creates no bucket.
func List(ctx context.Context, b *bus.Bus) ([]Entry, error) {
	kv, err := b.JS.KeyValue(ctx, Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the bucket %s: %w", Bucket, err)
	}
	// An entry that changes while they are read comes twice.
	latest := map[string]Entry{}
	err = (&Log{bus: b, kv: kv}).Watch(ctx, bus.StopWhenCaughtUp, func(key string, e *Entry) error {
		delete(latest, key)
		if e != nil {
			latest[key] = *e
		}
		return nil
	})
	return slices.Collect(maps.Values(latest)), err
}
