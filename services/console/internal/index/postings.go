package index

import (
	"bytes"
	"context"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// A posting is a key of a bucket: a term, a zero byte, and the place of something in the order of a list. A term is
// one of these kinds, followed by a text.
const (
	everything = "*"
	// ofRuns and ofRunsByID are a finding that belongs to whoever its runs do.
	ofRuns     = "~"
	ofRunsByID = "^"

	partitionKind   = "a"
	projectKind     = "p"
	clusterKind     = "c"
	ruleKind        = "r"
	severityKind    = "v"
	causeKind       = "u"
	fingerprintKind = "g"
	// matchedNamespaceKind is what a matcher's key namespace looks at.
	matchedNamespaceKind = "m"
	// stateKind is a deploy's outcome, a run's status, an Application's health or a delivery's state.
	stateKind = "s"
	wordKind  = "w"
	topicKind = "t"
	// namespaceKind is where a run is.
	namespaceKind = "n"
	// finishedKind is the day on which a run finished.
	finishedKind = "f"
	// The lists of these two hold findings in the order of their ids, as the deliveries are.
	projectByIDKind   = "P"
	namespaceByIDKind = "N"
)

// maxKeyText keeps keys short, whatever an event holds.
const maxKeyText = 600

// keyText makes any text a part of a key.
func keyText(text string) string {
	if len(text) > maxKeyText || strings.Contains(text, "\x00") {
		return "#" + event.Hash(text)
	}
	return text
}

func term(kind, text string) string { return kind + keyText(text) }

func topicTerm(t query.Topic) string {
	return term(topicKind, string(rune(t.Kind))+t.Namespace+"/"+t.Name)
}

func topicTerms(e event.Event) (terms []string) {
	for _, topic := range query.TopicsOf(e) {
		terms = append(terms, topicTerm(topic))
	}
	return terms
}

func posting(term, order string) string { return term + "\x00" + order }

// hasSummary reports whether the value of a posting is the summary of what it lists.
func hasSummary(posting string) bool {
	return posting[:1] == everything || posting[:1] == ofRuns || posting[:1] == ofRunsByID
}

func postingsOf(terms []string, order string) []string {
	keys := make([]string, len(terms))
	for i, term := range terms {
		keys[i] = posting(term, order)
	}
	return keys
}

// newestFirst encodes a time so that a later one sorts first. Times far from today all count as the same.
func newestFirst(t time.Time) string {
	nanoseconds := max(0, t.Sub(time.Unix(0, 0)))
	return string(seqKey(math.MaxInt64 - uint64(nanoseconds)))
}

// postingList reads the list of one term, forwards.
type postingList struct {
	cursor *bolt.Cursor
	prefix []byte
	// at is the place that the cursor is at. It is nil before the first seek and at the end.
	at, value []byte
	ended     bool
}

func (l *postingList) seek(from []byte) []byte {
	if l.at != nil && bytes.Compare(l.at, from) < 0 {
		l.next()
	}
	if !l.ended && (l.at == nil || bytes.Compare(l.at, from) < 0) {
		l.moveTo(l.cursor.Seek(slices.Concat(l.prefix, from)))
	}
	return l.at
}

func (l *postingList) next() []byte {
	l.moveTo(l.cursor.Next())
	return l.at
}

func (l *postingList) moveTo(key, value []byte) {
	if at, ok := bytes.CutPrefix(key, l.prefix); ok && key != nil {
		l.at, l.value = at, value
	} else {
		l.at, l.ended = nil, true
	}
}

// list is some places in order. The arguments of seek must not decrease.
type list interface {
	// seek returns the first place that is not before from, or nil.
	seek(from []byte) []byte
}

// union is what is in any of some lists.
type union []list

func (u union) seek(from []byte) (first []byte) {
	for _, l := range u {
		if at := l.seek(from); at != nil && (first == nil || bytes.Compare(at, first) < 0) {
			first = at
		}
	}
	return first
}

func (t *transaction) postings(tb *table, terms ...string) (u union) {
	for _, term := range terms {
		u = append(u, t.postingList(tb, term))
	}
	return u
}

func (t *transaction) postingList(tb *table, term string) *postingList {
	return &postingList{cursor: t.bucket(tb.postings).Cursor(), prefix: []byte(posting(term, ""))}
}

// terms yields the terms that begin with a prefix.
func (t *transaction) terms(tb *table, prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		c := t.bucket(tb.postings).Cursor()
		for key, _ := c.Seek([]byte(prefix)); bytes.HasPrefix(key, []byte(prefix)); {
			term := string(key[:bytes.IndexByte(key, 0)])
			if !yield(term) {
				return
			}
			key, _ = c.Seek([]byte(term + "\x01"))
		}
	}
}

// withTopics is what has any of the topics.
func (t *transaction) withTopics(tb *table, topics ...query.Topic) union {
	var terms []string
	for _, topic := range topics {
		if topic.Prefix {
			terms = slices.AppendSeq(terms, t.terms(tb, topicTerm(topic)))
		} else {
			terms = append(terms, topicTerm(topic))
		}
	}
	slices.Sort(terms)
	return t.postings(tb, slices.Compact(terms)...)
}

// walk yields the places that are in all the unions, in order, until ctx ends. until is exclusive, and may be empty.
func walk(ctx context.Context, from, until string, all ...union) iter.Seq[string] {
	return func(yield func(string) bool) {
		candidate, agreed := []byte(from), 0
		for i := 0; ctx.Err() == nil; i = (i + 1) % len(all) {
			at := all[i].seek(candidate)
			if at == nil || until != "" && string(at) >= until {
				return
			}
			if !bytes.Equal(at, candidate) {
				candidate, agreed = at, 0
			}
			if agreed++; agreed == len(all) {
				if !yield(string(at)) {
					return
				}
				candidate, agreed = []byte(after(string(at))), 0
			}
		}
	}
}

// after returns the least text that sorts after a place.
func after(order string) string { return order + "\x00" }

// lastBefore returns the last place that is before until, or nil. The list cannot be read forwards afterwards.
func (l *postingList) lastBefore(until string) []byte {
	if key, _ := l.cursor.Seek(slices.Concat(l.prefix, []byte(until))); key == nil {
		l.moveTo(l.cursor.Last())
	} else {
		l.moveTo(l.cursor.Prev())
	}
	return l.at
}
