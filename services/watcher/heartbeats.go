package watcher

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

const (
	// sourceInterval is how often the source makes a heartbeat, and longPause a gap in which it must have stood still.
	sourceInterval = 2 * time.Second
	longPause      = 10 * time.Second
	// intervalPerCluster keeps the heartbeats of a partition near three a second.
	intervalPerCluster = 300 * time.Millisecond
	// maxInterval is half of the time after which a watcher counts as silent.
	maxInterval = 30 * time.Second
	// countInterval is how often the partition's clusters are counted.
	countInterval = 30 * time.Second
)

// heartbeats chooses which of the source's heartbeats are published. The more clusters a partition has, the fewer.
type heartbeats struct {
	clusters atomic.Int64
	// last is the last one that was not skipped, and sent is its time.
	last *v1.Heartbeat
	sent time.Time
	// made is the time of the last one, skipped or not.
	made time.Time
}

// countClusters counts the clusters of the partition that have heartbeats in the stream. After an error the last count
// stands; the outbox logs it if NATS is down.
func (h *heartbeats) countClusters(ctx context.Context, opts Options) {
	stream, err := opts.Bus.JS.Stream(ctx, event.ActivityStream)
	if err != nil {
		return
	}
	filter := jetstream.WithSubjectFilter(event.ActivityFilter(opts.Partition, "", event.SourceReported))
	if info, err := stream.Info(ctx, filter); err == nil {
		h.clusters.Store(int64(len(info.State.Subjects)))
	}
}

// skip reports whether the event is a heartbeat that need not be published. It fills in each one's interval.
func (h *heartbeats) skip(e event.Event) bool {
	beat, ok := e.Data.(*v1.Heartbeat)
	if !ok {
		return false
	}
	interval := h.interval(beat)
	if interval > sourceInterval {
		beat.IntervalSeconds = uint32(interval.Seconds())
	}
	wasSkipping := h.last.GetIntervalSeconds() > 0 || h.last == nil && beat.GetIntervalSeconds() > 0
	beat.Resumed = wasSkipping && e.Time.Sub(h.made) > longPause
	h.made = e.Time
	// All watchers send at the same multiples of the interval, since the analyzer waits for the slowest of them.
	due := beat.GetIntervalSeconds() == 0 || !e.Time.Truncate(interval).Equal(h.sent.Truncate(interval))
	if !due && !beat.GetResumed() && sameState(beat, h.last) {
		return true
	}
	h.last, h.sent = beat, e.Time
	return false
}

// interval is the shortest for a watcher of Applications, whose heartbeats `syncsleuth wait` waits for.
func (h *heartbeats) interval(beat *v1.Heartbeat) time.Duration {
	if slices.ContainsFunc(beat.GetWatches(), func(w *v1.Watch) bool {
		return w.GetKind() == observe.Applications.Kind && w.GetState() == v1.WatchState_WATCH_STATE_WATCHING
	}) {
		return sourceInterval
	}
	return min(time.Duration(h.clusters.Load())*intervalPerCluster, maxInterval).Truncate(time.Second)
}

// sameState reports whether two heartbeats differ only in how far the watches have come.
func sameState(a, b *v1.Heartbeat) bool {
	return a.GetSynced() == b.GetSynced() && a.GetTokenRefused() == b.GetTokenRefused() &&
		a.GetIntervalSeconds() == b.GetIntervalSeconds() &&
		slices.EqualFunc(a.GetWatches(), b.GetWatches(), func(a, b *v1.Watch) bool {
			return a.GetState() == b.GetState() && (a.GetBehindSince() == nil) == (b.GetBehindSince() == nil)
		})
}
