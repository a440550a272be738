package ruleengine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// Format is the version of the checkpoints that this release writes. A checkpoint is zstd-compressed JSON: a header, a
// record for each subject, a record that ends them, and a summary. A subject's later record replaces its earlier ones.
//
// The JSON has the exported fields of the stored types under the names in their tags, and protobuf messages under
// their field names. Adding a field is safe. Changing a JSON name needs a new Format and a migration.
const Format = 2

// recordsPerStep take about half a millisecond, and are several times as many as an event changes.
const recordsPerStep = 16

// findingPrefix makes a subject of a finding's fingerprint. The subjects of the state and the rules begin with a kind.
const findingPrefix = "|finding|"

type header struct {
	Format    int    `json:"Format"`
	Partition string `json:"Partition"`
	summary
}

// summary is all that is in no record.
type summary struct {
	LastOrder uint64       `json:"Order,omitempty"`
	State     *state.State `json:"World,omitempty"`
}

// record is all that is kept under a subject, which may be nothing. The last record has only End.
type record struct {
	Subject state.Subject `json:"Subject,omitempty"`
	state.Entities
	RuleStates []*ruleState   `json:"Slots,omitempty"`
	Deploys    *deployTracker `json:"Deploys,omitempty"`
	Finding    *finding       `json:"Finding,omitempty"`
	End        bool           `json:"End,omitempty"`
}

// Checkpoint is one that is being written while the rule engine goes on. It saves a few subjects between two events,
// and saves a subject again if an event changes it, until none is left. What it holds is the state at its end.
//
// So whatever changes a stored field must call markUnsaved, or mark the subject in state.Changes. Every story of
// package ruletest checks that.
type Checkpoint struct {
	engine     *Engine
	out        bytes.Buffer
	compressor *zstd.Encoder
	encoder    *json.Encoder
	err        error

	// round holds the subjects that are yet to be saved, and changed those of the next round.
	round   []state.Subject
	changed map[state.Subject]struct{}
	// roundSize is how many subjects the round began with.
	roundSize int
	stepSize  int
	// outdated means that any subject may have changed, so that the next round begins anew.
	outdated bool
}

// BeginCheckpoint starts a checkpoint. An earlier one that is not finished must not be used any more.
func (e *Engine) BeginCheckpoint() *Checkpoint {
	c := &Checkpoint{engine: e, changed: map[state.Subject]struct{}{}, stepSize: recordsPerStep}
	// The options are constant and valid.
	c.compressor, _ = zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<20),
	)
	c.encoder = json.NewEncoder(c.compressor)
	c.begin()
	e.checkpoint = c
	return c
}

// begin drops what was written, and makes a round of every subject.
func (c *Checkpoint) begin() {
	c.out.Reset()
	c.compressor.Reset(&c.out)
	c.write(header{Format: Format, Partition: c.engine.partition})
	c.round, c.outdated = c.engine.subjects(), false
	c.roundSize = len(c.round)
	clear(c.changed)
}

// Step saves a few subjects, and reports whether any are left. Call it once between two events.
func (c *Checkpoint) Step() (more bool) {
	if c.outdated || len(c.round) == 0 {
		c.nextRound()
	}
	count := min(c.stepSize, len(c.round))
	for _, subject := range c.round[:count] {
		delete(c.changed, subject)
		c.write(c.engine.record(subject))
	}
	c.round = c.round[count:]
	return len(c.round)+len(c.changed) > 0
}

// nextRound takes larger steps if the rounds do not shrink fast, so that the checkpoint ends under any load.
func (c *Checkpoint) nextRound() {
	before := c.roundSize
	if c.outdated {
		c.begin()
	} else {
		c.round = slices.AppendSeq(c.round, maps.Keys(c.changed))
		c.roundSize = len(c.round)
		clear(c.changed)
	}
	if c.roundSize > max(before/2, c.stepSize) {
		c.stepSize *= 2
	}
}

// Finish saves whatever is left, and returns the checkpoint.
func (c *Checkpoint) Finish() ([]byte, error) {
	for more := true; more; {
		more = c.Step()
	}
	e := c.engine
	e.checkpoint = nil
	rest := *e.state
	rest.UseEntitiesOf(&state.State{})
	c.write(record{End: true})
	c.write(summary{LastOrder: e.lastOrder, State: &rest})
	if err := errors.Join(c.err, c.compressor.Close()); err != nil {
		return nil, fmt.Errorf("write the checkpoint: %w", err)
	}
	return c.out.Bytes(), nil
}

func (c *Checkpoint) write(value any) {
	if c.err == nil {
		c.err = c.encoder.Encode(value)
	}
}

// markUnsaved notes that what is kept under the subjects has changed. The checkpoint may be nil.
func (c *Checkpoint) markUnsaved(subjects ...state.Subject) {
	if c == nil {
		return
	}
	for _, subject := range subjects {
		c.changed[subject] = struct{}{}
	}
}

// markOutdated notes that anything may have changed. The checkpoint may be nil.
func (c *Checkpoint) markOutdated() {
	if c != nil {
		c.outdated = true
	}
}

// Save writes a whole checkpoint at once. The same state gives the same bytes.
func (e *Engine) Save(out io.Writer) error {
	defer func(underWay *Checkpoint) { e.checkpoint = underWay }(e.checkpoint)
	c := e.BeginCheckpoint()
	slices.Sort(c.round)
	saved, err := c.Finish()
	if err == nil {
		_, err = out.Write(saved)
	}
	return err
}

// subjects lists each subject under which something is kept, once.
func (e *Engine) subjects() []state.Subject {
	subjects := slices.Collect(e.state.Subjects)
	for subject := range e.ruleStates {
		if e.state.Entities(subject).IsEmpty() {
			subjects = append(subjects, subject)
		}
	}
	for subject := range e.trackers {
		if e.state.Entities(subject).IsEmpty() && e.ruleStates[subject] == nil {
			subjects = append(subjects, subject)
		}
	}
	for _, f := range e.findings {
		subjects = append(subjects, f.subject())
	}
	return subjects
}

func (e *Engine) record(subject state.Subject) record {
	if fingerprint, ok := strings.CutPrefix(string(subject), findingPrefix); ok {
		return record{Subject: subject, Finding: e.findings[fingerprint]}
	}
	return record{
		Subject:    subject,
		Entities:   e.state.Entities(subject),
		RuleStates: e.ruleStates[subject],
		Deploys:    e.trackers[subject],
	}
}

// subject is that of the finding's record.
func (f *finding) subject() state.Subject { return state.Subject(findingPrefix + f.Fingerprint) }
