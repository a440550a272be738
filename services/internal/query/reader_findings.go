package query

import (
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// FindingState selects findings by whether they are open.
type FindingState string

// The states. The zero value selects the open findings.
const (
	OpenFindings     FindingState = ""
	ResolvedFindings FindingState = "resolved"
	AllFindings      FindingState = "all"
)

// FindingFilter selects findings. A field left empty selects all.
type FindingFilter struct {
	State FindingState
	// ResolvedSince leaves out the findings that were resolved before then.
	ResolvedSince time.Time
	Project       string
	// Application is [NAMESPACE/]NAME.
	Application string
	Cluster     string
	Rule        string
	Severity    v1.Severity
	// Search holds words. Each must begin a word of the finding's id, summary, rule, cause, cluster, Applications,
	// projects, objects or revisions, in any letter case.
	Search string
	// Match is a matcher, as the commands and silences take.
	Match config.Match
}

// Finding is the last event of a finding, with what people have done about it.
type Finding struct {
	event.Event
	// Partial means that the finding also concerns Applications that are hidden. It then has a general summary, no
	// evidence, fix, objects or deliveries, and an Ack without name or note.
	Partial bool
	// Ack is nil unless someone is on it. FindingDetail.LastAck also shows one that was taken back.
	Ack *ack.Ack
	// Silences are those that match an open finding. One that the Access does not cover has only its ID and Until.
	Silences silence.Set
	// Silenced means that they cover all of the finding, and not only a part.
	Silenced bool
	// Commits holds what the Git hosts have said of its sources.
	Commits []commits.Commit
}

// Delivery is one finding at one destination.
type Delivery struct {
	deliverylog.Entry
	// Event is the last event of the finding. It is zero if that is no longer stored.
	Event event.Event
}

// FindingDetail is all that is known of a finding, apart from the timeline, which Reader.Explain gives.
type FindingDetail struct {
	Finding
	// History holds its last MaxHistory events, oldest first.
	History    []event.Event
	LastAck    *ack.Ack
	Deliveries []deliverylog.Entry
}

// MaxHistory is the most events in the history of a finding.
const MaxHistory = 50

// Counts counts open findings. Each list counts with every filter but its own, so it gives that filter's choices.
type Counts struct {
	Total int
	// These are sorted by value.
	Projects, Clusters, Rules []Count
	// Severities has the values critical, warning and info, in that order, even if a count is zero.
	Severities []Count
}

// Count is how many things have a value.
type Count struct {
	Value string
	Count int
}

// DeliveryFilter selects deliveries. A field left empty selects all.
type DeliveryFilter struct {
	deliverylog.Selection
	States []deliverylog.State
}
