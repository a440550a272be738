package index

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"iter"

	bolt "go.etcd.io/bbolt"
)

// transaction is a bbolt transaction that keeps its first error, so that the steps need not check.
type transaction struct {
	index   *Index
	tx      *bolt.Tx
	err     error
	buckets map[string]*bolt.Bucket
	// updates change the memory once the transaction is committed, and notices then go to the subscribers.
	updates []func(*memory)
	notices []notice
}

func (x *Index) begin(tx *bolt.Tx) *transaction {
	return &transaction{index: x, tx: tx, buckets: map[string]*bolt.Bucket{}}
}

func (x *Index) write(fn func(*transaction)) error {
	x.writing.Lock()
	defer x.writing.Unlock()
	var t *transaction
	err := x.file.Update(func(tx *bolt.Tx) error {
		t = x.begin(tx)
		fn(t)
		return t.err
	})
	if err != nil {
		return fmt.Errorf("write the console's index: %w", err)
	}
	t.updateMemory()
	x.subscribers.tell(x, t.notices)
	return nil
}

func (t *transaction) updateMemory() {
	t.index.memory.Lock()
	defer t.index.memory.Unlock()
	for _, update := range t.updates {
		update(t.index.memory)
	}
	t.updates = nil
}

func (t *transaction) check(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *transaction) bucket(name string) *bolt.Bucket {
	if t.buckets[name] == nil {
		t.buckets[name] = t.tx.Bucket([]byte(name))
	}
	return t.buckets[name]
}

// record returns nil if the source has no such record.
func (t *transaction) record(s *source, seq uint64) *record {
	return t.decode(seq, t.bucket(s.log).Get(seqKey(seq)))
}

func (t *transaction) decode(seq uint64, data []byte) *record {
	if data == nil {
		return nil
	}
	r, err := decodeRecord(seq, data)
	if err != nil {
		t.check(err)
		return nil
	}
	return r
}

// keyed returns the record that a source holds under a key, or nil.
func (t *transaction) keyed(s *source, key string) *record {
	if seq := t.bucket(s.keys).Get([]byte(key)); seq != nil {
		return t.record(s, binary.BigEndian.Uint64(seq))
	}
	return nil
}

// withPrefix yields the keys of a bucket that have a prefix, without it, in order.
func (t *transaction) withPrefix(bucket, prefix string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		c, start := t.bucket(bucket).Cursor(), []byte(prefix)
		for key, _ := c.Seek(start); key != nil && bytes.HasPrefix(key, start) && yield(key[len(start):]); {
			key, _ = c.Next()
		}
	}
}

// add stores a record, in place of the one with the same key.
func (t *transaction) add(s *source, r *record) {
	if key := s.keyOf(r); key != "" {
		if old := t.keyed(s, key); old != nil {
			t.remove(s, old)
		}
		if r.Data == nil && len(r.value) == 0 {
			return // It marks a key that was deleted.
		}
		t.check(t.bucket(s.keys).Put([]byte(key), seqKey(r.seq)))
	}
	data, err := r.encode()
	t.check(err)
	log := t.bucket(s.log)
	log.FillPercent = 1
	t.check(log.Put(seqKey(r.seq), data))
	s.index(t, r, true)
}

func (t *transaction) remove(s *source, r *record) {
	s.index(t, r, false)
	if key := s.keyOf(r); key != "" {
		t.check(t.bucket(s.keys).Delete([]byte(key)))
	}
	t.check(t.bucket(s.log).Delete(seqKey(r.seq)))
}

// set adds or removes a key that has no value.
func (t *transaction) set(bucket, key string, present bool) {
	if present {
		t.check(t.bucket(bucket).Put([]byte(key), []byte{}))
	} else {
		t.check(t.bucket(bucket).Delete([]byte(key)))
	}
}

// load fills the memory from a file that an earlier run left.
func (x *Index) load(ctx context.Context) error {
	defer x.file.release()
	return x.file.View(func(tx *bolt.Tx) error {
		t := x.begin(tx)
		for _, s := range x.all {
			s.update(func(p *progress) { p.checkpoint = t.checkpoint(s) })
		}
		for _, s := range []*source{x.activity, x.silences} {
			for key := range t.withPrefix(s.keys, "") {
				s.index(t, t.keyed(s, string(key)), true)
			}
		}
		// Resolved findings leave nothing in memory.
		for tb, until := range map[*table]string{applicationTable: "", findingTable: resolvedRank} {
			for order := range walk(ctx, "", until, t.postings(tb, everything)) {
				tb.changed(t, nil, tb.at(t, order))
				if t.notices = nil; len(t.updates) >= batchMessages {
					t.updateMemory()
				}
			}
		}
		t.updates = append(t.updates, func(m *memory) {
			for d := range t.deploySummaries(ctx, "", "", t.postings(deployTable, everything)) {
				m.deploys.Change(d, 1)
			}
		})
		t.updateMemory()
		return t.err
	})
}
