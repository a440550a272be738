package watcher

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/watcher/internal/ingest"
	"github.com/syncsleuth/syncsleuth/services/watcher/internal/logs"
)

// Options says what a watcher observes, and where its events go.
type Options struct {
	Bus    *bus.Bus
	Config *config.Live
	// Ready, if set, is called once the initial lists are complete.
	Ready              func()
	Partition, Cluster string

	Access
	// Recording lists files to play in place of a cluster.
	Recording []string
	// Linger shifts the recording's times so that it ends now, and then keeps sending the heartbeats of an idle cluster.
	// Without it the recording keeps its own times, and Run returns once it is stored.
	Linger bool
	// Ingest needs only its address, token and certificate. Run fills in the rest.
	Ingest IngestOptions
}

// IngestOptions configures the HTTP endpoint for audit and run webhooks.
type IngestOptions = ingest.Options

// Run publishes events until ctx ends. It retries every failure of the cluster or of NATS, so an error means that the
// options are wrong.
func Run(ctx context.Context, opts Options) error {
	if opts.Ready == nil {
		opts.Ready = func() {}
	}
	if err := opts.Bus.EnsureStream(ctx, event.ActivityStream); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		in := opts.Ingest
		in.Partition, in.Cluster, in.Config, in.Publish = opts.Partition, opts.Cluster, opts.Config, opts.Bus.PublishAll
		return ingest.Serve(ctx, in)
	})
	group.Go(func() error {
		defer stop()
		if len(opts.Recording) > 0 {
			return play(ctx, opts)
		}
		return watch(ctx, opts)
	})
	return group.Wait()
}

func watch(ctx context.Context, opts Options) error {
	p, err := newPipeline(opts, logs.Options{Publish: opts.Bus.PublishAll, Stored: opts.Bus.ReadRestricted})
	if err != nil {
		return err
	}
	out := openOutbox(ctx, opts.Bus.PublishAll, opts.Config.Current().Watcher.BufferBytes())
	defer out.close()
	ready := sync.OnceFunc(func() {
		slog.InfoContext(ctx, "watching the cluster", "cluster", opts.Cluster, "server", opts.REST.Host)
		opts.Ready()
	})
	p.source.LastHeartbeat = func(ctx context.Context) (*v1.Heartbeat, time.Time) { return lastHeartbeat(ctx, opts) }
	p.source.Throttle = out.throttle
	beats := &heartbeats{}
	beats.countClusters(ctx, opts)
	p.sink = func(in *observe.Input, events []event.Event) {
		if in.Known {
			events = slices.DeleteFunc(events, alreadyPublished)
		}
		// The last heartbeat is always stored, since the next watcher resumes from it.
		events = slices.DeleteFunc(events, func(e event.Event) bool { return beats.skip(e) && ctx.Err() == nil })
		trace(ctx, in, events)
		out.add(events)
		if hasSynced(in) {
			ready()
		}
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { resyncPeriodically(ctx, opts, p.source.Resync) })
	running.Go(func() {
		for ctxtime.Sleep(ctx, countInterval) {
			beats.countClusters(ctx, opts)
		}
	})
	p.run(ctx)
	return nil
}
