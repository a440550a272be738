// Package notifier routes findings, and keeps one message per finding and destination up to date. One replica leads,
// and the others stand by.
//
// Under internal, an event passes through these packages:
//
//	dispatch   reads the findings stream, and stores what changes
//	receiver   says which destinations get the finding, by the rules in route
//	delivery   holds each destination's queue, and applies the silences
//	notify     plans messages, and paces and retries the requests
//	senders    make the requests, by the contract in send and with the words in wording
//
// Beside them, githost reports deploys on their commits and pull requests.
package notifier

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/lease"
	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/dispatch"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/receiver"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
)

const (
	// defaultLease is how long a standby waits for a silent leader.
	defaultLease     = 5 * time.Second
	renewalsPerLease = 5
)

var (
	errReconfigured = errors.New("the configuration changed")

	activeGauge = promauto.With(telemetry.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "syncsleuth_notifier_active", Help: "1 on the replica that delivers, and 0 on a standby.",
	})
)

// Options sets up a notifier.
type Options struct {
	Bus    *bus.Bus
	Config *config.Live
	// Partition is the analyzer's --partition. The heartbeat checks it besides those that the configuration lists.
	Partition string
	// Ready is called once the notifier leads or stands by.
	Ready func()
	// Terminal is where findings are printed when there is no other destination.
	Terminal io.Writer
	// Drain is for input that ends, and otherwise nil. Once it is closed, Run returns as soon as everything in the
	// stream is delivered, with an error if something could not be.
	Drain <-chan struct{}

	// Only tests set these.
	clock          clock.Clock
	requestTimeout time.Duration
	leaseDuration  time.Duration
}

type notifier struct {
	Options
	bucket jetstream.KeyValue
	// settings is the last notifier section that could be used, and changed is closed when there may be a newer one.
	settings config.Notifier
	changed  <-chan struct{}
	// consoleURL is the console's address as of those settings.
	consoleURL string
}

// Run delivers findings until ctx ends, and then returns nil.
func Run(ctx context.Context, opts Options) error {
	opts.requestTimeout = cmp.Or(opts.requestTimeout, send.DefaultTimeout)
	opts.leaseDuration = cmp.Or(opts.leaseDuration, defaultLease)
	if opts.clock == nil {
		opts.clock = clock.Real{}
	}
	if opts.Config == nil {
		opts.Config = config.Fixed(nil)
	}
	if opts.Terminal == nil {
		opts.Terminal = io.Discard
	}
	n := &notifier{Options: opts, changed: opts.Config.Changed()}
	n.settings, n.consoleURL = opts.Config.Current().Notifier, opts.Config.Current().Console.URL
	err := n.run(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (n *notifier) run(ctx context.Context) error {
	// A standby checks its settings too, so that it does not fail only when it has to take over.
	receivers, err := receiver.New(n.settings, send.Env{Terminal: n.Terminal})
	if err != nil {
		return err
	}
	if err := n.Bus.EnsureStream(ctx, event.FindingsStream); err != nil {
		return err
	}
	n.bucket, err = store.Open(ctx, n.Bus)
	if err != nil {
		return err
	}
	if n.Drain == nil {
		var listener sync.WaitGroup
		defer listener.Wait()
		defer start(ctx, &listener, n.listenForClicks)()
	}
	if n.Ready != nil {
		n.Ready()
	}
	if n.Drain != nil && receivers.OnlyTerminal {
		// Waiting for the end of the input prints each finding once, in its last state.
		select {
		case <-n.Drain:
		case <-ctx.Done():
		}
	}
	for {
		err := n.lead(ctx)
		if !errors.Is(err, lease.ErrLost) {
			return err
		}
		slog.WarnContext(ctx, "another notifier took over")
	}
}

// lead waits for the lease, and then runs a dispatcher for each configuration for as long as it holds the lease.
func (n *notifier) lead(ctx context.Context) error {
	lock := store.Lock(n.Bus, n.bucket)
	lock.Duration, lock.Timeout = n.leaseDuration, n.leaseDuration/2
	held, err := lease.NewCandidate(lock, rand.Text()).Acquire(ctx)
	if err != nil {
		return err
	}
	activeGauge.Set(1)
	defer activeGauge.Set(0)

	// The lease outlives ctx, so that requests in flight can finish and be recorded.
	detached := context.WithoutCancel(ctx)
	keeping, stopKeeping := context.WithCancel(detached)
	ctx, stopLeading := context.WithCancelCause(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() { stopLeading(held.Keep(keeping, n.leaseDuration/renewalsPerLease)) })
	defer func() {
		stopKeeping()
		keeper.Wait()
		releasing, cancel := context.WithTimeout(detached, lock.Timeout)
		defer cancel()
		// If this fails, a standby takes over when the lease expires.
		_ = held.Release(releasing)
	}()

	// Input that ends is a recording, whose deploys are long over.
	if n.Drain == nil {
		var reporter sync.WaitGroup
		defer reporter.Wait()
		defer start(ctx, &reporter, func(ctx context.Context) { n.reportToGitHosts(ctx, held) })()
	}

	n.reload(ctx)
	for {
		err := n.dispatch(ctx, held)
		if ctx.Err() != nil || !errors.Is(err, errReconfigured) {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
}

// dispatch runs one dispatcher. If the settings change, it stops it and returns errReconfigured.
func (n *notifier) dispatch(ctx context.Context, held *lease.Lease) error {
	opts := dispatch.Options{
		Bus: n.Bus, Bucket: n.bucket, Lease: held, Settings: n.settings, ConsoleURL: n.consoleURL,
		Partitions: n.partitions,
		Terminal:   n.Terminal, Drain: n.Drain, Clock: n.clock, RequestTimeout: n.requestTimeout,
	}
	ctx, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { stop(n.awaitNewSettings(ctx)) })
	err := dispatch.Run(ctx, opts)
	reconfigured := errors.Is(context.Cause(ctx), errReconfigured)
	stop(nil)
	watcher.Wait()
	if reconfigured && !errors.Is(err, lease.ErrLost) {
		return errReconfigured
	}
	return err
}

// awaitNewSettings returns errReconfigured once it has loaded settings that differ, or the error of ctx.
func (n *notifier) awaitNewSettings(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-n.changed:
		}
		differs := n.reload(ctx)
		if differs {
			return errReconfigured
		}
	}
}

// reload takes up the latest notifier section if it can be used, and reports whether it differs from the last.
func (n *notifier) reload(ctx context.Context) bool {
	n.changed = n.Config.Changed()
	current := n.Config.Current()
	settings := current.Notifier
	if reflect.DeepEqual(settings, n.settings) && current.Console.URL == n.consoleURL {
		return false
	}
	if _, err := receiver.New(settings, send.Env{Terminal: n.Terminal}); err != nil {
		slog.ErrorContext(ctx, "cannot use the edited notifier section, so the last good one stays in force", "error", err)
		return false
	}
	n.settings, n.consoleURL = settings, current.Console.URL
	return true
}

// partitions returns those that an analyzer with the same configuration and --partition works on.
func (n *notifier) partitions() []string {
	partitions := slices.Clone(n.Config.Current().Analyzer.Partitions)
	if n.Partition != "" || len(partitions) == 0 {
		partitions = append(partitions, cmp.Or(n.Partition, config.DefaultPartition))
	}
	return partitions
}
