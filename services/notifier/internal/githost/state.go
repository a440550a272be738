package githost

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
)

// Bucket holds what has been written to the Git hosts, and what is still to be. Only the notifier uses it.
const Bucket = "SYNCSLEUTH_GIT"

const (
	bucketBytes = 16 << 20
	progressKey = "progress"
	flushEvery  = time.Second
	// writeTimeout ends a write that a lost bucket would keep waiting for ever. The restart creates the bucket again.
	writeTimeout = time.Minute
)

// state is the bucket in memory. Each map is by the records' keys.
type state struct {
	entries  map[string]*entry
	commits  map[string]*commit
	comments map[string]*comment
	fixes    map[string]*fix
	progress progress

	// dirty holds the records to store, with nil for one to delete. moved is true if progress has changed.
	dirty map[string]any
	moved bool
	// broken is the error of a flush that failed.
	broken error
}

func newState() state {
	return state{
		entries: map[string]*entry{}, commits: map[string]*commit{}, comments: map[string]*comment{},
		fixes: map[string]*fix{}, dirty: map[string]any{},
	}
}

// load reads the bucket, and queues every commit to be compared with what was written.
func (r *reporter) load(ctx context.Context) error {
	bucket, err := r.Bus.KeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: Bucket, Description: "What the notifier has written to the Git hosts, and has yet to",
		MaxBytes: bucketBytes, LimitMarkerTTL: kvrecord.MarkerTTL,
	})
	if err != nil {
		return err
	}
	if r.described, err = commits.Open(ctx, r.Bus); err != nil {
		return err
	}
	if r.store, err = store.Begin(ctx, r.Bus, bucket, r.restore); err != nil {
		return err
	}
	for _, c := range r.commits {
		c.entries = map[string]*entry{}
		if !c.Described {
			r.enqueue(describe, c, reading)
		}
	}
	for _, e := range r.entries {
		r.place(e)
	}
	if r.progress.Off || r.progress.Streams == nil {
		if err := r.turnOn(ctx); err != nil {
			return err
		}
	}
	return r.flush(ctx)
}

func (r *reporter) restore(record kvrecord.Record) (err error) {
	switch {
	case record.HasPrefix(entryPrefix):
		return restoreInto(r.entries, record)
	case record.HasPrefix(commitPrefix):
		return restoreInto(r.commits, record)
	case record.HasPrefix(commentPrefix):
		return restoreInto(r.comments, record)
	case record.HasPrefix(fixPrefix):
		return restoreInto(r.fixes, record)
	case record.Key == progressKey:
		_, err = record.Decode(&r.progress)
	}
	for _, h := range r.hosts {
		if record.Key == h.budgetKey() {
			_, err = record.Decode(&h.budget.spent)
		}
	}
	return err
}

func restoreInto[T any](records map[string]*T, record kvrecord.Record) error {
	value := new(T)
	ok, err := record.Decode(value)
	if ok {
		records[record.Key] = value
	}
	return err
}

// turnOn notes where each stream ends now, so that nothing is written about what it already holds.
func (r *reporter) turnOn(ctx context.Context) error {
	next := progress{Streams: map[string]position{}}
	for _, name := range []string{event.DeploysStream, event.FindingsStream} {
		if err := r.Bus.EnsureStream(ctx, name); err != nil {
			return err
		}
		stream, err := r.Bus.Stream(ctx, name)
		if err != nil {
			return err
		}
		end := stream.CachedInfo().State
		at, known := r.progress.Streams[name]
		if !known {
			at = position{Sequence: end.LastSeq, Time: end.LastTime}
		}
		at.OnSince = end.LastTime
		next.Streams[name] = at
	}
	r.progress, r.moved = next, true
	return nil
}

// markOff records that reporting is off, if it has ever been on. It creates no bucket, and does not insist: a NATS user
// that was set up without Git hosts may not even be allowed to ask.
func (r *reporter) markOff(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	err := func() error {
		bucket, err := r.Bus.JS.KeyValue(ctx, Bucket)
		if err != nil {
			return err
		}
		stored, err := bucket.Get(ctx, progressKey)
		if err != nil {
			return err
		}
		var p progress
		if ok, err := (kvrecord.Record{Key: progressKey, Value: stored.Value()}).Decode(&p); !ok || p.Off {
			return err
		}
		p.Off = true
		value, err := kvrecord.Encode(p)
		if err == nil {
			_, err = bucket.Update(ctx, progressKey, value, stored.Revision())
		}
		return err
	}()
	if err != nil && !errors.Is(err, jetstream.ErrBucketNotFound) {
		slog.DebugContext(ctx, "cannot record that the Git hosts are off", "error", err)
	}
}

// commitAt returns the record of a commit, and has it looked up if it is new.
func (r *reporter) commitAt(repo repository, sha, repoURL string) *commit {
	c := r.commits[commitKey(repo, sha)]
	if c == nil {
		c = &commit{Repository: repo, SHA: sha, Changed: r.Clock.Now(), entries: map[string]*entry{}}
		r.commits[c.key()] = c
	}
	sameKey := func(known string) bool {
		return known == repoURL || commits.Key(known, sha) == commits.Key(repoURL, sha)
	}
	if !slices.ContainsFunc(c.RepoURLs, sameKey) {
		c.RepoURLs, c.Described = append(c.RepoURLs, repoURL), false
		r.dirty[c.key()] = c
		r.enqueue(describe, c, reading)
	}
	return c
}

// place puts an entry under its commit, and queues what it calls for.
func (r *reporter) place(e *entry) {
	c := r.commitAt(e.Repository, e.Commit, e.RepoURL)
	c.entries[e.Key] = e
	switch {
	case !e.Attributed:
		r.enqueue(attribute, c, reading)
	case e.Failure != nil:
		r.enqueue(writeStatus, c, urgent)
		r.enqueue(writeComment, c, urgent)
	default:
		r.enqueue(writeStatus, c, routine)
	}
}

// update takes in an entry that is new or has changed.
func (r *reporter) update(e *entry) {
	e.Changed = r.Clock.Now()
	r.entries[e.Key], r.dirty[e.Key] = e, e
	r.place(e)
}

func (r *reporter) keepFlushed(ctx context.Context) error {
	for clock.Sleep(ctx, r.Clock, flushEvery) {
		if err := r.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// flush stores what has changed, and then the progress. After an error the state must be loaded anew.
func (r *reporter) flush(ctx context.Context) error {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	records, err := r.takeDirty()
	if err != nil {
		return err
	}
	for _, record := range records {
		writing, cancel := context.WithTimeout(ctx, writeTimeout)
		if record.Deleted() {
			err = r.store.Delete(writing, record.Key)
		} else {
			err = r.store.Put(writing, record.Key, record.Value)
		}
		cancel()
		if err != nil {
			r.failFlushes(err)
			return err
		}
	}
	return nil
}

// failFlushes keeps any later flush from storing a progress that is ahead of the records.
func (r *reporter) failFlushes(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.broken = err
}

func (r *reporter) takeDirty() (records []kvrecord.Record, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.broken != nil {
		return nil, r.broken
	}
	for key, value := range r.dirty {
		record := kvrecord.Record{Key: key}
		if value != nil {
			if record.Value, err = kvrecord.Encode(value); err != nil {
				return nil, err
			}
		}
		records = append(records, record)
	}
	if r.moved {
		value, err := kvrecord.Encode(r.progress)
		if err != nil {
			return nil, err
		}
		records = append(records, kvrecord.Record{Key: progressKey, Value: value})
	}
	r.dirty, r.moved = map[string]any{}, false
	return records, nil
}
