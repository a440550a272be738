// Package ruleengine turns one partition's activity into findings, deploys and run results.
//
// Each event goes through these steps:
//
//  1. The clock advances, firing the timers that are due, and the event is applied to the state (engine.go).
//  2. The rules check every subject that changed (check.go).
//  3. Their reports wait out their grace periods and become active, or are withdrawn (report.go).
//  4. Active reports are grouped into findings (finding.go), some of which inhibit others (inhibit.go).
//  5. Each finding that changed is returned as an event to publish (publish.go).
//  6. So is each deploy that the event or those findings changed (deploy.go).
//
// It does no I/O and reads no clock, so the same activity gives the same output with the same ids: live, in a replay,
// or from a checkpoint taken after any event.
package ruleengine

import (
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// TickInterval is how often the caller must publish a tick.
const TickInterval = clock.TickInterval

// Engine runs the rules for one partition. It is not safe for concurrent use.
type Engine struct {
	// OnPanic, if set, is told of each panic that the rule engine recovers from.
	OnPanic func(where string, subject state.Subject, value any)
	// OnReport, if set, is told of each report that a rule makes. Tests use it.
	OnReport func(*rule.Rule, rule.Report)

	partition string
	state     *state.State
	rules     map[string]*rule.Rule
	// rulesByKind holds, by their numbers in the queue, the checks that a change to a subject calls for.
	rulesByKind map[state.Kind][]int32
	evaluator   rule.Evaluator

	// ruleStates holds what each rule keeps about each subject, if anything.
	ruleStates map[state.Subject][]*ruleState
	// dependents holds, for each subject, the rule states that watch it.
	dependents map[state.Subject]map[*ruleState]struct{}
	findingStore
	deployStore
	timers timers

	queue queue
	// out collects the events that the current call returns.
	out    []event.Event
	panics int
	// flushing is true at the end of the input, when nothing is debounced.
	flushing bool
}

// Stats describes an Engine.
type Stats struct {
	Applications, Runs, Objects int
	// Open counts the open findings of each severity.
	Open map[v1.Severity]int
	// Panics counts the checks and events that panicked and were skipped, since New or Load.
	Panics int
}

// New returns a rule engine that has seen no event.
func New(partition string, rules []*rule.Rule) *Engine {
	e := &Engine{
		partition:    partition,
		state:        state.New(),
		rules:        map[string]*rule.Rule{},
		rulesByKind:  map[state.Kind][]int32{},
		ruleStates:   map[state.Subject][]*ruleState{},
		dependents:   map[state.Subject]map[*ruleState]struct{}{},
		findingStore: newFindingStore(),
		deployStore:  newDeployStore(),
	}
	for _, r := range rules {
		e.rules[r.Name] = r
		for _, kind := range r.Subjects {
			e.rulesByKind[kind] = append(e.rulesByKind[kind], e.queue.ruleNumber(r.Name))
		}
	}
	e.rulesByKind[state.KindRun] = append(e.rulesByKind[state.KindRun], e.queue.ruleNumber(runDeadline))
	return e
}

// Apply takes the next event and returns the events to publish, in order. It keeps the event's data and may change it,
// so give each Engine its own copy. The data that it returns must not be changed.
func (e *Engine) Apply(in event.Event) []event.Event {
	e.out = nil
	completed := e.recovering(string(in.Type), "", func() {
		switch data := in.Data.(type) {
		case *v1.Tick:
			e.advanceClock(e.state.Tick(in.Time))
		case *v1.Settings:
			e.configure(data)
		case *v1.Gap:
			// The analyzer publishes gaps of its own, so a gap's time says nothing of any watcher's clock.
			e.state.Apply(in)
		default:
			e.advanceClock(e.state.AdvanceCluster(in.Cluster, in.Time))
			e.state.Latest = clock.Later(e.state.Latest, in.Time)
			e.state.Apply(in)
		}
	})
	// Neither a panic nor a sweep says all that it has changed.
	if !completed || e.state.SweepDue(e.state.Now) {
		e.checkpoint.markOutdated()
	}
	e.state.Sweep()
	e.processChanges()
	return e.out
}

// MarkInputDamaged says that events before the next one are lost. Until the caller's gap event arrives, no finding
// opens just because time has passed: what would have ended it may be among them.
func (e *Engine) MarkInputDamaged() { e.state.InputDamaged = true }

// Knows reports whether the rule engine holds a finding as open.
func (e *Engine) Knows(open *v1.Finding) bool {
	f := e.findings[open.GetFingerprint()]
	return f != nil && f.Open.GetId() == open.GetId()
}

// Finish ends the input. It decides the reports that were only waiting out a grace period, and does not move the clock.
func (e *Engine) Finish() []event.Event {
	e.out = nil
	e.flushing = true
	defer func() { e.flushing = false }()
	e.flushDebounced()
	e.state.MarkSynced()
	e.processChanges()
	for _, subject := range sortedKeys(e.ruleStates) {
		if !e.state.AbortDeadline(subject).IsZero() {
			e.state.AbortRun(subject)
		}
	}
	e.processChanges()
	for _, subject := range sortedKeys(e.ruleStates) {
		for _, s := range slices.Clone(e.ruleStates[subject]) {
			e.advanceReports(s, true)
			e.schedule(s)
		}
	}
	emitted := len(e.out)
	e.publishFindings()
	e.publishDeploys(state.Changes{}, e.out[emitted:])
	return e.out
}

// Stats describes the rule engine as it is now.
func (e *Engine) Stats() Stats {
	stats := Stats{
		Applications: len(e.state.Applications),
		Runs:         len(e.state.Runs),
		Objects:      len(e.state.Histories),
		Open:         map[v1.Severity]int{},
		Panics:       e.panics,
	}
	for _, f := range e.findings {
		if f.Open != nil {
			stats.Open[f.Open.GetSeverity()]++
		}
	}
	return stats
}

// advanceClock moves Now, stopping at each timer on the way, so that one jump gives the same as many small steps.
func (e *Engine) advanceClock(to time.Time) {
	for e.timers.due(to) {
		e.setNow(e.timers.next())
		for e.timers.due(e.state.Now) {
			e.timers.pop().fire(e)
		}
		e.processChanges()
	}
	e.setNow(to)
}

func (e *Engine) setNow(now time.Time) {
	e.state.Now = clock.Later(e.state.Now, now)
	e.state.Latest = clock.Later(e.state.Latest, now)
}

// processChanges runs the checks that the state's changes call for, and publishes the results.
func (e *Engine) processChanges() {
	changes, emitted := e.state.Drain(), len(e.out)
	e.checkpoint.markUnsaved(changes.Changed...)
	e.checkpoint.markUnsaved(changes.Amended...)
	e.checkpoint.markUnsaved(changes.Forgotten...)
	for _, result := range changes.Results {
		e.emitRun(result)
	}
	for _, subject := range changes.Changed {
		e.enqueueChanged(subject)
	}
	e.runQueue()
	for _, subject := range changes.Forgotten {
		e.forget(subject)
	}
	e.publishFindings()
	e.publishDeploys(changes, e.out[emitted:])
}

// outputTime is the time to put on output. Ticks count only while every watcher is silent, because the times in a
// recording may be long past.
func (e *Engine) outputTime() time.Time {
	for _, cluster := range e.state.Clusters {
		if !cluster.Silent() {
			return e.state.Latest
		}
	}
	return clock.Later(e.state.Latest, e.state.Ticked)
}

// recovering runs a step whose panic must not stop the partition, and reports whether the step completed.
func (e *Engine) recovering(where string, subject state.Subject, step func()) (completed bool) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		e.panics++
		if e.OnPanic != nil {
			e.OnPanic(where, subject, value)
		}
	}()
	step()
	return true
}
