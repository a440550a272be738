package analyzer

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruleengine"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// GracePeriod is how long the analyzer waits for late events before it opens a finding that rests on their absence.
const GracePeriod = rule.GracePeriod

// OfflineOptions configures an Offline. The zero value runs every rule with its defaults.
type OfflineOptions struct {
	// Partition is part of every id in the output. It defaults to "default".
	Partition string
	Settings  config.Analyzer
	// OnPanic is called when a rule panics. That check is skipped and the others go on. The default logs the error.
	OnPanic func(error)
}

// Offline runs the rules in this process, without NATS. Given the same events, it returns what Run would publish,
// with the same ids. It is not safe for concurrent use.
type Offline struct {
	engine *ruleengine.Engine
}

// Stats counts the Applications, runs, objects and open findings that an Offline holds, and the panics so far.
type Stats = ruleengine.Stats

// NewOffline returns an Offline that has seen no event yet.
func NewOffline(opts OfflineOptions) *Offline {
	partition := cmp.Or(opts.Partition, config.DefaultPartition)
	onPanic := opts.OnPanic
	if onPanic == nil {
		onPanic = func(err error) { slog.Error("skipped a check that panicked", "error", err) }
	}
	engine := ruleengine.New(partition, rules.All())
	engine.OnPanic = func(check string, subject state.Subject, value any) {
		onPanic(fmt.Errorf("the check %s failed on %q; please report this: %v", check, subject, value))
	}
	engine.Apply(ruleengine.SettingsEvent(partition, opts.Settings, time.Time{}))
	return &Offline{engine: engine}
}

// Apply takes the watcher's next event, and returns the finding, deploy and run events that it causes, in order. It
// keeps the event's data and may change it, so copy data that you still need. Do not change the data that it
// returns.
func (o *Offline) Apply(e event.Event) []event.Event { return o.engine.Apply(e) }

// Finish marks the end of the input. It ends every grace period, and returns the events that this causes.
func (o *Offline) Finish() []event.Event { return o.engine.Finish() }

// Stats returns the current counts.
func (o *Offline) Stats() Stats { return o.engine.Stats() }

// Save writes a checkpoint, in the format that Run stores.
func (o *Offline) Save(w io.Writer) error { return o.engine.Save(w) }

// Checkpoint is one that is being written.
type Checkpoint = ruleengine.Checkpoint

// BeginCheckpoint starts a checkpoint that is written in steps between events, as Run does.
func (o *Offline) BeginCheckpoint() *Checkpoint { return o.engine.BeginCheckpoint() }

// Load replaces all state, the partition and settings included, with a checkpoint's. On an error nothing changes.
func (o *Offline) Load(r io.Reader) error {
	engine, err := ruleengine.Load(r, rules.All())
	if err != nil {
		return err
	}
	engine.OnPanic = o.engine.OnPanic
	o.engine = engine
	return nil
}
