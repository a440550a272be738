package index

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"sort"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// store is the query.Store of a view, from which histories are made by the same code as from NATS.
type store struct{ *view }

func (s store) Read(_ context.Context, sel query.Selection, fn func(event.Event) error) error {
	from, sequences := s.sequences(sel)
	for seq := range sequences {
		data := s.bucket(from.log).Get(seqKey(seq))
		if len(data) < timeSize {
			continue
		}
		if stored := readTime(data); !sel.Until.IsZero() && !stored.Before(sel.Until) {
			break
		} else if stored.Before(sel.Since) || !hasType(data, sel.Type) {
			continue
		}
		e, seen := s.scope(s.decode(seq, data))
		if seen == none || !allows(sel.Partition, e.Partition) {
			continue
		}
		if err := fn(e); errors.Is(err, bus.ErrStop) {
			break
		} else if err != nil {
			return err
		}
	}
	return s.ctx.Err()
}

// sequences yields, in order, those of the events that have one of a selection's topics.
func (s store) sequences(sel query.Selection) (*source, iter.Seq[uint64]) {
	x := s.x
	if sel.Stream == event.ActivityStream {
		return x.activity, func(yield func(uint64) bool) {
			for order := range walk(s.ctx, s.firstSince(x.activity, sel.Since), "", s.withTopics(activityTable, sel.Topics...)) {
				if !yield(binary.BigEndian.Uint64([]byte(order))) {
					return
				}
			}
		}
	}
	tb := runTable
	if sel.Stream == event.DeploysStream {
		tb = deployTable
	}
	var sequences []uint64
	for order := range walk(s.ctx, "", "", s.withTopics(tb, sel.Topics...)) {
		for version := range tb.history(s.transaction, order[tb.rankSize:]) {
			sequences = append(sequences, seqOf(version))
		}
	}
	slices.Sort(sequences)
	return tb.source(x), slices.Values(sequences)
}

// firstSince returns the key of the first record that was stored since a time.
func (s store) firstSince(from *source, since time.Time) string {
	c := s.bucket(from.log).Cursor()
	last, _ := c.Last()
	if last == nil || since.IsZero() {
		return ""
	}
	return string(seqKey(uint64(sort.Search(int(binary.BigEndian.Uint64(last))+1, func(seq int) bool {
		_, data := c.Seek(seqKey(uint64(seq)))
		return len(data) < timeSize || !readTime(data).Before(since)
	}))))
}

func (s store) Findings(_ context.Context, topics []query.Topic, since time.Time) (events []event.Event, _ error) {
	for _, f := range s.findings("", resolvedUntil(since), s.withTopics(findingTable, topics...)) {
		events = append(events, f.Event)
	}
	slices.SortFunc(events, query.CompareFindings)
	return events, s.ctx.Err()
}

// Instances gives a limited Access those of its clusters, and only their resource tracking.
func (s store) Instances(_ context.Context, partition string) (events []event.Event, _ error) {
	m := s.x.memory
	m.RLock()
	defer m.RUnlock()
	var seen map[instanceKey]bool
	if !s.access.All() {
		seen = map[instanceKey]bool{}
		for p := range s.placements() {
			seen[instanceKey{p.clusterKey, p.instance}] = true
		}
	}
	for _, e := range m.instances(partition) {
		instance, _ := e.Data.(*v1.Instance)
		if seen == nil || seen[instanceKey{clusterKey{e.Partition, e.Cluster}, instance.GetNamespace()}] {
			events = append(events, query.TrackingOnly(e))
		}
	}
	return events, nil
}

type instanceKey struct {
	clusterKey
	namespace string
}

func (s store) LastHeard(_ context.Context, partition, cluster string) (time.Time, error) {
	m := s.x.memory
	m.RLock()
	defer m.RUnlock()
	key := clusterKey{partition, cluster}
	heard := m.lastObserved[key].time
	if r := m.heartbeat(key); r != nil && r.Time.After(heard) {
		heard = r.Time
	}
	return heard, nil
}

func (r reader) Explain(ctx context.Context, text string, since time.Time) (*query.History, error) {
	return read(ctx, r, func(v *view) (*query.History, error) { return query.ExplainFrom(ctx, store{v}, text, since) })
}

func (r reader) Commit(ctx context.Context, commit string) (*query.CommitDetail, error) {
	return read(ctx, r, func(v *view) (*query.CommitDetail, error) {
		history, err := query.ExplainFrom(ctx, store{v}, "commit/"+strings.TrimSpace(commit), time.Time{})
		if err != nil {
			return nil, err
		}
		detail, asked := &query.CommitDetail{History: history}, map[string]bool{}
		for _, e := range history.Events {
			for _, source := range e.Deploy().GetSources() {
				if repository := source.GetRepoUrl(); source.GetRevision() == history.Commit.Revision && !asked[repository] {
					asked[repository], detail.Commits = true, v.addCommit(detail.Commits, repository, source.GetRevision())
				}
			}
		}
		return detail, nil
	})
}
