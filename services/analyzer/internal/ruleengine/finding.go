package ruleengine

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// findingStore groups active reports into findings.
type findingStore struct {
	// findings is keyed by fingerprint. A resolved one stays a while, so that a recurrence cannot reuse its id.
	findings map[string]*finding
	// lastOrder is the Order of the report that became active last.
	lastOrder uint64
	// dirty lists the findings that have changed since they were last published.
	dirty []*finding
	// unresolved holds the findings that wait for each key to be resolved.
	unresolved map[resolveKey]map[*finding]struct{}

	// targets holds the active and inhibited reports that each matcher matches.
	targets map[rule.Matcher]map[*report]struct{}
	// sources holds the findings that inhibit with each matcher.
	sources map[rule.Matcher]map[*finding]struct{}
	// targetRules holds each rule that a source has ever named. The reports of other rules need no lookup in sources.
	targetRules map[string]bool

	// checkpoint is the one that is being written, or nil.
	checkpoint *Checkpoint
}

// resolveKey is a report's ResolveKey, with its rule.
type resolveKey struct{ rule, key string }

func newFindingStore() findingStore {
	return findingStore{
		findings:    map[string]*finding{},
		unresolved:  map[resolveKey]map[*finding]struct{}{},
		targets:     map[rule.Matcher]map[*report]struct{}{},
		sources:     map[rule.Matcher]map[*finding]struct{}{},
		targetRules: map[string]bool{},
	}
}

// finding is all that is known under one fingerprint.
type finding struct {
	// Fingerprint is unique within the partition. Engine.publishedFingerprint gives the one that users see.
	Fingerprint string `json:"Fingerprint"`
	Rule        string `json:"Rule"`
	// Open is what was last published. It is nil before the finding opens and after it is resolved.
	Open *v1.Finding `json:"Open,omitempty"`
	// LastID is the id under which it was last resolved.
	LastID string `json:"LastID,omitempty"`
	// Archived merges the occurrences whose subjects are forgotten.
	Archived *report `json:"Sealed,omitempty"`
	// Unresolved holds each ResolveKey that is yet to be resolved, with the time of its last occurrence.
	Unresolved map[string]time.Time `json:"Cures,omitempty"`
	// Inhibits lists the matchers under which the finding is in findingStore.sources.
	Inhibits []rule.Matcher `json:"Absorbs,omitempty"`
	Timer    timer          `json:"Timer,omitzero"`
	// NextUpdate is the earliest time at which a finding of many reports is updated again.
	NextUpdate time.Time `json:"NextUpdate,omitzero"`
	// UpdatePending is true while a change is debounced until NextUpdate.
	UpdatePending bool `json:"Stale,omitempty"`

	// reports are the active ones, sorted by Order.
	reports []*report

	// The rest describes what has happened since the finding was last published.
	dirty bool
	// reported are the reports that became active or were repeated.
	reported []*report
	// toArchive are the occurrences whose subjects were forgotten.
	toArchive []*report
	// lastRemoved is the report that left last. If none remains, its Ending is the finding's.
	lastRemoved *report
	// supersedes are the ids of the open findings that this one has inhibited.
	supersedes []string
}

func compareFindings(a, b *finding) int { return cmp.Compare(a.Fingerprint, b.Fingerprint) }

func (f *finding) empty() bool { return len(f.reports) == 0 && f.Archived == nil }

// allReports returns the archived report, if there is one, and then the active ones.
func (f *finding) allReports() []*report {
	if f.Archived == nil {
		return f.reports
	}
	return append([]*report{f.Archived}, f.reports...)
}

func (f *finding) sortKey() string { return f.Fingerprint }

// fire deletes a finding that was resolved long ago, lets a debounced update through, or ends the occurrences of a
// finding whose quiet period has passed.
func (f *finding) fire(e *Engine) {
	e.checkpoint.markUnsaved(f.subject())
	switch {
	case f.Open == nil:
		delete(e.findings, f.Fingerprint)
	case f.UpdatePending:
		e.markDirty(f)
	default:
		period := e.settings(f.Rule, event.Applications(f.Open)).Duration(rule.QuietPeriod)
		e.endOccurrences(f, rule.Quiet("It has not happened again for "+wording.Duration(period)+"."))
	}
}

func (s *findingStore) markDirty(f *finding) {
	if !f.dirty {
		f.dirty = true
		s.dirty = append(s.dirty, f)
	}
}

// markReported notes that an active report of a finding is new or was repeated.
func (s *findingStore) markReported(f *finding, r *report) {
	f.reported = append(f.reported, r)
	s.markDirty(f)
}

// activate adds a report to its finding, which it creates if need be.
func (s *findingStore) activate(r *report) {
	f := s.findings[r.fingerprint()]
	if f == nil {
		f = &finding{Fingerprint: r.fingerprint(), Rule: r.owner.Rule}
		s.findings[f.Fingerprint] = f
	}
	s.lastOrder++
	r.Phase, r.Order = active, s.lastOrder
	f.reports = append(f.reports, r)
	s.addTarget(r)
	if key := r.ResolveKey; key != "" {
		if f.Unresolved == nil {
			f.Unresolved = map[string]time.Time{}
		}
		f.Unresolved[key] = clock.Later(f.Unresolved[key], r.last())
		addTo(s.unresolved, resolveKey{f.Rule, key}, f)
	}
	s.markReported(f, r)
}

// deactivate ends a report, and takes it out of its finding if it is in one.
func (s *findingStore) deactivate(r *report) {
	if r.Phase == active {
		f := s.findings[r.fingerprint()]
		if i, found := slices.BinarySearchFunc(f.reports, r, byOrder); found {
			f.reports = slices.Delete(f.reports, i, i+1)
		}
		f.lastRemoved = r
		s.markDirty(f)
	}
	r.Phase = ended
	s.checkpoint.markUnsaved(r.owner.Subject)
	s.removeTarget(r)
}

// archive copies an occurrence whose subject is being forgotten, for mergeArchived to add to its finding's Archived.
func (s *findingStore) archive(r *report) {
	archived := *r
	archived.owner = nil
	// Runs and objects keep getting new names, so matchers for them would pile up. What they match is forgotten too.
	archived.Inhibits = slices.DeleteFunc(slices.Clone(r.Inhibits), func(m rule.Matcher) bool {
		return m.Scope == r.owner.Subject || m.Scope.Kind() == state.KindObjectHistory
	})
	f := s.findings[r.fingerprint()]
	f.toArchive = append(f.toArchive, &archived)
}

func (f *finding) mergeArchived() {
	reports := f.toArchive
	if len(reports) == 0 {
		return
	}
	if f.Archived != nil {
		reports = slices.Insert(reports, 0, f.Archived)
	}
	f.Archived, f.toArchive = merge(reports), nil
	f.Archived.Inhibits = matchersOf(reports)
}

// endOccurrences ends all of a finding's occurrences. Its conditions, if it has any, keep it open.
func (e *Engine) endOccurrences(f *finding, ending rule.Ending) {
	if f.UpdatePending && !f.empty() {
		// The resolution repeats the last update, which must therefore have the full count.
		e.publishUpdate(f)
	}
	for _, r := range slices.Backward(slices.Clone(f.reports)) {
		if r.isOccurrence() {
			e.deactivate(r)
		}
	}
	e.clearUnresolved(f)
	f.Archived, f.lastRemoved = nil, &report{Ending: ending}
	e.markDirty(f)
}

func (s *findingStore) clearUnresolved(f *finding) {
	for key := range f.Unresolved {
		removeFrom(s.unresolved, resolveKey{f.Rule, key}, f)
	}
	f.Unresolved = nil
}
