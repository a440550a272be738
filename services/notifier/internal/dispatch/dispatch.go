// Package dispatch is the work of the leading notifier under one configuration. It reads the findings stream in order,
// and offers each event to the pipelines of its destinations.
//
// It stores what has changed, and then its position in the stream, so after a crash the next leader reads again
// whatever was not stored. A reload starts from the store just as a restart does, so state comes back in only one way.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/lease"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/heartbeat"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/notify"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/receiver"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
)

const (
	gcInterval = time.Minute
	// maxFailing is how long a destination may keep failing before the heartbeat stops.
	maxFailing = 5 * time.Minute
)

// Options sets up a dispatcher.
type Options struct {
	Bus      *bus.Bus
	Bucket   jetstream.KeyValue
	Lease    *lease.Lease
	Settings config.Notifier
	// ConsoleURL is the console's public address, or empty.
	ConsoleURL string
	// Partitions returns the partitions that the heartbeat checks.
	Partitions func() []string
	Terminal   io.Writer
	// Drain is notifier.Options.Drain.
	Drain          <-chan struct{}
	Clock          clock.Clock
	RequestTimeout time.Duration
}

type dispatcher struct {
	Options
	client    *send.Client
	receivers *receiver.Receivers
	store     *store.Store
	shared    *notify.Shared
	group     *errgroup.Group
	position  position
	sources   *sources
	// dirty receives a value when there is something to flush, and unlogged when there is something for the log.
	dirty, unlogged chan struct{}
	// log is nil until the delivery log has been read.
	log atomic.Pointer[deliverylog.Log]
	// storedResends are the requests to resend that were among the restored records.
	storedResends []kvrecord.Record
	// offering is held while an event is offered to the queues, and flushing while they are flushed.
	offering, flushing sync.Mutex

	mu        sync.Mutex
	pipelines map[string]*notify.Pipeline
	silences  silence.Set
	// startPipeline runs a new pipeline. It is nil until the intake has caught up with the stream.
	startPipeline func(*notify.Pipeline)
}

// Run delivers findings until ctx ends, another replica takes over, or a drain is done.
func Run(ctx context.Context, opts Options) (err error) {
	d := &dispatcher{
		Options: opts, dirty: make(chan struct{}, 1), unlogged: make(chan struct{}, 1),
		sources:   newSources(len(opts.Settings.Git.GitHub)+len(opts.Settings.Git.GitLab) > 0),
		pipelines: map[string]*notify.Pipeline{},
	}
	d.client = send.NewClient(opts.RequestTimeout, opts.Lease.Check)
	defer d.client.Close()
	env := send.Env{Client: d.client, Terminal: opts.Terminal, ConsoleURL: opts.ConsoleURL}
	d.receivers, err = receiver.New(opts.Settings, env)
	if err != nil {
		return err
	}
	if d.receivers.Bot != nil && opts.Drain == nil {
		d.receivers.Bot.ShowButtons()
	}
	d.shared = &notify.Shared{
		Clock: opts.Clock, AwaitLease: opts.Lease.Await, OnChange: d.markDirty,
		Scope: d.scope, Sources: d.sources, Env: env, TraceURL: d.receivers.TraceURL,
	}
	d.store, err = store.Begin(ctx, opts.Bus, opts.Bucket, d.restore)
	if err != nil {
		return err
	}
	d.shared.Store = d.store
	if !d.receivers.Shadow {
		for _, name := range d.receivers.Configured() {
			d.pipeline(name)
		}
	}

	var running context.Context
	d.group, running = errgroup.WithContext(ctx)
	d.group.Go(func() error { return d.followSilences(running) })
	d.group.Go(func() error { return d.keepFlushed(running) })
	err = d.group.Wait()

	if opts.Lease.Check() == nil && !errors.Is(err, lease.ErrLost) {
		d.flushLast(ctx)
	}
	if errors.Is(err, errDrained) {
		return d.undelivered()
	}
	return err
}

// followSilences starts the intake once the silences are known, since an event must be checked as it comes in.
func (d *dispatcher) followSilences(ctx context.Context) error {
	startIntake := sync.OnceFunc(func() { d.group.Go(func() error { return d.intake(ctx) }) })
	return silence.Watch(ctx, d.Bus, func(set silence.Set) error {
		d.mu.Lock()
		d.silences = set
		d.mu.Unlock()
		for _, p := range d.allPipelines() {
			p.Queue.SetSilences(set)
		}
		startIntake()
		return nil
	})
}

// startDelivering starts everything that sends. It is called once the intake has caught up, because a stored message
// may name a finding whose delivery had not been stored yet.
func (d *dispatcher) startDelivering(ctx context.Context) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.startPipeline = func(p *notify.Pipeline) { d.group.Go(func() error { return p.Run(ctx) }) }
	for _, p := range d.pipelines {
		d.startPipeline(p)
	}
	d.startFollowing(ctx)
	d.startChanges(ctx)
	d.group.Go(func() error { return d.collectGarbage(ctx) })
	d.group.Go(func() error { return d.sendHeartbeats(ctx) })

	if !d.receivers.OnlyTerminal {
		slog.InfoContext(ctx, "delivering findings",
			"destinations", strings.Join(d.receivers.Configured(), ","), "shadow", d.receivers.Shadow)
	} else if d.receivers.Bot != nil {
		slog.WarnContext(ctx, "there is a Slack token but no channel, so only subscribers hear of findings: set "+
			receiver.ChannelVariable)
	}
}

// pipeline returns the pipeline of a queue, and makes it if need be.
func (d *dispatcher) pipeline(name string) *notify.Pipeline {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.pipelines[name]; p != nil {
		return p
	}
	p := notify.New(d.receivers.Destination(name), d.shared)
	p.Queue.SetSilences(d.silences)
	d.pipelines[name] = p
	if d.startPipeline != nil {
		d.startPipeline(p)
	}
	return p
}

// existingPipeline returns the pipeline of a queue, or nil.
func (d *dispatcher) existingPipeline(name string) *notify.Pipeline {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.pipelines[name]
}

// scope returns the share of a finding that sends it to a queue. If nothing does any more, it is the whole finding.
func (d *dispatcher) scope(queue string, f *v1.Finding, escalated bool) match.Scope {
	if share := d.receivers.Share(queue, f, escalated); len(share) > 0 {
		return share
	}
	return match.Whole(f)
}

func (d *dispatcher) currentSilences() silence.Set {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.silences
}

func (d *dispatcher) allPipelines() []*notify.Pipeline {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.pipelines))
}

func (d *dispatcher) collectGarbage(ctx context.Context) error {
	scraped.Store(d)
	defer scraped.CompareAndSwap(d, nil)
	for clock.Sleep(ctx, d.Clock, gcInterval) {
		for _, p := range d.allPipelines() {
			p.Queue.GC()
			p.Queue.ForgetAbandoned(func(id string) bool { return d.mayBeOpen(ctx, id) })
		}
	}
	return nil
}

// mayBeOpen reports false only if the analyzer's bucket of open findings is known to lack the finding.
func (d *dispatcher) mayBeOpen(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	bucket, err := d.Bus.JS.KeyValue(ctx, event.OpenFindingsBucket)
	if err == nil {
		_, err = bucket.Get(ctx, id)
	}
	return !errors.Is(err, jetstream.ErrKeyNotFound) && !errors.Is(err, jetstream.ErrBucketNotFound)
}

func (d *dispatcher) sendHeartbeats(ctx context.Context) error {
	settings := d.receivers.Heartbeat
	if settings.Address != (config.Address{}) && !d.receivers.Shadow {
		heartbeat.Run(ctx, settings, d.client, d.Clock, func() error { return d.checkHealth(ctx) })
	}
	return nil
}

// checkHealth returns an error unless a problem in a cluster would reach people. It leaves out the channels that only
// an annotation names: they are a team's own affair, and one typing error there must not page anyone.
func (d *dispatcher) checkHealth(ctx context.Context) error {
	if err := heartbeat.CheckPartitions(ctx, d.Bus, d.Partitions()); err != nil {
		return err
	}
	for _, name := range d.receivers.Configured() {
		if status := d.pipeline(name).Status(); status.Failing > maxFailing {
			return fmt.Errorf("%s keeps failing: %s", name, status.Error)
		}
	}
	return nil
}
