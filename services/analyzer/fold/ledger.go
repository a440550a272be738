package fold

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

// ledger groups active claims into findings, and lets root causes absorb their symptoms.
type ledger struct {
	// findings is by fingerprint. One that is resolved stays a while, so that a recurrence cannot reuse its id.
	findings map[string]*finding
	order    uint64
	dirty    []*finding

	// symptoms holds the active and absorbed claims, and roots the findings that absorb.
	symptoms map[rule.Symptom]map[*claim]struct{}
	roots    map[rule.Symptom]map[*finding]struct{}
	awaiting map[cure]map[*finding]struct{}
}

type cure struct{ rule, name string }

func newLedger() ledger {
	return ledger{
		findings: map[string]*finding{},
		symptoms: map[rule.Symptom]map[*claim]struct{}{},
		roots:    map[rule.Symptom]map[*finding]struct{}{},
		awaiting: map[cure]map[*finding]struct{}{},
	}
}

// finding is everything known under one fingerprint.
type finding struct {
	Fingerprint string
	Rule        string
	// Open is what was last published, until the finding is resolved.
	Open *v1.Finding `json:",omitempty"`
	// LastID is the id of the last finding that was resolved.
	LastID string `json:",omitempty"`
	// Sealed sums up the occurrences whose subjects are forgotten.
	Sealed *claim `json:",omitempty"`
	// Cures holds, for each thing that is yet to be seen mended, when it last went wrong.
	Cures   map[string]time.Time `json:",omitempty"`
	Absorbs []rule.Symptom       `json:",omitempty"`
	Timer   timer                `json:",omitzero"`

	// claims are the active ones, by Order.
	claims []*claim
	dirty  bool
	// left is the claim that left last, which tells how the finding ends if it was the only one.
	left       *claim
	supersedes []string
}

func (f *finding) order() string { return f.Fingerprint }

// fire ends occurrences that have gone quiet, or forgets a finding that was resolved long ago.
func (f *finding) fire(fold *Fold) {
	if f.Open == nil {
		delete(fold.findings, f.Fingerprint)
		return
	}
	span := fold.rules[f.Rule].Settings(fold.world.Settings, f.Open.GetApplications()).Duration(rule.Quiet)
	fold.spend(f, rule.Ending{Resolution: quiet, Reason: "It has not happened again for " + rule.Span(span) + "."})
}

func (l *ledger) changed(f *finding) {
	if !f.dirty {
		f.dirty, l.dirty = true, append(l.dirty, f)
	}
}

func (l *ledger) index(c *claim) {
	for _, symptom := range c.symptoms() {
		addTo(l.symptoms, symptom, c)
	}
}

func (l *ledger) unindex(c *claim) {
	for _, symptom := range c.symptoms() {
		removeFrom(l.symptoms, symptom, c)
	}
}

// rootOf returns the finding that explains a claim, or nil.
func (l *ledger) rootOf(c *claim) *finding {
	var root *finding
	for _, symptom := range c.symptoms() {
		for candidate := range l.roots[symptom] {
			if candidate.Fingerprint != c.fingerprint() && (root == nil || candidate.Fingerprint < root.Fingerprint) {
				root = candidate
			}
		}
	}
	return root
}

func (l *ledger) activate(c *claim) {
	f := l.findings[c.fingerprint()]
	if f == nil {
		f = &finding{Fingerprint: c.fingerprint(), Rule: c.slot.Rule}
		l.findings[f.Fingerprint] = f
	}
	l.order++
	c.State, c.Order, f.claims = active, l.order, append(f.claims, c)
	l.index(c)
	if c.Cure != "" {
		if f.Cures == nil {
			f.Cures = map[string]time.Time{}
		}
		f.Cures[c.Cure] = world.Later(f.Cures[c.Cure], c.last())
		addTo(l.awaiting, cure{f.Rule, c.Cure}, f)
	}
	l.changed(f)
}

// drop takes a claim out of its finding, if it is in one.
func (l *ledger) drop(c *claim) {
	if c.State == active {
		f := l.findings[c.fingerprint()]
		if i, found := slices.BinarySearchFunc(f.claims, c, byOrder); found {
			f.claims = slices.Delete(f.claims, i, i+1)
		}
		f.left = c
		l.changed(f)
	}
	c.State = spent
	l.unindex(c)
}

func byOrder(a, b *claim) int { return cmp.Compare(a.Order, b.Order) }

// seal adds an occurrence to its finding's sum.
func (l *ledger) seal(c *claim) {
	f := l.findings[c.fingerprint()]
	sealed := *c
	sealed.Absorbs = slices.DeleteFunc(slices.Clone(c.Absorbs), func(s rule.Symptom) bool { return s.Scope == c.slot.Subject })
	sealed.slot = nil
	if f.Sealed == nil {
		f.Sealed = &sealed
		return
	}
	absorbs := merged(f.Sealed.Absorbs, sealed.Absorbs, func(s rule.Symptom) rule.Symptom { return s })
	f.Sealed = sum([]*claim{f.Sealed, &sealed})
	f.Sealed.Absorbs = absorbs
}

// spend ends a finding's occurrences. Its conditions, if it has any, keep it open.
func (l *ledger) spend(f *finding, ending rule.Ending) {
	for _, c := range slices.Backward(slices.Clone(f.claims)) {
		if c.Occurrence != "" {
			l.drop(c)
		}
	}
	l.forgetCures(f)
	f.Sealed, f.left = nil, &claim{Ending: ending}
	l.changed(f)
}

func (l *ledger) forgetCures(f *finding) {
	for name := range f.Cures {
		removeFrom(l.awaiting, cure{f.Rule, name}, f)
	}
	f.Cures = nil
}

// Absorbed implements rule.Ledger.
func (l *ledger) Absorbed(symptom rule.Symptom) bool { return len(l.roots[symptom]) > 0 }

// Awaits implements rule.Ledger.
func (l *ledger) Awaits(name, what string) bool { return len(l.awaiting[cure{name, what}]) > 0 }

// Cure implements rule.Ledger.
func (l *ledger) Cure(name, what string, at time.Time, reason string) {
	for _, f := range sortedFindings(l.awaiting[cure{name, what}]) {
		if at.After(f.Cures[what]) {
			delete(f.Cures, what)
			removeFrom(l.awaiting, cure{name, what}, f)
			if len(f.Cures) == 0 {
				l.spend(f, rule.Ending{Resolution: fixed, Reason: reason})
			}
		}
	}
}

func sortedFindings(set map[*finding]struct{}) []*finding {
	return slices.SortedFunc(maps.Keys(set), func(a, b *finding) int { return cmp.Compare(a.Fingerprint, b.Fingerprint) })
}
