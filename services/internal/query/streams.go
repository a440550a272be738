package query

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// streams is the Store that reads NATS. It narrows by subject and time where it can. Few topics are in a subject, so
// it also leaves undecoded each message whose text names none of them.
type streams struct{ bus *bus.Bus }

func (s streams) Read(ctx context.Context, sel Selection, fn func(event.Event) error) error {
	if len(sel.Topics) == 0 {
		return nil
	}
	filter := event.Filter(sel.Stream, sel.Partition)
	if first := sel.Topics[0]; sel.Type != "" {
		filter = event.ActivityFilter(sel.Partition, "", sel.Type)
	} else if sel.Stream == event.DeploysStream && len(sel.Topics) == 1 && first.Kind == ApplicationTopic {
		filter = event.Filter(sel.Stream, sel.Partition, "", first.Name)
	}
	return s.scan(ctx, bus.Position{Stream: sel.Stream, Filter: filter, Since: sel.Since}, sel.Until,
		newSieve(sel.Topics), fn)
}

func (s streams) scan(
	ctx context.Context, from bus.Position, until time.Time, wanted *sieve, fn func(event.Event) error,
) error {
	if _, err := s.bus.JS.Stream(ctx, from.Stream); errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	if err := s.bus.EnsureStream(ctx, from.Stream); err != nil {
		return err
	}
	return s.bus.Scan(ctx, from, bus.StopWhenCaughtUp, func(msg bus.Stored) error {
		if !until.IsZero() && !msg.Time.Before(until) {
			return bus.ErrStop
		}
		if wanted.passes(msg.Data()) {
			if e, err := bus.Decode(msg); err == nil {
				return fn(e)
			}
		}
		return nil
	})
}

func (s streams) Findings(ctx context.Context, topics []Topic, since time.Time) ([]event.Event, error) {
	return s.findings(ctx, newSieve(topics), since)
}

func (s streams) Instances(ctx context.Context, partition string) ([]event.Event, error) {
	last := map[string]event.Event{}
	filter := event.ActivityFilter(partition, "", event.InstanceObserved)
	err := s.bus.Read(ctx, event.ActivityStream, filter, time.Time{}, func(e event.Event) error {
		instance, _ := e.Data.(*v1.Instance)
		last[e.Subject()+"."+instance.GetNamespace()] = e
		return nil
	})
	return slices.Collect(maps.Values(last)), err
}

func (s streams) LastHeard(ctx context.Context, partition, cluster string) (heard time.Time, _ error) {
	for _, t := range []event.Type{event.SourceReported, event.ApplicationObserved} {
		e, err := s.bus.LastRestricted(ctx, event.ActivityStream, event.ActivityFilter(partition, cluster, t))
		if err != nil {
			return heard, err
		}
		heard = latest(heard, e.Time)
	}
	return heard, nil
}

// sieve tells from the text of a message that it cannot have any of some topics. Without names it passes everything.
type sieve struct {
	names [][]byte
	lower []byte
}

// maxSieveNames is where looking for each name begins to cost as much as decoding.
const maxSieveNames = 200

// plainName matches what JSON writes without an escape.
var plainName = regexp.MustCompile(`^[a-z0-9._:-]+$`)

func newSieve(topics []Topic) *sieve {
	// The text of an event that was too large for NATS is only a part of its data. The rest is in this extension.
	s := &sieve{names: [][]byte{[]byte(`"wholedata"`)}}
	for _, topic := range topics {
		s.add(topic.Name)
	}
	return s
}

func (s *sieve) add(name string) {
	switch {
	case s.passes([]byte(name)):
	case len(s.names) == maxSieveNames || !plainName.MatchString(name):
		s.names = nil
	default:
		s.names = append(s.names, []byte(name))
	}
}

func (s *sieve) passes(text []byte) bool {
	if s.names == nil {
		return true
	}
	s.lower = append(s.lower[:0], text...)
	for i, c := range s.lower {
		if 'A' <= c && c <= 'Z' {
			s.lower[i] = c + 'a' - 'A'
		}
	}
	return slices.ContainsFunc(s.names, func(name []byte) bool { return bytes.Contains(s.lower, name) })
}
