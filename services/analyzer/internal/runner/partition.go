package runner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruleengine"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/traces"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/lease"
)

const (
	// shutdownTimeout limits a graceful stop. If it passes, the next owner starts from the previous checkpoint.
	shutdownTimeout = 5 * time.Second
	// The next checkpoint is due after checkpointCostFactor times as long as the last one took to write.
	checkpointCostFactor = 200
	// maxCheckpointInterval caps that wait. The notifier's heartbeat treats a checkpoint twice as old as a sign that
	// the analyzer has stalled.
	maxCheckpointInterval = 5 * time.Minute
)

// errFinished ends a partition's goroutines after a graceful stop.
var errFinished = errors.New("finished")

// partition analyzes one partition for as long as its lease is held. Reading, running the rules, publishing and
// uploading checkpoints each have a goroutine, so that none waits for another's round trips.
type partition struct {
	Options
	intervals Intervals
	name      string
	stores    stores
	lease     *lease.Lease
	outbox    *outbox
	uploads   chan checkpoint
	// settings is what was last published.
	settings config.Analyzer

	// The fields below belong to the goroutine that runs the rules.
	engine *ruleengine.Engine
	// position is that of the last event that the rule engine was given.
	position position
	// published is nil once the rule engine has caught up with the stream.
	published *published
	traces    *traces.Exporter
	metrics   *partitionMetrics
}

func (r *replica) newPartition(name string, l *lease.Lease) *partition {
	return &partition{
		Options:   r.Options,
		intervals: r.intervals,
		name:      name,
		stores:    r.stores,
		lease:     l,
		outbox:    newOutbox(r.Bus, l, r.stores.openFindings),
		uploads:   make(chan checkpoint),
		traces:    traces.NewExporter(name),
		metrics:   newPartitionMetrics(name),
	}
}

// run returns when stop ends, the input is drained, or the lease is lost.
func (p *partition) run(stop context.Context, started func()) error {
	defer p.metrics.close()
	defer p.traces.Flush()
	// The goroutines outlive stop for a while, to store the last output and a checkpoint.
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(shutdownTimeout, cancel) })()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.lease.Keep(ctx, renewRounds*p.intervals.Round) })
	group.Go(func() error { return p.outbox.run(ctx) })
	group.Go(func() error { return p.analyze(ctx, stop, started) })
	if err := group.Wait(); !errors.Is(err, errFinished) {
		return err
	}
	return nil
}

// analyze restores the rule engine and runs it. After a graceful stop it stores a checkpoint and releases the lease.
func (p *partition) analyze(ctx, stop context.Context, started func()) error {
	if err := p.publishSettings(ctx); err != nil {
		return err
	}
	if err := p.restore(ctx); err != nil {
		return err
	}
	p.engine.OnPanic = p.metrics.recordPanic
	slog.Info("analyzing", "partition", p.name, "after", p.position.Sequence)
	started()

	input := newReader(p.Options, p.name, p.position)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return input.run(running) })
	group.Go(func() error { return p.publishTicks(running) })
	group.Go(func() error { return p.watchSettings(running) })
	group.Go(func() error { return p.uploadCheckpoints(running) })
	group.Go(func() error { return p.runRules(running, stop, input) })
	if err := group.Wait(); !errors.Is(err, errFinished) {
		return err
	}
	if err := p.checkpointNow(ctx); err != nil {
		return err
	}
	if err := p.lease.Release(ctx); err != nil {
		return err
	}
	return errFinished
}

// restore loads the rule engine from the checkpoint, or creates an empty one, and reads what was published since.
func (p *partition) restore(ctx context.Context) (err error) {
	last := p.lease.Record().Checkpoint
	if last != nil {
		p.engine, err = p.loadCheckpoint(ctx, last)
		switch {
		case err == nil:
			p.position = position{last.Sequence, last.Stored}
		case errors.Is(err, errDamaged):
			slog.Error("analyzing the stored activity from its start", "partition", p.name, "error", err)
		default:
			return err
		}
	}
	p.published, err = p.readPublished(ctx)
	if err != nil {
		return err
	}
	if p.engine != nil {
		return nil
	}
	p.engine, p.published.stateLost = ruleengine.New(p.name, rules.All()), true
	// Output is published only after the first checkpoint, so with output and no checkpoint, the lease's record is lost.
	if last != nil {
		err = p.reportLostCheckpoint(ctx, last.Object)
	} else if count := len(p.published.messageIDs); count > 0 {
		err = p.reportLostCheckpoint(ctx, strconv.Itoa(count))
	}
	if err != nil {
		return err
	}
	if err := p.applyFirstSettings(ctx); err != nil || last != nil {
		return err
	}
	// Events that expired before the partition was first analyzed are no gap. Any that expire unread from here on
	// are one, and this first checkpoint lets the next owner tell.
	stream, err := p.Bus.JS.Stream(ctx, event.ActivityStream)
	if err != nil {
		return err
	}
	p.position.Sequence = max(stream.CachedInfo().State.FirstSeq, 1) - 1
	return p.checkpointNow(ctx)
}

// runRules gives the input to the rule engine, and writes checkpoints in steps between events.
func (p *partition) runRules(ctx, stop context.Context, input *reader) error {
	checkpointDue := time.NewTimer(p.intervals.Checkpoint)
	defer checkpointDue.Stop()
	housekeeping := time.NewTicker(p.intervals.Round)
	defer housekeeping.Stop()
	// A checkpoint waits in pending while the one before it is being uploaded. uploads is nil when none waits.
	var pending checkpoint
	var uploads chan<- checkpoint
	// While a checkpoint is being written, nextStep is always ready, so that its steps take turns with the input.
	var writing *ruleengine.Checkpoint
	var nextStep chan struct{}
	var began time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-stop.Done():
			return errFinished
		case msg, more := <-input.out:
			if !more {
				return errors.Join(p.publish(ctx, event.Event{}, p.engine.Finish()), errFinished)
			}
			if err := p.apply(ctx, msg); err != nil {
				return err
			}
		case <-housekeeping.C:
			p.metrics.recordStats(p.engine.Stats())
			p.traces.Expire(time.Now())
		case <-checkpointDue.C:
			began, writing, nextStep = time.Now(), p.engine.BeginCheckpoint(), make(chan struct{})
			close(nextStep)
		case <-nextStep:
			more := writing.Step()
			if more {
				continue
			}
			taken, err := p.finishCheckpoint(ctx, writing)
			if err != nil {
				return err
			}
			pending, uploads, writing, nextStep = taken, p.uploads, nil, nil
			wait := min(checkpointCostFactor*time.Since(began), maxCheckpointInterval)
			checkpointDue.Reset(max(p.intervals.Checkpoint, wait))
		case uploads <- pending:
			pending, uploads = checkpoint{}, nil
		}
	}
}

// apply gives one message to the rule engine, and publishes the output.
func (p *partition) apply(ctx context.Context, msg *message) error {
	msg.decoded.Wait()
	p.position = position{msg.Sequence, msg.Time}
	p.metrics.recordRead(msg.Pending)
	if msg.AfterDamage {
		p.engine.MarkInputDamaged()
		if p.published != nil {
			p.published.stateLost = true
		}
	}
	if msg.err != nil {
		p.metrics.recordSkipped(msg)
	} else {
		p.traces.Observe(msg.event)
		if err := p.publish(ctx, msg.event, p.engine.Apply(msg.event)); err != nil {
			return err
		}
	}
	if msg.Pending > 0 || p.published == nil {
		return nil
	}
	// This is the end of the stream, and no earlier owner can have read further. So an open finding that the rule
	// engine has not produced again came from state that was lost, and nothing else would ever resolve it.
	orphans := slices.DeleteFunc(p.published.orphans(), p.engine.Knows)
	p.published = nil
	return p.publish(ctx, event.Event{}, p.engine.Disown(orphans))
}

// publish queues the output that an event caused, except what an earlier owner has already stored.
func (p *partition) publish(ctx context.Context, cause event.Event, output []event.Event) error {
	for _, e := range output {
		if p.published != nil {
			p.published.match(e)
			if p.published.contains(e) {
				continue
			}
		}
		p.traces.Observe(e)
		endSpan := traces.Publish(ctx, cause, &e)
		if err := p.outbox.add(ctx, outboxItem{event: e, endSpan: endSpan}); err != nil {
			return err
		}
	}
	return nil
}
