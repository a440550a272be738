package watcher

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/time/rate"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/kube"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/watcher/internal/logs"
	"github.com/syncsleuth/syncsleuth/services/watcher/internal/ondemand"
)

// pipeline connects the watches of a live cluster to the translators. It also runs the on-demand requests and the log
// follower, which feed what they read back into the source.
type pipeline struct {
	Access
	source         *kube.Source
	translators    *translators
	fetchers       []fetcher
	logs           *logs.Follower
	tails          *logs.Tails
	warnUnreadable rate.Sometimes
	// sink receives each input with its events, one at a time. Set it before calling run.
	sink func(*observe.Input, []event.Event)
}

// fetcher makes the on-demand requests that events call for, and feeds the results to the source.
type fetcher interface {
	Observe(event.Event)
	Run(context.Context)
}

// newPipeline returns a pipeline. logOptions says where logs are published; the rest of it is filled in here.
func newPipeline(opts Options, logOptions logs.Options) (*pipeline, error) {
	client, err := kube.NewClient(opts.REST)
	if err != nil {
		return nil, err
	}
	p := &pipeline{
		Access:         opts.Access,
		translators:    newTranslators(opts.Partition, opts.Cluster),
		warnUnreadable: rate.Sometimes{First: 10, Interval: time.Minute},
	}
	targets, err := p.targets(p.translators.kinds, opts.Config.Current().Watcher.Skip)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	p.source = kube.NewSource(kube.Options{
		Client:       client,
		Targets:      targets,
		Name:         host + "-" + rand.Text()[:6],
		Handle:       p.handle,
		TokenRefused: p.ArgoCD.TokenRefused,
	})
	if p.ReadObjects {
		reader := &ondemand.ObjectReader{Client: client, Watched: targets, Namespaces: p.Namespaces}
		p.fetchers = append(p.fetchers, ondemand.NewObjectWatcher(reader, p.source.Feed))
	}
	if p.ArgoCD != nil {
		p.fetchers = append(p.fetchers, ondemand.NewDiffFetcher(p.ArgoCD, p.source.Feed),
			ondemand.NewWorkloadPoller(p.ArgoCD, opts.Config, targets, p.source.Feed))
	}
	logOptions.Client, logOptions.Config, logOptions.Feed = client, opts.Config, p.source.Feed
	logOptions.Partition, logOptions.Cluster = opts.Partition, opts.Cluster
	p.logs = logs.New(logOptions)
	p.tails = logs.NewTails(logOptions)
	p.translators.runs.Follow, p.translators.workloads.FetchLog = p.logs.Add, p.tails.Add
	return p, nil
}

// run returns once ctx has ended and the last input has reached the sink.
func (p *pipeline) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, f := range p.fetchers {
		running.Go(func() { f.Run(ctx) })
	}
	running.Go(func() { ondemand.WatchSchema(ctx, p.source.Client, len(p.Namespaces) == 0, p.source.Feed) })
	running.Go(func() { p.logs.Run(ctx) })
	running.Go(func() { p.tails.Run(ctx) })
	p.source.Run(ctx)
}

func (p *pipeline) handle(in *observe.Input) {
	inputsTotal.Inc()
	events, err := p.translators.translate(in)
	if err != nil {
		unreadableTotal.Inc()
		p.warnUnreadable.Do(func() { slog.Warn("skipped an input that cannot be read", "error", err) })
	}
	for _, f := range p.fetchers {
		for _, e := range events {
			f.Observe(e)
		}
	}
	p.sink(in, events)
}

// hasSynced reports whether the input is a heartbeat sent after the initial lists.
func hasSynced(in *observe.Input) bool {
	heartbeat, _ := in.Marker.(*v1.Heartbeat)
	return heartbeat.GetSynced()
}
