// Package silence keeps the silences: requests not to hear of some findings for a while.
package silence

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
)

// Bucket holds each silence under its id, until NATS expires it.
const Bucket = "SYNCSLEUTH_SILENCES"

const (
	bucketBytes = 8 << 20
	idLength    = 8
	maxLength   = 366 * 24 * time.Hour
	// keepEnded is how long a silence that someone ended stays on record.
	keepEnded = 7 * 24 * time.Hour
)

// ErrNotInForce means that a silence does not exist, or is over.
var ErrNotInForce = errors.New("no silence in force has the id")

// Silence holds back the findings that it matches. Its JSON is a stored format.
type Silence struct {
	ID string `json:"id"`
	// Matchers are in the form that match.Parse reads.
	Matchers []string  `json:"matchers"`
	Reason   string    `json:"reason"`
	Author   string    `json:"author,omitempty"`
	Created  time.Time `json:"created"`
	Until    time.Time `json:"until"`
	// EndedBy is who ended the silence early. Until is then when that was.
	EndedBy string `json:"endedBy,omitempty"`

	match config.Match
}

// New returns a silence that starts now.
func New(matchers []string, length time.Duration, reason, author string) (Silence, error) {
	parsed, err := match.Parse(matchers)
	switch {
	case err != nil:
		return Silence{}, err
	case len(matchers) == 0:
		return Silence{}, errors.New(
			"a silence needs a matcher, such as rule=sync-loop; to silence everything, write rule='*'")
	case strings.TrimSpace(reason) == "":
		return Silence{}, errors.New("a silence needs a reason, for whoever wonders why it is quiet")
	case length < time.Second || length > maxLength:
		return Silence{}, errors.New("a silence lasts between a second and a year")
	}
	now := time.Now().UTC()
	return Silence{
		ID: event.Hash(rand.Text())[:idLength], Matchers: matchers, Reason: reason, Author: author,
		Created: now, Until: now.Add(length), match: parsed,
	}, nil
}

// Set is the silences in force, oldest first. It is never modified.
type Set []Silence

// Matches reports whether any silence matches any part of a finding.
func (set Set) Matches(f *v1.Finding) bool {
	return slices.ContainsFunc(set, func(s Silence) bool { return match.Finding(s.match, f) })
}

// Covering returns the id of a silence if the silences together cover all of a scope of the finding, and otherwise "".
func (set Set) Covering(f *v1.Finding, scope match.Scope) string {
	for _, s := range set {
		if !time.Now().Before(s.Until) {
			continue
		}
		_, scope = scope.Split(s.match, f)
		if len(scope) == 0 {
			return s.ID
		}
	}
	return ""
}

// Get returns the silence with an id.
func (set Set) Get(id string) (Silence, bool) {
	i := slices.IndexFunc(set, func(s Silence) bool { return s.ID == id })
	if i < 0 {
		return Silence{}, false
	}
	return set[i], true
}

func open(ctx context.Context, b *bus.Bus) (jetstream.KeyValue, error) {
	return b.KeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: Bucket, Description: "Silences, each until it expires",
		MaxBytes: bucketBytes, LimitMarkerTTL: kvrecord.MarkerTTL,
	})
}

// Add stores a silence. If its id is taken, the error is jetstream.ErrKeyExists.
func Add(ctx context.Context, b *bus.Bus, s Silence) error {
	kv, err := open(ctx, b)
	if err != nil {
		return err
	}
	value, err := kvrecord.Encode(s)
	if err != nil {
		return err
	}
	if _, err := kv.Create(ctx, s.ID, value, jetstream.KeyTTL(s.Until.Sub(s.Created))); err != nil {
		return fmt.Errorf("store the silence: %w", err)
	}
	return nil
}

// End ends a silence now, and records who did.
func End(ctx context.Context, b *bus.Bus, id, by string) error {
	kv, err := open(ctx, b)
	if err != nil {
		return err
	}
	entry, err := kv.Get(ctx, id)
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return fmt.Errorf("%w %q", ErrNotInForce, id)
	}
	if err != nil {
		return err
	}
	var s Silence
	if _, err := (kvrecord.Record{Key: id, Value: entry.Value()}).Decode(&s); err != nil {
		return err
	}
	if !s.InForce() {
		return fmt.Errorf("%w %q", ErrNotInForce, id)
	}
	s.Until, s.EndedBy = time.Now().UTC(), cmp.Or(by, "unknown")
	value, err := kvrecord.Encode(s)
	if err != nil {
		return err
	}
	// The key-value API gives a lifetime only to a new key.
	if _, err := b.JS.Publish(ctx, kvrecord.Subject(Bucket, id), value, jetstream.WithMsgTTL(keepEnded)); err != nil {
		return fmt.Errorf("end the silence: %w", err)
	}
	return nil
}

// InForce reports whether the silence holds now. It does not rely on Until alone, since whoever ended the silence may
// have a clock that is ahead.
func (s Silence) InForce() bool { return s.EndedBy == "" && time.Now().Before(s.Until) }

// Ended returns the silences that someone ended in the last week, in the order in which they were ended.
func Ended(ctx context.Context, b *bus.Bus) ([]Silence, error) {
	if _, err := open(ctx, b); err != nil {
		return nil, err
	}
	var ended []Silence
	err := kvrecord.Watch(ctx, b, Bucket, ">", bus.StopWhenCaughtUp, func(r kvrecord.Record) error {
		s, ok, err := Decode(r)
		if ok && s.EndedBy != "" {
			ended = append(ended, s)
		}
		return err
	})
	return ended, err
}

// List returns the silences in force.
func List(ctx context.Context, b *bus.Bus) (Set, error) {
	list := Set{}
	err := Watch(ctx, b, func(set Set) error {
		list = append(list, set...)
		return bus.ErrStop
	})
	return list, err
}

// Watch calls fn with the silences in force, and again after each change, until fn returns bus.ErrStop or ctx ends.
func Watch(ctx context.Context, b *bus.Bus, fn func(Set) error) error {
	if _, err := open(ctx, b); err != nil {
		return err
	}
	var set Set
	caughtUp := false
	return kvrecord.Watch(ctx, b, Bucket, ">", func() error {
		caughtUp = true
		return fn(set)
	}, func(r kvrecord.Record) (err error) {
		set, err = set.with(r)
		if err != nil || !caughtUp {
			return err
		}
		return fn(set)
	})
}

// with returns a copy of the set in which a record of the bucket has been added, replaced or removed.
func (set Set) with(r kvrecord.Record) (Set, error) {
	set = slices.DeleteFunc(slices.Clone(set), func(s Silence) bool { return s.ID == r.Key || time.Now().After(s.Until) })
	s, ok, err := Decode(r)
	if ok && s.InForce() {
		set = append(set, s)
	}
	return set, err
}

// Decode reads a record of the bucket, even if its silence is over. It reports false if the record holds none.
func Decode(r kvrecord.Record) (s Silence, ok bool, err error) {
	if r.Deleted() {
		return s, false, nil
	}
	ok, err = r.Decode(&s)
	if !ok || len(s.Matchers) == 0 {
		return s, false, err
	}
	// A matcher that only a newer release knows must not widen the silence, so the whole of it is ignored.
	s.match, err = match.Parse(s.Matchers)
	return s, err == nil, nil
}

// Match returns what the silence's matchers select.
func (s Silence) Match() config.Match { return s.match }
