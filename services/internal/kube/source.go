package kube

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

const (
	bookmarkInterval = time.Second
	// bookmarksPerHeartbeat makes every second bookmark a heartbeat.
	bookmarksPerHeartbeat = 2
	// pingsPerWarning spaces out the warnings about an API server that cannot be reached.
	pingsPerWarning = 15
)

// Options configures a Source.
type Options struct {
	Client *Client
	// Targets are what to list and watch. The initial lists run one after another, in this order.
	Targets []Target
	// Name distinguishes this watcher's heartbeats from those of its replicas.
	Name string
	// LastHeartbeat, if set, returns the last heartbeat that any replica stored for the cluster, or nil, and its time.
	// The watches resume from the resourceVersions in it.
	LastHeartbeat func(context.Context) (*v1.Heartbeat, time.Time)
	// TokenRefused, if set, gives the field of that name in each heartbeat.
	TokenRefused func() bool
	// Handle receives the inputs, one at a time. While it blocks, the watches wait and lose nothing.
	Handle func(*observe.Input)
	// Throttle, if set, is called after each full page of a list. While it blocks, only that list waits.
	Throttle func(context.Context)
}

// Source lists and watches a cluster with one reflector for each target, and merges the changes into one sequence of
// inputs. It adds a bookmark each second, heartbeats with the state of the watches, and a gap whenever it may have
// missed a change.
type Source struct {
	Options
	reflectors []*reflector
	clock      clock

	// mu serializes the calls of Handle. It guards the fields below, and the status of each reflector.
	mu sync.Mutex
	// lastTime is the time of the last input.
	lastTime time.Time
	// stall is the most recent span in which no input was handled, not even a bookmark.
	stall struct{ from, to time.Time }
	// synced is true once the initial lists are done, like an informer's HasSynced.
	synced bool
	// pendingGap is sent ahead of the next heartbeat.
	pendingGap *v1.Gap
	// backlog is nil except just after the watches have first opened.
	backlog *backlog
	// resets counts how often the cluster was found to be rebuilt or restored.
	resets int
}

// NewSource returns a source, without making a request.
func NewSource(opts Options) *Source {
	s := &Source{Options: opts}
	for _, target := range opts.Targets {
		s.reflectors = append(s.reflectors, newReflector(s, target))
	}
	return s
}

// Run lists and watches until ctx ends, and retries every error. Its last input is a heartbeat, from which the next
// watcher resumes.
func (s *Source) Run(ctx context.Context) {
	heartbeat, at := s.lastHeartbeat(ctx)
	if ctx.Err() != nil {
		// Send no final heartbeat: it would have no resourceVersions, and would replace the one that has them.
		return
	}
	for _, r := range s.reflectors {
		r.resume(heartbeat, at)
	}
	var running sync.WaitGroup
	running.Go(func() { s.sendBookmarks(ctx) })
	running.Go(func() { s.checkClock(ctx) })
	if err := s.waitForServer(ctx); err == nil {
		for _, r := range s.reflectors {
			r.recordResult(ctx, r.listIfNeeded(ctx))
		}
		s.locked(func() { s.backlog = &backlog{} })
		for _, r := range s.reflectors {
			running.Go(func() { r.run(ctx) })
		}
		s.drainBacklog(ctx)
	}
	running.Wait()
	s.locked(s.sendHeartbeat)
}

// Feed passes an input from elsewhere to Handle, serialized with those of the watches. An input that has a time, such
// as a log line, keeps it, less any jump of the wall clock.
func (s *Source) Feed(in *observe.Input) {
	if !in.Time.IsZero() {
		in.Time = in.Time.Add(-s.clockError())
	}
	s.locked(func() { s.handle(in) })
}

// Resync makes every reflector list its objects again, at the resourceVersion it has reached, so no change is missed.
func (s *Source) Resync() {
	for _, r := range s.reflectors {
		select {
		case r.resync <- struct{}{}:
		default:
		}
	}
}

func (s *Source) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// handle stamps an input with the time and passes it on. The caller holds mu.
func (s *Source) handle(in *observe.Input) {
	if in.Time.IsZero() {
		in.Time = s.now()
	}
	s.Handle(in)
}

func (s *Source) lastHeartbeat(ctx context.Context) (*v1.Heartbeat, time.Time) {
	if s.LastHeartbeat == nil {
		return nil, time.Time{}
	}
	return s.LastHeartbeat(ctx)
}

// waitForServer returns once the API server answers, or with an error once ctx ends. If each reflector retried on its
// own instead, the initial lists would not run in order.
func (s *Source) waitForServer(ctx context.Context) error {
	for attempt := 0; ; attempt++ {
		err := s.Client.Ping(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if attempt%pingsPerWarning == 0 {
			slog.WarnContext(ctx, "cannot reach the cluster, retrying", "error", err)
		}
		s.locked(func() {
			for _, r := range s.reflectors {
				r.setState(v1.WatchState_WATCH_STATE_FAILING, err.Error())
			}
		})
		ctxtime.Sleep(ctx, errorBackoff)
	}
}

func (s *Source) sendBookmarks(ctx context.Context) {
	for n := 1; ctxtime.Sleep(ctx, bookmarkInterval); n++ {
		if n%bookmarksPerHeartbeat == 0 {
			s.locked(s.sendHeartbeat)
		} else {
			s.Feed(&observe.Input{Type: observe.Bookmark})
		}
	}
}

// sendHeartbeat sends the pending gap, if any, and then the status of every reflector. The caller holds mu.
func (s *Source) sendHeartbeat() {
	if s.pendingGap != nil {
		s.pendingGap.To = observe.Timestamp(s.time())
		s.handle(&observe.Input{Type: observe.Gap, Marker: s.pendingGap})
		s.pendingGap = nil
	}
	listing := slices.ContainsFunc(s.reflectors, func(r *reflector) bool { return !r.initialListDone })
	if !listing && s.backlog == nil {
		s.synced = true
	}
	heartbeat := &v1.Heartbeat{Watcher: s.Name, Synced: s.synced, TokenRefused: s.TokenRefused != nil && s.TokenRefused()}
	for _, r := range s.reflectors {
		heartbeat.Watches = append(heartbeat.Watches, r.status())
	}
	s.handle(&observe.Input{Type: observe.Bookmark, Marker: heartbeat})
}
