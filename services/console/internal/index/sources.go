package index

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// source is a stream or a bucket that the index follows.
type source struct {
	stream string
	// bucket is empty for a stream of events.
	bucket string
	// log and keys name buckets of the file. log holds the records by sequence, and keys the sequences of those that
	// replace each other.
	log, keys string
	// index adds or removes what is derived from a record.
	index func(t *transaction, r *record, present bool)

	mutex    sync.Mutex
	progress progress
	// advanced is closed and replaced when progress changes. described is signalled when it has a new info.
	advanced, described chan struct{}
}

type sources struct {
	findings, deploys, runs, activity, open, acks, silences, deliveries, commits *source
	all                                                                          []*source
}

func newSources() (s sources) {
	stream := func(name string, index func(*transaction, *record, bool)) *source {
		added := &source{
			stream: name, log: name + " log", keys: name + " keys", index: index,
			advanced: make(chan struct{}), described: make(chan struct{}, 1),
			progress: progress{answered: time.Now()},
		}
		s.all = append(s.all, added)
		return added
	}
	bucket := func(name string, index func(*transaction, *record, bool)) *source {
		added := stream("KV_"+name, index)
		added.bucket = name
		return added
	}
	into := func(tb *table) func(*transaction, *record, bool) {
		return func(t *transaction, r *record, present bool) { tb.change(t, r, fromStream, present) }
	}
	s.findings = stream(event.FindingsStream, into(findingTable))
	s.deploys = stream(event.DeploysStream, into(deployTable))
	s.runs = stream(event.RunsStream, into(runTable))
	s.activity = stream(event.ActivityStream, indexActivity)
	s.open = bucket(event.OpenFindingsBucket, indexOpenFinding)
	s.acks = bucket(ack.Bucket, func(t *transaction, r *record, _ bool) {
		t.notice(query.FindingsChanged, findingTable.last(t, r.ID))
	})
	s.silences = bucket(silence.Bucket, indexSilence)
	s.deliveries = bucket(deliverylog.Bucket, indexDelivery)
	s.commits = bucket(commits.Bucket, func(*transaction, *record, bool) {})
	return s
}

func (s sources) bucketNames() []string {
	names := []string{checkpoints, activityTable.postings, deliveryTable.postings}
	for _, tb := range []*table{findingTable, deployTable, runTable, applicationTable} {
		names = append(names, tb.postings, tb.versions)
	}
	for _, one := range s.all {
		names = append(names, one.log, one.keys)
	}
	return names
}

// unusedActivity is what no query reads. It is not even decoded.
var unusedActivity = []event.Type{
	event.ApplicationInventoried, event.ClaimPending, event.DiffObserved, event.SchemaObserved, event.SettingsChanged,
	event.SnapshotFinished, event.SnapshotStarted, event.SourceInterrupted,
}

// decode returns nil for a message that no query reads, or that this release cannot.
func (s *source) decode(msg bus.Stored) *record {
	r := &record{seq: msg.Sequence, stored: msg.Time}
	if s.bucket != "" {
		r.ID, r.value = strings.TrimPrefix(msg.Subject(), kvrecord.Subject(s.bucket, "")), msg.Data()
		return r
	}
	isActivity := s.stream == event.ActivityStream
	isUnused := func(t event.Type) bool { return strings.HasSuffix(msg.Subject(), t.Short()) }
	if isActivity && slices.ContainsFunc(unusedActivity, isUnused) {
		return nil
	}
	var err error
	if r.Event, err = bus.Decode(msg); err != nil {
		slog.Debug("skipped an event", "subject", msg.Subject(), "error", err)
		return nil
	}
	if isActivity && s.keyOf(r) == "" && len(query.TopicsOf(r.Event)) == 0 {
		return nil
	}
	return r
}

// keyOf is empty unless only the last record with that key is kept.
func (s *source) keyOf(r *record) string {
	switch data := r.Data.(type) {
	case nil:
		return r.ID
	case *v1.Heartbeat, *v1.Tick:
		return r.Subject()
	case *v1.Instance:
		return r.Subject() + "." + event.Token(data.GetNamespace())
	default:
		return ""
	}
}

func indexActivity(t *transaction, r *record, present bool) {
	if key := t.index.activity.keyOf(r); key != "" {
		t.updates = append(t.updates, func(m *memory) { m.setReport(key, r, present) })
		return
	}
	for _, key := range postingsOf(topicTerms(r.Event), string(seqKey(r.seq))) {
		t.set(activityTable.postings, key, present)
	}
	if r.Type == event.ApplicationObserved {
		applicationTable.change(t, r, fromStream, present)
	} else if present {
		t.notice(query.ApplicationsChanged, r)
	}
}

// indexOpenFinding keeps a finding listed that has been open for longer than the stream reaches back.
func indexOpenFinding(t *transaction, r *record, present bool) {
	if finding := openFinding(r); finding != nil {
		findingTable.change(t, finding, fromOpenFindings, present)
	}
}

func indexSilence(t *transaction, r *record, present bool) {
	s, ok, _ := silence.Decode(r.kv())
	if !ok {
		return
	}
	t.updates = append(t.updates, func(m *memory) { m.setSilence(s, present) })
	t.notices = append(t.notices,
		notice{query.SilencesChanged, func(v *viewer) bool { return v.access.Covers(s.Match()) }},
		notice{query.FindingsChanged, func(v *viewer) bool { return v.mayBeMatched(s.Match()) }})
}

func indexDelivery(t *transaction, r *record, present bool) {
	if r.ID == notifierKey {
		return
	}
	if entry := valueOf[deliverylog.Entry](r); entry != nil {
		for _, key := range postingsOf([]string{everything, term(stateKind, string(entry.State))}, r.ID) {
			t.set(deliveryTable.postings, key, present)
		}
		finding := findingTable.last(t, keyText(entry.Finding))
		t.notices = append(t.notices, notice{query.DeliveriesChanged, func(v *viewer) bool {
			return v.access.All() || finding != nil && v.share(finding.Event) == whole
		}})
	}
}
