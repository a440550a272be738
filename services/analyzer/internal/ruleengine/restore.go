package ruleengine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// ErrNewerFormat is returned for a checkpoint that a later release wrote.
var ErrNewerFormat = errors.New("a later release of syncsleuth wrote this checkpoint")

var ruleRemoved = rule.Quiet("This release of syncsleuth does not have the rule.")

// Load reads a checkpoint.
func Load(in io.Reader, rules []*rule.Rule) (*Engine, error) {
	decompressor, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decompressor.Close()
	decoder := json.NewDecoder(decompressor)

	head := header{summary: summary{State: state.New()}}
	err = decoder.Decode(&head)
	// A newer format may not decode, so its version is the better explanation.
	if head.Format > Format {
		return nil, fmt.Errorf("%w: its format is %d, and this one reads up to %d", ErrNewerFormat, head.Format, Format)
	}
	read := readRecords
	if head.Format == 1 {
		read = readFormat1
	}
	var records map[state.Subject]*record
	if err == nil {
		records, err = read(decoder, &head.summary)
	}
	if err != nil {
		return nil, fmt.Errorf("read the checkpoint: %w", err)
	}
	e := New(head.Partition, rules)
	head.State.UseEntitiesOf(e.state)
	e.state, e.lastOrder = head.State, head.LastOrder
	// Findings come before the rule states that hold their reports.
	subjects := sortedKeys(records)
	for _, subject := range subjects {
		e.restoreEntities(subject, records[subject])
	}
	for _, subject := range subjects {
		for _, s := range records[subject].RuleStates {
			if s.Rule == runDeadline || e.rules[s.Rule] != nil {
				e.restoreRuleState(s)
			}
		}
	}
	e.state.Reindex()
	for _, f := range e.findings {
		slices.SortFunc(f.reports, byOrder)
	}
	return e, nil
}

// readRecords returns the last record of each subject, and reads the summary that follows them.
func readRecords(decoder *json.Decoder, into *summary) (map[state.Subject]*record, error) {
	records := map[state.Subject]*record{}
	for {
		r := &record{}
		if err := decoder.Decode(r); err != nil {
			return nil, err
		}
		if r.End {
			return records, decoder.Decode(into)
		}
		records[r.Subject] = r
	}
}

// restoreEntities puts back all that a record holds, except its rule states.
func (e *Engine) restoreEntities(subject state.Subject, r *record) {
	e.state.SetEntities(subject, r.Entities)
	if r.Deploys != nil {
		e.restoreTracker(r.Deploys)
	}
	switch f := r.Finding; {
	case f == nil:
	case e.rules[f.Rule] != nil:
		e.restoreFinding(f)
	case f.Open != nil:
		// This release does not have its rule. Without its reports, it is resolved at the next event.
		f.Archived, f.Timer = nil, timer{}
		f.lastRemoved = &report{Ending: ruleRemoved}
		e.restoreFinding(f)
		e.markDirty(f)
	}
}

func (e *Engine) restoreFinding(f *finding) {
	e.findings[f.Fingerprint] = f
	e.timers.set(&f.Timer, f, f.Timer.At)
	for _, matcher := range f.Inhibits {
		e.addSource(matcher, f)
	}
	for key := range f.Unresolved {
		addTo(e.unresolved, resolveKey{f.Rule, key}, f)
	}
}

func (e *Engine) restoreRuleState(s *ruleState) {
	e.ruleStates[s.Subject] = append(e.ruleStates[s.Subject], s)
	e.timers.set(&s.Timer, s, s.Timer.At)
	for _, subject := range s.Watches {
		addTo(e.dependents, subject, s)
	}
	for _, r := range s.Reports {
		r.owner = s
		if r.Phase == active || r.Phase == inhibited {
			e.addTarget(r)
		}
		if f := e.findings[r.fingerprint()]; r.Phase == active && f != nil {
			f.reports = append(f.reports, r)
		}
	}
}
