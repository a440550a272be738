// Package send is the contract between the notifier and its senders. A sender makes one attempt and says how it went.
// Order, retries, pacing and storage are the business of packages notify and delivery.
package send

import (
	"context"
	"io"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
)

// Constructor sets up a destination of one kind. It reads each secret once, and fails if it cannot.
type Constructor func(Env, config.Destination) (Destination, error)

// Env is what a Constructor may use.
type Env struct {
	// Client is nil if the destination is set up only to check its settings.
	Client   *Client
	Terminal io.Writer
	// ConsoleURL is the console's public address, or empty.
	ConsoleURL string
}

// PageURL returns the address of a finding's page, or "" if the console's address is not set.
func (e Env) PageURL(finding string) string {
	return consoleurl.Absolute(e.ConsoleURL, consoleurl.Finding(finding))
}

// Destination is a place that findings go to, and the way to reach it. It has either a Sender or a Channel.
type Destination struct {
	// Kind names the sender in spans.
	Kind    string
	Sender  Sender
	Channel Channel
	// Printed says that the Sender writes for a person to read. It then gets one event at a time, and only the latest
	// of each finding.
	Printed bool

	// Name identifies the destination's queue and its records. Label stands for it in metrics, and comes from a bounded
	// set. A Constructor leaves both empty.
	Name, Label string
	// Canonical is set if Name may be an alias, as a Slack channel's ID is. It looks up the name that the destination
	// would have otherwise.
	Canonical func(context.Context) (string, error)
}

// Usable reports whether there is a way to reach the destination.
func (d Destination) Usable() bool { return d.Sender != nil || d.Channel != nil }

// Sender passes on finding events. Calls for different findings may overlap. Those for one finding come in order.
type Sender interface {
	Send(ctx context.Context, e event.Event, previous LastSent) error
}

// Refresher is a Sender whose receiver forgets what it is not told again. Each minute it gets every open finding, and
// those that were resolved in the last five. No Send overlaps the call.
type Refresher interface {
	Refresh(ctx context.Context, alerts []Alert) error
}

// Alert is a finding that a Refresher was sent.
type Alert struct {
	// Event is the finding's latest event, which may be ahead of LastSent.
	Event    event.Event
	LastSent LastSent
	// SilencedBy is the id of a silence that covers the open finding. The receiver should stop alerting until a refresh
	// comes without one. Meanwhile Send gets only the finding's resolution.
	SilencedBy string
}

// Channel is a place where people read messages, and which must not be flooded. Its calls do not overlap.
type Channel interface {
	Limits() Limits
	Post(ctx context.Context, m Message) (Ref, error)
}

// Editor is a Channel whose messages can be changed and found again.
type Editor interface {
	Channel
	Edit(ctx context.Context, m Message) error
	// Find looks for a message whose Post began at since and has no known outcome. It returns nil if there is none.
	Find(ctx context.Context, m Message, since time.Time) (Ref, error)
}

// Mentioner is an Editor that mentions the author of a finding's commit. An edit notifies nobody, so a commit that
// becomes known after the post gets a reply.
type Mentioner interface {
	// Mentions reports whether there is someone to mention for a commit.
	Mentions(ctx context.Context, c *commits.Commit) bool
}

// Checker is a Sender or a Channel that can be tried without sending anything.
type Checker interface {
	// Check returns what it has seen to work, in words for `syncsleuth doctor`.
	Check(ctx context.Context) (string, error)
}

// Limits is how much a Channel's service takes.
type Limits struct {
	// PostInterval is the least time between two posts in the channel.
	PostInterval time.Duration
	// PageSize is how many findings one message of a digest lists. It must be positive.
	PageSize int
	// Edits limits the calls of Editor.Edit. The zero value sets no limit.
	Edits Rate
}

// Rate allows Burst requests at once, and then one in each Interval. Channels with equal Rates share the allowance.
type Rate struct {
	// Account names whatever the service counts the requests against, such as a workspace.
	Account  string
	Interval time.Duration
	Burst    int
}

// Ref locates a posted message. The sender chooses its keys. It is stored as it is, so a key must keep its meaning.
type Ref map[string]string
