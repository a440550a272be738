package githost

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

// The JSON of the types in this file is a stored format. These are the beginnings of their keys.
const (
	entryPrefix   = "entry."
	commitPrefix  = "commit."
	commentPrefix = "comment."
	fixPrefix     = "fix."
	budgetPrefix  = "budget."
)

type application struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (a application) String() string { return a.Cluster + "/" + a.Namespace + "/" + a.Name }

type outcome string

const (
	deploying outcome = "deploying"
	healthy   outcome = "healthy"
	failed    outcome = "failed"
	overtaken outcome = "overtaken"
	// unknown is for a deploy whose end was never heard of, and for a render error that is over.
	unknown outcome = "unknown"
)

// entry is one Application reaching one revision of one repository, or failing to render it.
type entry struct {
	Key         string      `json:"key"`
	Repository  repository  `json:"repository"`
	RepoURL     string      `json:"repoURL"`
	Application application `json:"application"`
	// Revision is what was deployed. For a render error it may be a branch, until the entry is attributed.
	Revision string `json:"revision"`
	Previous string `json:"previous,omitempty"`
	// Paths are the Application's directories. It is nil if any file may matter.
	Paths []string `json:"paths,omitempty"`

	// Commit is where the entry is reported, once it is Attributed: the commit that changed the Application.
	Commit     string `json:"commit"`
	Attributed bool   `json:"attributed,omitempty"`
	// Unproven is true while the commit may have had no part in a failure. Such an entry is not reported.
	Unproven bool `json:"unproven,omitempty"`

	// DeployID is empty for a render error.
	DeployID string    `json:"deployID,omitempty"`
	Sequence uint32    `json:"sequence,omitempty"`
	Started  time.Time `json:"started"`
	Outcome  outcome   `json:"outcome"`
	// Failure is the latest, and stays when it is over.
	Failure *failure  `json:"failure,omitempty"`
	Changed time.Time `json:"changed"`
}

type ending string

const (
	recovered ending = "recovered"
	withdrawn ending = "withdrawn"
	deleted   ending = "deleted"
	// cleared ends a render error. It says nothing of health.
	cleared ending = "cleared"
)

type failure struct {
	DeployID    string `json:"deployID,omitempty"`
	FindingID   string `json:"findingID,omitempty"`
	Cause       string `json:"cause,omitempty"`
	Summary     string `json:"summary"`
	LastHealthy string `json:"lastHealthy,omitempty"`
	// Ending is empty while the failure lasts.
	Ending ending `json:"ending,omitempty"`
}

func (e *entry) failing() bool { return e.Failure != nil && e.Failure.Ending == "" }

func (e *entry) state() api.State {
	switch {
	case e.failing() || e.Outcome == failed:
		return api.Failure
	case e.Outcome == healthy:
		return api.Success
	case e.Outcome == deploying:
		return api.Pending
	}
	return api.Abandoned
}

// commit is a commit with what has been written on it.
type commit struct {
	Repository repository `json:"repository"`
	SHA        string     `json:"sha"`
	// RepoURLs has one spelling for each key under which package commits is to keep it.
	RepoURLs    []string `json:"repoURLs"`
	Described   bool     `json:"described,omitempty"`
	PullRequest int64    `json:"pullRequest,omitempty"`
	// Statuses is by name. One without a state was being written, and may or may not be on the host.
	Statuses map[string]api.Status `json:"statuses,omitempty"`
	Changed  time.Time             `json:"changed"`

	entries map[string]*entry
	summary pace
	// askedAgain is when a failure last had the pull request looked up.
	askedAgain time.Time
}

func commitKey(r repository, sha string) string {
	return commitPrefix + event.Hash(r.Host, r.Path, sha)
}

func (c *commit) key() string { return commitKey(c.Repository, c.SHA) }

// reported returns each Application's latest entry among those that are to be reported and that keep, by name.
func reported(keep func(*entry) bool, commits ...*commit) []*entry {
	latest := map[application]*entry{}
	for _, c := range commits {
		for _, e := range c.entries {
			other := latest[e.Application]
			later := other == nil || cmp.Or(e.Started.Compare(other.Started), strings.Compare(e.Key, other.Key)) > 0
			if e.Attributed && !e.Unproven && later && keep(e) {
				latest[e.Application] = e
			}
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b *entry) int {
		return strings.Compare(a.Application.String(), b.Application.String())
	})
}

// comment is the one comment on a pull request.
type comment struct {
	// ID is 0 if the comment may or may not exist.
	ID int64 `json:"id,omitempty"`
	// Digest is a hash of the text on the host. It is empty while that is being written.
	Digest string `json:"digest,omitempty"`
	// Attempted is when the last request to add it began.
	Attempted time.Time `json:"attempted,omitzero"`

	edits pace
}

func (c *commit) commentKey() string {
	return commentPrefix + event.Hash(c.Repository.Host, c.Repository.Path, strconv.FormatInt(c.PullRequest, 10))
}

// fix is what an open finding says to do.
type fix struct {
	Steps       []string  `json:"steps"`
	Snippet     string    `json:"snippet,omitempty"`
	SnippetStep int       `json:"snippetStep,omitempty"`
	SideEffects []string  `json:"sideEffects,omitempty"`
	Changed     time.Time `json:"changed"`
}

func fixKey(findingID string) string { return fixPrefix + event.Hash(findingID) }

func (h *host) budgetKey() string { return budgetPrefix + event.Hash(h.web.String()) }

// position is how far a stream has been read.
type position struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	// OnSince is the time of the stream's last event from before reporting was turned on. Events up to then only
	// complete what had been begun.
	OnSince time.Time `json:"onSince,omitzero"`
}

// progress is stored after the records that it covers.
type progress struct {
	// Off is true if a leader has run without Git hosts, or in shadow mode, since the positions were stored.
	Off bool `json:"off,omitempty"`
	// Streams is by name.
	Streams map[string]position `json:"streams"`
}
