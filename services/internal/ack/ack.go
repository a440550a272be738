// Package ack keeps the acknowledgements: who is on each finding.
package ack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

// Bucket holds the last acknowledgement of each finding, under the finding's id.
const Bucket = "SYNCSLEUTH_ACKS"

// MaxNote is the most characters that a note may have.
const MaxNote = 500

const (
	bucketBytes = 16 << 20
	keptFor     = 90 * 24 * time.Hour
	maxName     = 200
	// maxRequests is how many request ids a finding's record remembers.
	maxRequests = 20
)

var (
	// ErrInvalid marks a request that is refused for what it says.
	ErrInvalid = errors.New("invalid acknowledgement")
	// ErrNotAcknowledged means that there is nothing to take back.
	ErrNotAcknowledged = errors.New("nobody has acknowledged the finding")
)

// Ack says that someone is on a finding, or was. People wrote its texts, so escape them. Its JSON is a stored format.
type Ack struct {
	// Finding is the finding's id in full.
	Finding string    `json:"finding"`
	By      string    `json:"by"`
	Note    string    `json:"note,omitempty"`
	At      time.Time `json:"at"`
	// RemovedBy and RemovedAt are set once the acknowledgement was taken back.
	RemovedBy string    `json:"removedBy,omitempty"`
	RemovedAt time.Time `json:"removedAt,omitzero"`
}

// Active reports whether someone is on the finding now. It is false for the zero value.
func (a Ack) Active() bool { return a.By != "" && a.RemovedAt.IsZero() }

// Request asks to acknowledge a finding, or to take that back.
type Request struct {
	Finding string
	By      string
	// Note is optional, and only Put uses it.
	Note string
	// ID is optional. A request with the ID of a recent one changes nothing, so it is safe to repeat.
	ID string
}

// record is an Ack with the ids of the last requests that changed it.
type record struct {
	Ack
	Requests []string `json:"requests,omitempty"`
}

func open(ctx context.Context, b *bus.Bus) (jetstream.KeyValue, error) {
	return b.KeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: Bucket, Description: "Who is on each finding",
		MaxBytes: bucketBytes, TTL: keptFor, LimitMarkerTTL: kvrecord.MarkerTTL,
	})
}

// Put acknowledges a finding, in place of whoever was on it. It does not check that the finding exists.
func Put(ctx context.Context, b *bus.Bus, r Request) (Ack, error) {
	if utf8.RuneCountInString(r.Note) > MaxNote {
		return Ack{}, fmt.Errorf("%w: a note has at most %d characters", ErrInvalid, MaxNote)
	}
	return change(ctx, b, r, func(a *Ack, by string) error {
		note := redact.Line(strings.Join(strings.Fields(r.Note), " "), utf8.UTFMax*MaxNote)
		*a = Ack{Finding: r.Finding, By: by, Note: note, At: time.Now().UTC()}
		return nil
	})
}

// Remove takes an acknowledgement back, whoever gave it. It returns ErrNotAcknowledged if there is none.
func Remove(ctx context.Context, b *bus.Bus, r Request) (Ack, error) {
	return change(ctx, b, r, func(a *Ack, by string) error {
		if !a.Active() {
			return ErrNotAcknowledged
		}
		a.RemovedBy, a.RemovedAt = by, time.Now().UTC()
		return nil
	})
}

// change applies a request to a finding's record, and starts over if someone else wrote in between.
func change(ctx context.Context, b *bus.Bus, r Request, apply func(a *Ack, by string) error) (Ack, error) {
	by := strings.Join(strings.Fields(r.By), " ")
	if r.Finding == "" || by == "" || utf8.RuneCountInString(by) > maxName {
		return Ack{}, fmt.Errorf("%w: it needs a finding, and a name of at most %d characters", ErrInvalid, maxName)
	}
	kv, err := open(ctx, b)
	if err != nil {
		return Ack{}, err
	}
	for {
		stored, revision, err := read(ctx, kv, r.Finding)
		if err != nil || slices.Contains(stored.Requests, r.ID) {
			return stored.Ack, err
		}
		if err := apply(&stored.Ack, by); err != nil {
			return stored.Ack, err
		}
		if r.ID != "" {
			stored.Requests = append(stored.Requests[max(len(stored.Requests)-maxRequests+1, 0):], r.ID)
		}
		value, err := kvrecord.Encode(stored)
		if err != nil {
			return Ack{}, err
		}
		if revision == 0 {
			_, err = kv.Create(ctx, event.Token(r.Finding), value)
		} else {
			_, err = kv.Update(ctx, event.Token(r.Finding), value, revision)
		}
		if err == nil {
			return stored.Ack, nil
		}
		if !errors.Is(err, jetstream.ErrKeyExists) {
			return Ack{}, fmt.Errorf("store the acknowledgement: %w", err)
		}
	}
}

func read(ctx context.Context, kv jetstream.KeyValue, finding string) (stored record, revision uint64, err error) {
	entry, err := kv.Get(ctx, event.Token(finding))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return stored, 0, nil
	}
	if err != nil {
		return stored, 0, fmt.Errorf("read the acknowledgement: %w", err)
	}
	_, err = kvrecord.Record{Key: entry.Key(), Value: entry.Value()}.Decode(&stored)
	return stored, entry.Revision(), err
}

// Get returns a finding's last acknowledgement, or the zero value if it never had one.
func Get(ctx context.Context, b *bus.Bus, finding string) (Ack, error) {
	kv, err := open(ctx, b)
	if err != nil {
		return Ack{}, err
	}
	stored, _, err := read(ctx, kv, finding)
	return stored.Ack, err
}

// List returns the active acknowledgements, by the ids of their findings. It creates no bucket.
func List(ctx context.Context, b *bus.Bus) (map[string]Ack, error) {
	active := map[string]Ack{}
	if _, err := b.JS.KeyValue(ctx, Bucket); errors.Is(err, jetstream.ErrBucketNotFound) {
		return active, nil
	}
	err := Watch(ctx, b, bus.StopWhenCaughtUp, func(a Ack) error {
		delete(active, a.Finding)
		if a.Active() {
			active[a.Finding] = a
		}
		return nil
	})
	return active, err
}

// Watch calls fn with each stored acknowledgement, then caughtUp unless that is nil, and then fn with each change,
// until ctx ends or either returns bus.ErrStop. One that has expired comes with only its Finding set.
func Watch(ctx context.Context, b *bus.Bus, caughtUp func() error, fn func(Ack) error) error {
	if _, err := open(ctx, b); err != nil {
		return err
	}
	return kvrecord.Watch(ctx, b, Bucket, ">", caughtUp, func(r kvrecord.Record) error {
		if r.Deleted() {
			return fn(Ack{Finding: r.Key})
		}
		var a Ack
		ok, err := r.Decode(&a)
		if !ok {
			return err
		}
		return fn(a)
	})
}
