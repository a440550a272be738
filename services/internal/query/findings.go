// Package query answers questions about the past from the streams, and only reads them. Findings lists findings,
// Explain gathers the events around a finding, a run, an Application or a commit, and Timeline turns events into lanes
// of syncs, runs and health. The results are data: printing them is up to the caller.
package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

// Findings returns the last event of every open finding, however old, and of those that were resolved since a time.
// The open ones come first, then the more severe, then the more recent.
func Findings(ctx context.Context, b *bus.Bus, since time.Time) ([]event.Event, error) {
	return streams{b}.findings(ctx, &sieve{}, since)
}

func (s streams) findings(ctx context.Context, wanted *sieve, since time.Time) ([]event.Event, error) {
	last := map[string]event.Event{}
	keep := func(e event.Event) error {
		if f := e.Finding(); f != nil && f.GetRevision() >= last[f.GetId()].Finding().GetRevision() {
			last[f.GetId()] = e
			// Its later events count, even if they no longer name what is looked for.
			wanted.add(strings.ToLower(f.GetId()))
		}
		return nil
	}
	// The stream is read after the bucket, so a finding that is resolved between the two reads shows as resolved.
	if err := readOpen(ctx, s.bus, wanted, keep); err != nil {
		return nil, fmt.Errorf("read the open findings: %w", err)
	}
	names, from := len(wanted.names), bus.Position{Stream: event.FindingsStream, Since: since}
	err := s.scan(ctx, from, time.Time{}, wanted, keep)
	if err == nil && len(wanted.names) != names {
		// An event may be a repeat, which was stored after a later one that the sieve held back.
		err = s.scan(ctx, from, time.Time{}, wanted, keep)
	}
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(last), CompareFindings), nil
}

// CompareFindings gives the order of Findings.
func CompareFindings(a, b event.Event) int {
	f, g := a.Finding(), b.Finding()
	if event.IsOpen(f) != event.IsOpen(g) {
		return cmp.Compare(f.GetResolution(), g.GetResolution())
	}
	return cmp.Or(
		cmp.Compare(g.GetSeverity(), f.GetSeverity()),
		g.GetLastTime().AsTime().Compare(f.GetLastTime().AsTime()),
		cmp.Compare(f.GetId(), g.GetId()),
	)
}

// ErrNoAnalyzer means that no analyzer has used this NATS. It keeps the wrong server from looking like one with no
// findings.
var ErrNoAnalyzer = errors.New("no analyzer has run on this NATS")

// entryTimeout bounds the wait for the next open finding. The watch itself would wait for ever if NATS were gone.
const entryTimeout = 30 * time.Second

// DecodeOpenFinding reads a value of the bucket of open findings.
func DecodeOpenFinding(value []byte) (e event.Event, ok bool) {
	e, err := event.Unmarshal(value)
	if err != nil || e.Finding() == nil {
		return e, false
	}
	e.Data = redact.EventData(e.Data)
	return e, true
}

func readOpen(ctx context.Context, b *bus.Bus, wanted *sieve, keep func(event.Event) error) error {
	bucket, err := b.JS.KeyValue(ctx, event.OpenFindingsBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return ErrNoAnalyzer
	} else if err != nil {
		return err
	}
	entries, err := bucket.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return err
	}
	defer entries.Stop() //nolint:errcheck // The server drops an abandoned watch by itself.
	for {
		select {
		case entry, ok := <-entries.Updates():
			if !ok {
				return cmp.Or(ctx.Err(), nats.ErrConnectionClosed)
			} else if entry == nil {
				return nil
			}
			if !wanted.passes(entry.Value()) {
				continue
			}
			if e, ok := DecodeOpenFinding(entry.Value()); ok {
				if err := keep(e); err != nil {
					return err
				}
			}
		case <-time.After(entryTimeout):
			return nats.ErrTimeout
		}
	}
}
