package send

import (
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// Message is what a Channel should show. It has a Finding, a Digest, Changes or a Summary.
type Message struct {
	// ID is the same for every attempt to post the message.
	ID string
	// Ref is what Post returned for the message, and Thread what it returned for the one that this replies to.
	Ref, Thread Ref

	// Status is that of the Finding. Any other message has only a PageURL: the page of its one finding, or else a list.
	Status

	Finding  *v1.Finding
	TraceURL string
	// Shown is what the message showed when it was last sent. It is zero in a Post. Its ID is that of another finding if
	// the message has been reused since.
	Shown LastSent
	// EscalatedAfter is how long nobody had acknowledged the finding when it was passed here, or zero.
	EscalatedAfter time.Duration
	// Earlier lists the ids of the findings that the message showed before this one.
	Earlier []string
	// Recurrences counts the times that the problem came back soon after it was resolved.
	Recurrences int

	Digest *Digest

	Changes []Change

	Summary *Summary
}

// Status is what is known of a finding besides its events. A change to it leads to an Edit.
type Status struct {
	// PageURL is empty unless the console's address is set.
	PageURL string
	// Ack is nil unless someone is on the finding, or was when it was resolved.
	Ack *ack.Ack
	// Silence is nil unless the finding is open and silenced for this destination.
	Silence *silence.Silence
	// Commit is what was being deployed. It is nil until a Git host has told of it.
	Commit *commits.Commit
}

// Attended reports whether the finding is acknowledged or silenced.
func (s Status) Attended() bool { return s.Ack != nil || s.Silence != nil }

// Digest is one page of a list of findings.
type Digest struct {
	// Standing says that the problems were there before syncsleuth was. Otherwise they came too fast.
	Standing bool
	// Page counts from 1.
	Page    int
	Entries []*v1.Finding
	// All holds the entries of every page. Only the first page has it.
	All []*v1.Finding
	// Status holds that of each finding in Entries and All, by its id.
	Status map[string]Status
	// Shown is what the first page said of all pages when it was last sent. It is zero in a Post.
	Shown Totals
}

// Change is a change to a finding that people should be notified of, which an edit would not do.
type Change struct {
	Before  LastSent
	Finding *v1.Finding
	PageURL string
	// Commit is set if the message did not show this commit before.
	Commit *commits.Commit
	// Unacknowledged is set in a reminder, to how long nobody has acknowledged the finding.
	Unacknowledged time.Duration
}

// Summary is a team's week.
type Summary struct {
	// Name is the name that the configuration gives it.
	Name string
	// From and To are in the team's time zone.
	From, To time.Time
	// Deploys counts those that began in the week, and Failed those of them that failed.
	Deploys, Failed int
	// Failures lists the Applications with the most failed deploys.
	Failures []Failures
	// Open counts the open findings, and Worst lists the first few: the most severe, and of those the oldest.
	Open  Totals
	Worst []*v1.Finding
	// Status holds that of each finding in Worst, by its id.
	Status map[string]Status
}

// Failures is how many deploys of an Application failed.
type Failures struct {
	Application string
	Count       int
}

// Totals counts the findings of a digest. Its JSON is a stored format.
type Totals struct {
	Findings int `json:"findings"`
	Open     int `json:"open"`
	// Critical counts only open findings.
	Critical int `json:"critical"`
	// Attended counts the open findings that are acknowledged or silenced, and Silenced those that are silenced.
	Attended int `json:"attended,omitempty"`
	Silenced int `json:"silenced,omitempty"`
}

// Totals counts the findings of all pages. Only the first page has them.
func (d *Digest) Totals() Totals { return TotalsOf(d.All, d.Status) }

// TotalsOf counts some findings, whose Status is given by their ids.
func TotalsOf(findings []*v1.Finding, status map[string]Status) Totals {
	t := Totals{Findings: len(findings)}
	for _, f := range findings {
		if Resolved(f) {
			continue
		}
		t.Open++
		if status[f.GetId()].Attended() {
			t.Attended++
		}
		if status[f.GetId()].Silence != nil {
			t.Silenced++
		}
		if Critical(f) {
			t.Critical++
		}
	}
	return t
}
