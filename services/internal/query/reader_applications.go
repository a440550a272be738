package query

import (
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
)

// ApplicationFilter selects Applications. A field left empty selects all.
type ApplicationFilter struct {
	Project string
	Cluster string
	// Health is Argo CD's word, such as Degraded.
	Health string
	// Search holds words, each of which must begin a word of the name.
	Search string
}

// Application is an Application in a list.
type Application struct {
	ApplicationKey
	Partition, Project string
	Health, SyncStatus string
	Revisions          []string
	// Seen is the time of its last event.
	Seen time.Time
	// OpenFindings counts those that concern it. WorstFinding is nil if there are none.
	OpenFindings int
	WorstFinding *v1.Finding
}

// ApplicationDetail is an Application with its history. History.States is empty if only its deploys or findings are
// still stored.
type ApplicationDetail struct {
	*History
	Key     ApplicationKey
	Project string
	// Link is its page in Argo CD, if that is known.
	Link string
	// Deploys holds its latest deploys, however old, and Commits what the Git hosts have said of them.
	Deploys []event.Event
	Commits []commits.Commit
}

// CommitDetail is a commit. History.Commit says where it has arrived.
type CommitDetail struct {
	*History
	// Commits holds what the Git hosts have said of it, once for each repository that a deploy of it names.
	Commits []commits.Commit
}

// RunFilter selects runs. A field left empty selects all.
type RunFilter struct {
	Partition  string
	Cluster    string
	Namespaces []string
	Status     v1.RunStatus
	// Since leaves out the runs that had finished by then.
	Since time.Time
}

// RunDetail is the last event of a run, with the findings that name it.
type RunDetail struct {
	event.Event
	Run      *v1.Run
	Findings []Finding
}

// LogRequest asks for a part of a run's log.
type LogRequest struct {
	// Run is a whole id.
	Run string
	// After is zero, or the Next of an earlier answer.
	After uint64
	// Wait is how long to wait for something new, if there is nothing yet.
	Wait time.Duration
}

// Logs is a part of a run's log and outputs, of about MaxLogBytes at most.
type Logs struct {
	Chunks  []*v1.RunLog
	Outputs []*v1.RunOutput
	Next    uint64
	// More means that more is stored already.
	More bool
}

// MaxLogBytes is the size at which an answer of Reader.Logs ends.
const MaxLogBytes = 1 << 20
