package index

import (
	"encoding/binary"
	"iter"
	"slices"
)

// table lists the last state of each of some things, such as deploys, of which the streams hold several events.
type table struct {
	// postings and versions name buckets. A key of versions is an identity, a zero byte, and a version, so that the last
	// state sorts first.
	postings, versions string
	source             func(*Index) *source
	// identify returns what an event is about, and the number that increases with each of its events.
	identify func(*record) (identity string, version uint64)
	// A place in the table's lists is a rank, which has rankSize bytes, and then the identity.
	rank     func(*record) string
	rankSize int
	keys     func(r *record, order string) []string
	// summarize, if it is set, returns what a query needs of a thing that it passes over or only counts.
	summarize func(*record) []byte
	// changed updates the memory and tells the subscribers. Either record may be nil.
	changed func(t *transaction, before, after *record)
}

// versionSize is the length of a version: the event's number, its origin, and its sequence there.
const versionSize = 8 + 1 + 8

// The origins of a version. Of two with the same number, that of the stream counts.
const (
	fromStream byte = iota
	fromOpenFindings
)

// change adds or removes an event, which must be in its source's log meanwhile.
func (tb *table) change(t *transaction, r *record, origin byte, present bool) {
	identity, number := tb.identify(r)
	identity = keyText(identity)
	version := string(seqKey(^number)) + string([]byte{origin}) + string(seqKey(^r.seq))
	other := tb.lastVersion(t, identity)
	t.set(tb.versions, posting(identity, version), present)
	var before, after *record
	switch {
	case present && (other == "" || version < other):
		before, after = tb.load(t, other), r
	case !present && version == other:
		before, after = r, tb.last(t, identity)
	default:
		return
	}
	old, next := tb.sortedKeys(before, identity), tb.sortedKeys(after, identity)
	for _, key := range old {
		if _, stays := slices.BinarySearch(next, key); !stays {
			t.set(tb.postings, key, false)
		}
	}
	for _, key := range next {
		if tb.summarize != nil && hasSummary(key) {
			t.check(t.bucket(tb.postings).Put([]byte(key), tb.summarize(after)))
		} else if _, had := slices.BinarySearch(old, key); !had {
			t.set(tb.postings, key, true)
		}
	}
	tb.changed(t, before, after)
}

func (tb *table) sortedKeys(r *record, identity string) []string {
	if r == nil {
		return nil
	}
	order := tb.rank(r) + identity
	keys := append(tb.keys(r, order), posting(everything, order))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// history yields the versions of a thing, the last first.
func (tb *table) history(t *transaction, identity string) iter.Seq[[]byte] {
	return t.withPrefix(tb.versions, posting(identity, ""))
}

func (tb *table) lastVersion(t *transaction, identity string) string {
	for version := range tb.history(t, identity) {
		return string(version)
	}
	return ""
}

// last returns the last state of a thing, or nil.
func (tb *table) last(t *transaction, identity string) *record {
	return tb.load(t, tb.lastVersion(t, identity))
}

// at returns the thing at a place in a list.
func (tb *table) at(t *transaction, order string) *record { return tb.last(t, order[tb.rankSize:]) }

func (tb *table) load(t *transaction, version string) *record {
	if len(version) != versionSize {
		return nil
	}
	if version[8] == fromOpenFindings {
		return openFinding(t.record(t.index.open, seqOf([]byte(version))))
	}
	return t.record(tb.source(t.index), seqOf([]byte(version)))
}

func seqOf(version []byte) uint64 { return ^binary.BigEndian.Uint64(version[versionSize-8:]) }
