// Package index keeps what the streams and the shared buckets hold in a form that answers queries quickly. It can be
// rebuilt from them at any time, and forgets what they forget.
//
// A bbolt file has a copy of each message that queries need, and for each term, such as a project or a word, a posting
// list of what has it, in the order of the pages. A query intersects some lists and decodes only what it returns.
// Memory holds the running counters, and what decides who may see what.
package index

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// Options says where an Index reads and where it keeps its file.
type Options struct {
	Bus *bus.Bus
	// Dir keeps the index between runs. If it is empty, a temporary file is used. Several processes may share it.
	Dir string
	// Clusters maps destinations to clusters, as for the analyzer. It decides to which project a run belongs.
	Clusters []config.Cluster
	// RecordedUntil is set if the events are those of a recording or a scan, and says when that ended. It then stands
	// for now, and no watcher or analyzer is expected to be running.
	RecordedUntil time.Time
	// Warnings are added to those of every Status.
	Warnings []string
}

const (
	// pollInterval is how often NATS is asked for the state of each stream.
	pollInterval = 2 * time.Second
	// maxSilence is how long a watcher or an analyzer may say nothing, as for the rule blind.
	maxSilence = time.Minute
	// releaseInterval is how often the file's pages are taken out of the process's memory. While queries keep coming
	// it is busyReleaseInterval, since they would have to map the same pages again.
	releaseInterval     = 10 * time.Second
	busyReleaseInterval = 5 * time.Minute
)

// Index follows the streams and the shared buckets.
type Index struct {
	opts                     Options
	pollInterval, maxSilence time.Duration
	file                     *file
	ready                    chan struct{}

	sources
	// writing makes changes reach the memory in the order in which they reached the file.
	writing     sync.Mutex
	memory      *memory
	subscribers subscribers
}

// Open returns an index, without waiting for NATS. Close it when Run has returned.
func Open(opts Options) (*Index, error) {
	x := &Index{
		opts: opts, pollInterval: pollInterval, maxSilence: maxSilence,
		ready: make(chan struct{}), sources: newSources(), memory: newMemory(opts.Clusters),
	}
	var err error
	if x.file, err = openFile(opts.Dir, x.bucketNames()); err != nil {
		return nil, fmt.Errorf("open the console's index: %w", err)
	}
	return x, nil
}

// Run keeps the index up to date until ctx ends, and then returns nil. It outlasts any fault of NATS.
func (x *Index) Run(ctx context.Context) error {
	if err := x.load(ctx); err != nil && ctx.Err() == nil {
		x.file.damaged = true
		return fmt.Errorf("read the console's index, which the next start rebuilds: %w", err)
	}
	var running sync.WaitGroup
	defer running.Wait()
	for _, s := range x.all {
		running.Go(func() { x.follow(ctx, s) })
		running.Go(func() { x.poll(ctx, s) })
	}
	running.Go(func() {
		for _, s := range x.all {
			if s.await(ctx, func(p *progress) bool { return p.caughtUp }) != nil {
				return
			}
		}
		x.file.release()
		close(x.ready)
	})
	for released := time.Now(); ctxtime.Sleep(ctx, releaseInterval); {
		if !x.file.queried.Swap(false) || time.Since(released) >= busyReleaseInterval {
			x.file.release()
			released = time.Now()
		}
	}
	return nil
}

// Ready is closed when the index has caught up for the first time.
func (x *Index) Ready() <-chan struct{} { return x.ready }

// Sync waits until the index has all that was stored before the call, and has forgotten what was removed.
func (x *Index) Sync(ctx context.Context) error {
	for _, s := range x.all {
		if err := x.sync(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// Close closes the file.
func (x *Index) Close() error { return x.file.close() }

// Reader returns the queries for one Access. It is cheap, so make one for each request.
func (x *Index) Reader(access query.Access) query.Reader { return reader{x, access} }

func (x *Index) now() time.Time {
	if !x.opts.RecordedUntil.IsZero() {
		return x.opts.RecordedUntil
	}
	return time.Now()
}
