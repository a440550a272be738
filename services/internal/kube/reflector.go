package kube

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

const (
	// reopenInterval is the least time between two watches that ended without an error.
	reopenInterval = 100 * time.Millisecond
	// errorBackoff is short, because the API server keeps only about a minute of changes to resume from.
	errorBackoff = time.Second
	// deniedBackoff applies to a missing kind or permission, which only a person can fix.
	deniedBackoff = 5 * time.Second
	// The backoff of a failing list grows by errorBackoff with every failuresPerBackoffStep, up to maxListBackoff.
	failuresPerBackoffStep = 5
	maxListBackoff         = 30 * time.Second
	// maxInitialFailures is how often an initial list may fail before the source counts as synced without it.
	maxInitialFailures = 20
)

// listMode says which list a reflector must make before it can watch.
type listMode int

const (
	noList listMode = iota
	// listLatest lists the objects as they are now.
	listLatest
	// listAtCursor lists them as they were at the cursor, so that the next watch skips no change.
	listAtCursor
	// listAfterRestart is listAtCursor in a new process. An earlier process has already published these objects.
	listAfterRestart
)

// reflector lists and watches one target, like client-go's Reflector. It has no store: it keeps only each object's name
// and resourceVersion.
type reflector struct {
	source *Source
	target Target
	resync chan struct{}

	// Only the reflector's own goroutine uses the fields of this group.

	nextList listMode
	// cursor is the last resourceVersion received, from which the next watch starts.
	cursor string
	// upToDateAt is when the watch was last known to be up to date.
	upToDateAt time.Time
	// failures and expiries count consecutive errors and consecutive expired resourceVersions.
	failures, expiries int
	// justListed means that the cursor comes from a list that was just made, so it needs no validation.
	justListed bool
	// interrupted means that a request has failed since the cursor was last validated.
	interrupted bool
	// resumed means that the cursor comes from an earlier process, and that no watch has succeeded from it yet.
	resumed bool

	// The source's mutex guards the fields of this group.

	objects knownObjects
	// handledVersion is the last resourceVersion passed to Handle. It lags the cursor while changes are in the backlog.
	handledVersion string
	// digest is the hash of the objects at handledVersion.
	digest digest
	// resetsSeen is the source's count of resets at the last listLatest.
	resetsSeen int
	state      v1.WatchState
	lastError  string
	// staleSince is when the watch was last up to date; zero while it is healthy.
	staleSince time.Time
	// initialListDone means that the initial list has succeeded, or that the source has stopped waiting for it.
	initialListDone bool
}

func newReflector(source *Source, target Target) *reflector {
	r := &reflector{
		source:   source,
		target:   target,
		resync:   make(chan struct{}, 1),
		nextList: listLatest,
		objects:  knownObjects{},
	}
	r.setState(v1.WatchState_WATCH_STATE_LISTING, "")
	return r
}

// run is the list-and-watch loop.
func (r *reflector) run(ctx context.Context) {
	for ctx.Err() == nil {
		started := time.Now()
		err := r.listIfNeeded(ctx)
		if err == nil {
			err = r.watch(ctx)
		}
		backoff := r.recordResult(ctx, err)
		ctxtime.Sleep(ctx, backoff-time.Since(started))
	}
}

// listIfNeeded validates the cursor and makes the list that is due, if any. If the cursor has expired, it lists anew.
func (r *reflector) listIfNeeded(ctx context.Context) error {
	for {
		if r.missedReset() {
			r.nextList = listLatest
		}
		err := r.validateCursor(ctx)
		if err == nil && r.nextList != noList {
			err = r.list(ctx)
		}
		if !IsExpired(err) || r.nextList == listLatest {
			return err
		}
		r.handleExpiry(ctx, err)
	}
}

var errResync = errors.New("asked to list again")

// watch runs one watch from the cursor, until it ends, expires or a resync is requested.
func (r *reflector) watch(ctx context.Context) error {
	watchCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case <-r.resync:
			stop(errResync)
		case <-watchCtx.Done():
		}
	}()
	from := r.cursor
	r.justListed = false
	var openedAt time.Time
	err := r.source.Client.Watch(watchCtx, r.target, from, func(version string, in *observe.Input) error {
		c := change{version: parseVersion(version), apply: func() { r.apply(version, in) }}
		if in != nil {
			c.size = len(in.Raw)
		}
		r.cursor = version
		if openedAt.IsZero() {
			openedAt = time.Now()
		} else {
			r.upToDateAt, r.expiries = r.source.time(), 0
		}
		r.source.deliver(c)
		return nil
	})
	r.resumed = r.resumed && r.cursor == from && IsExpired(err)
	switch {
	case errors.Is(context.Cause(watchCtx), errResync):
		r.nextList = listAtCursor
		return nil
	case IsExpired(err):
		r.handleExpiry(ctx, err)
		return nil
	case err == nil && time.Since(openedAt) > errorBackoff:
		// A watch that stayed open and then ended without an error has delivered every change.
		r.upToDateAt, r.expiries = r.source.time(), 0
	}
	return err
}

// apply handles one call of the WatchHandler. The caller holds the source's mutex.
func (r *reflector) apply(version string, in *observe.Input) {
	if in != nil {
		m := in.Meta
		if last, known := r.objects.version(m.UID); known {
			r.digest.toggle(m.UID, last)
			r.objects.remove(m.UID)
		}
		if in.Type != observe.Deleted {
			r.digest.toggle(m.UID, m.ResourceVersion)
			r.objects.add(m)
		}
		r.source.handle(in)
	} else if r.state != v1.WatchState_WATCH_STATE_WATCHING {
		if r.lastError != "" && !r.othersFailing() {
			slog.Info("watching " + r.target.String())
		}
		r.setState(v1.WatchState_WATCH_STATE_WATCHING, "")
		r.staleSince = time.Time{}
	}
	r.handledVersion = version
}

// recordResult updates the status after an attempt to list and watch. It returns the backoff, which counts from the
// start of that attempt.
func (r *reflector) recordResult(ctx context.Context, err error) time.Duration {
	if err == nil || ctx.Err() != nil {
		r.failures = 0
		return reopenInterval
	}
	r.interrupted = true
	err = r.source.Client.PreferNotFound(ctx, r.target, err)
	state, backoff := v1.WatchState_WATCH_STATE_FAILING, errorBackoff
	level, message := slog.LevelWarn, "cannot watch "+r.target.String()+", retrying"
	switch {
	case apierrors.IsNotFound(err):
		state, backoff = v1.WatchState_WATCH_STATE_ABSENT, deniedBackoff
		level, message = slog.LevelDebug, "the cluster does not serve "+r.target.Plural()
		r.nextList, r.cursor = listLatest, ""
	case apierrors.IsForbidden(err):
		state, backoff = v1.WatchState_WATCH_STATE_FORBIDDEN, deniedBackoff
		message = "missing permission: grant list and watch on " + r.target.String()
	default:
		r.failures++
		if r.nextList != noList {
			// A list is expensive for the API server, so one that keeps failing backs off further.
			backoff = min(time.Duration(r.failures/failuresPerBackoffStep+1)*errorBackoff, maxListBackoff)
		}
	}
	failing := state == v1.WatchState_WATCH_STATE_FAILING
	r.source.locked(func() {
		alreadyLogged := state == r.state || failing && r.othersFailing()
		if !alreadyLogged {
			slog.Log(ctx, level, message, "error", err)
		}
		r.setState(state, redact.Short(err.Error(), maxErrorLength))
		r.staleSince = r.upToDateAt
		if !failing || r.failures >= maxInitialFailures {
			r.initialListDone = true
		}
		if state == v1.WatchState_WATCH_STATE_ABSENT {
			r.handledVersion = ""
		}
	})
	return backoff
}

// othersFailing reports whether another reflector that once worked is failing. An outage of the API server is logged
// only by the first reflector to fail and the last to recover.
func (r *reflector) othersFailing() bool {
	return slices.ContainsFunc(r.source.reflectors, func(other *reflector) bool {
		return other != r && other.state == v1.WatchState_WATCH_STATE_FAILING && other.handledVersion != ""
	})
}

// status returns the reflector's entry in a heartbeat.
func (r *reflector) status() *v1.Watch {
	status := &v1.Watch{
		Group:           r.target.Group,
		Kind:            r.target.Kind.Kind,
		Resource:        r.target.Resource,
		Namespace:       r.target.Namespace,
		Selector:        r.target.selector(),
		State:           r.state,
		ResourceVersion: r.handledVersion,
		Digest:          uint64(r.digest),
	}
	if r.state != v1.WatchState_WATCH_STATE_ABSENT {
		status.Error, status.BehindSince = r.lastError, observe.Timestamp(r.staleSince)
	}
	return status
}
