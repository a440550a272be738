package dispatch

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
)

const (
	// cachedCommits is how many of the latest commits stay in memory at least.
	cachedCommits = 1000
	// commitDelay lets the findings of a storm ask for their commits together.
	commitDelay = 100 * time.Millisecond
)

// sources is the delivery.Sources of a dispatcher's queues.
type sources struct {
	// usesGit says that a Git host is set up.
	usesGit bool
	// commitWork receives a value when a commit is wanted, or when one that was wanted has come.
	commitWork chan struct{}

	mu sync.Mutex
	// acks holds the active acknowledgements. It is nil until they have been read.
	acks map[string]*ack.Ack
	// newer and older hold commits by their keys. A nil value says that the bucket did not have it.
	newer, older map[string]*commits.Commit
	// wanted holds the commits to read from the bucket, by their keys.
	wanted map[string]*v1.SourceRevision
}

func newSources(usesGit bool) *sources {
	return &sources{
		usesGit: usesGit, commitWork: make(chan struct{}, 1),
		newer: map[string]*commits.Commit{}, wanted: map[string]*v1.SourceRevision{},
	}
}

func (s *sources) Ack(finding string) (*ack.Ack, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.acks[finding], s.acks != nil
}

// Commit answers from memory. A commit that is not there is read from the bucket soon after.
func (s *sources) Commit(f *v1.Finding) *commits.Commit {
	if !s.usesGit {
		return nil
	}
	key := delivery.CommitKey(f)
	s.mu.Lock()
	defer s.mu.Unlock()
	c, known := s.newer[key]
	if !known {
		c, known = s.older[key]
	}
	if !known && key != "" {
		s.wanted[key] = delivery.Source(f)
		signal(s.commitWork)
	}
	return c
}

// cache keeps a commit, or the fact that there is none. That fact never replaces a commit, which may have come since.
func (s *sources) cache(key string, c *commits.Commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.newer) >= cachedCommits {
		s.newer, s.older = map[string]*commits.Commit{}, s.newer
	}
	if c != nil || s.newer[key] == nil && s.older[key] == nil {
		s.newer[key] = c
	}
}

func (s *sources) takeWanted() (wanted map[string]*v1.SourceRevision) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted, s.wanted = s.wanted, map[string]*v1.SourceRevision{}
	return wanted
}

// followAcks keeps the queues up to date with who is on each finding. Until it has caught up, each delivery goes by
// the acknowledgement that was stored with it.
func (d *dispatcher) followAcks(ctx context.Context, caughtUp func()) error {
	s, acks, live := d.sources, map[string]*ack.Ack{}, false
	return ack.Watch(ctx, d.Bus, func() error {
		s.mu.Lock()
		s.acks, live = acks, true
		s.mu.Unlock()
		d.refresh(func(*delivery.Delivery) bool { return true })
		caughtUp()
		return nil
	}, func(a ack.Ack) error {
		s.mu.Lock()
		delete(acks, a.Finding)
		if a.Active() {
			acks[a.Finding] = &a
		}
		s.mu.Unlock()
		if live {
			d.refresh(func(found *delivery.Delivery) bool { return found.Finding().GetId() == a.Finding })
		}
		return nil
	})
}

// followCommits gives the deliveries their commits as a Git host tells of them.
func (d *dispatcher) followCommits(ctx context.Context) error {
	bucket, err := commits.Open(ctx, d.Bus)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return bucket.Watch(ctx, nil, func(c commits.Commit) error {
			d.sources.cache(c.Key(), &c)
			signal(d.sources.commitWork)
			return nil
		})
	})
	group.Go(func() error {
		for ctxtime.Sleep(ctx, commitDelay) {
			select {
			case <-ctx.Done():
			case <-d.sources.commitWork:
				if err := d.addCommits(ctx, bucket); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return group.Wait()
}

// addCommits reads the commits that are wanted, and gives each delivery without a commit what is in memory.
func (d *dispatcher) addCommits(ctx context.Context, bucket *commits.Store) error {
	count := 0
	for key, source := range d.sources.takeWanted() {
		c, found, err := bucket.Get(ctx, source.GetRepository(), source.GetRevision())
		if err != nil {
			return err
		}
		if found {
			d.sources.cache(key, &c)
		} else {
			d.sources.cache(key, nil)
		}
		// Each is handed out before the cache can lose it.
		if count++; count%cachedCommits == 0 {
			d.refresh(d.sources.hasNewCommit)
		}
	}
	d.refresh(d.sources.hasNewCommit)
	return nil
}

// hasNewCommit reports whether a delivery lacks a commit, or its pull request, that is in memory.
func (s *sources) hasNewCommit(d *delivery.Delivery) bool {
	if d.Commit != nil && d.Commit.PullRequest != nil {
		return false
	}
	key := delivery.CommitKey(d.Finding())
	s.mu.Lock()
	defer s.mu.Unlock()
	c := cmp.Or(s.newer[key], s.older[key])
	return c != nil && (d.Commit == nil || c.PullRequest != nil)
}

func (d *dispatcher) refresh(pick func(*delivery.Delivery) bool) {
	for _, p := range d.allPipelines() {
		p.Queue.Refresh(pick)
	}
}
