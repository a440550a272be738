package watcher

import (
	"context"
	"encoding/binary"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

const (
	// resyncInterval is well below the retention of the activity stream.
	resyncInterval      = 24 * time.Hour
	streamCheckInterval = 15 * time.Second
	// recentRunAge exceeds the time that the engines wait for a run's pods, plus the downtime that a watch can resume
	// from.
	recentRunAge = 15 * time.Minute
)

// lastHeartbeat returns the last heartbeat that any replica stored for the cluster, or nil. It retries until ctx ends.
func lastHeartbeat(ctx context.Context, opts Options) (heartbeat *v1.Heartbeat, at time.Time) {
	subject := event.Event{Type: event.SourceReported, Partition: opts.Partition, Cluster: opts.Cluster}.Subject()
	_ = opts.Bus.Retry(ctx, "read the last heartbeat", func(ctx context.Context) error {
		last, err := opts.Bus.LastRestricted(ctx, event.ActivityStream, subject)
		heartbeat, _ = last.Data.(*v1.Heartbeat)
		at = last.Time
		return err
	})
	return heartbeat, at
}

// alreadyPublished takes an event from the first list after a restart, and reports whether the previous process must
// have published it. That is not certain for a run that finished recently, because the engines delay the result until
// the run's pods have reported.
func alreadyPublished(e event.Event) bool {
	seen, _ := e.Data.(*v1.RunObservation)
	finished := seen.GetRun().GetFinishedAt()
	return finished == nil || e.Time.Sub(finished.AsTime()) > recentRunAge
}

// resyncPeriodically calls resync once a day, so that an object that never changes does not expire from the stream. It
// also calls it at once if NATS has lost the stream, or if the analyzer has reported a gap of its own. The time of day
// depends only on the cluster's name, so a restart does not postpone it, and replicas resync together, which lets
// JetStream drop the duplicates.
func resyncPeriodically(ctx context.Context, opts Options, resync func()) {
	hash := event.Presence(opts.Cluster)
	offset := time.Duration(binary.BigEndian.Uint32(hash[4:])) * time.Second % resyncInterval
	day := func() time.Time { return time.Now().Add(-offset).Truncate(resyncInterval) }
	// A watcher may not read the analyzer's events, but the stream's information counts them.
	analyzersGaps := event.Event{Type: event.SourceInterrupted, Partition: opts.Partition}.Subject()
	var created time.Time
	var gaps uint64
	for today := day(); ; {
		if stream, err := opts.Bus.JS.Stream(ctx, event.ActivityStream); err == nil {
			before := created
			created = stream.CachedInfo().Created
			if !before.IsZero() && created.Sub(before) > time.Second {
				slog.WarnContext(ctx, "NATS has lost the activity stream, publishing the whole cluster again")
				resync()
			}
			if info, err := stream.Info(ctx, jetstream.WithSubjectFilter(analyzersGaps)); err == nil {
				if info.State.Subjects[analyzersGaps] > gaps {
					slog.WarnContext(ctx, "the analyzer has lost activity or state, publishing the whole cluster again")
					resync()
				}
				gaps = info.State.Subjects[analyzersGaps]
			}
		}
		if !ctxtime.Sleep(ctx, streamCheckInterval) {
			return
		}
		if now := day(); !now.Equal(today) {
			today = now
			resync()
		}
	}
}
