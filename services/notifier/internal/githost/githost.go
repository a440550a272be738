// Package githost reports each deploy on its commit and its pull request, and looks up who made the commit.
//
// The intake reads the deploys and findings streams, and keeps an entry for each Application that a commit reached. One
// worker for each host compares what the entries call for with what was last written, and writes the difference. So
// states that pass while a host is slow are skipped, and a restart needs only the stored entries. Nothing here is
// shared with the delivery of alerts but the lease.
package githost

import (
	"cmp"
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
)

const (
	defaultName  = "syncsleuth"
	restartAfter = 10 * time.Second
)

// Lease is the notifier's lease, as package lease has it.
type Lease interface {
	Check() error
	Await(context.Context) error
}

// Options sets up Run.
type Options struct {
	Bus            *bus.Bus
	Config         *config.Live
	Lease          Lease
	Clock          clock.Clock
	RequestTimeout time.Duration
}

// settings are the parts of the configuration that matter here.
type settings struct {
	config.Git
	shadow     bool
	consoleURL string
}

func settingsOf(live *config.Live) settings {
	current := live.Current()
	s := settings{Git: current.Notifier.Git, shadow: current.Notifier.Shadow, consoleURL: current.Console.URL}
	s.Name = cmp.Or(s.Name, defaultName)
	return s
}

// Run works until ctx ends, under whichever configuration is current. Call it only on the lease's holder. It logs its
// errors and starts again, since none of them is a reason to stop alerts.
func Run(ctx context.Context, opts Options) {
	for ctx.Err() == nil {
		current := settingsOf(opts.Config)
		running, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		watcher.Go(func() {
			awaitOtherSettings(running, opts.Config, current)
			stop()
		})
		if err := run(running, opts, current); err != nil && running.Err() == nil {
			slog.ErrorContext(ctx, "cannot report to the Git hosts, starting again", "error", err)
			clock.Sleep(running, opts.Clock, restartAfter)
			stop()
		}
		watcher.Wait()
	}
}

func awaitOtherSettings(ctx context.Context, live *config.Live, current settings) {
	for ctx.Err() == nil {
		changed := live.Changed()
		if !reflect.DeepEqual(settingsOf(live), current) {
			return
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// reporter is the work under one configuration.
type reporter struct {
	Options
	settings
	hosts     hosts
	described *commits.Store
	store     *store.Store
	// flushing keeps two flushes from storing a record out of order.
	flushing sync.Mutex

	// mu guards the state and each host's queue. It is never held during a request.
	mu sync.Mutex
	state
}

func run(ctx context.Context, opts Options, s settings) (err error) {
	client := send.NewClient(opts.RequestTimeout, opts.Lease.Check)
	defer client.Close()
	r := &reporter{Options: opts, settings: s, state: newState()}
	if r.hosts, err = newHosts(s.Git, client.Do, opts.Clock); err != nil {
		return err
	}
	if err := opts.Lease.Await(ctx); err != nil {
		return err
	}
	if !s.Enabled() || s.shadow {
		r.markOff(ctx)
		return r.logOnly(ctx)
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	slog.InfoContext(ctx, "reporting deploys to the Git hosts", "accounts", len(r.hosts))

	group, running := errgroup.WithContext(ctx)
	// A backlog is read to its end first, so that only the last state of each deploy is written.
	start := func() error { //nolint:unparam // Bus.Scan takes this signature.
		for _, h := range r.hosts {
			group.Go(func() error { return r.work(running, h) })
		}
		group.Go(func() error { return r.collectGarbage(running) })
		return nil
	}
	followFindings := func() error { //nolint:unparam // Bus.Scan takes this signature.
		group.Go(func() error { return r.follow(running, event.FindingsStream, start) })
		return nil
	}
	group.Go(func() error { return r.follow(running, event.DeploysStream, followFindings) })
	group.Go(func() error { return r.keepFlushed(running) })
	return group.Wait()
}

// logOnly is shadow mode. It makes no request, not even to read.
func (r *reporter) logOnly(ctx context.Context) error {
	if !r.Enabled() {
		return nil
	}
	return r.Bus.Watch(ctx, event.DeploysStream, "", time.Now(), nil, func(e event.Event) error {
		d := e.Deploy()
		if e.Type == event.DeployUpdated || d.GetUnchanged() {
			return nil
		}
		for _, source := range r.hosts.sourcesOf(d) {
			if source.moved {
				slog.InfoContext(ctx, "shadow mode: would set a commit status", "repository", source.repository.Path,
					"commit", source.revision, "application", d.GetApplication().GetName(),
					"outcome", event.OutcomeName(d.GetOutcome()))
			}
		}
		return nil
	})
}
