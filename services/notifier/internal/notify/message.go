package notify

import (
	"time"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// messageKeyPrefix begins the key of each message in the store.
const messageKeyPrefix = "message."

// kind is what a message shows. The values are stored.
type kind string

const (
	// single shows one finding in full.
	single kind = "finding"
	// stormDigest and standingDigest are pages of a digest, with a line for each finding.
	stormDigest    kind = "storm"
	standingDigest kind = "standing"
	// reply tells of changes to findings that another message shows. An edit alone notifies nobody.
	reply kind = "note"
	// summary is a team's week. It has no entries.
	summary kind = "summary"
)

// message is one message of a channel, posted or planned. Its JSON is a stored format. Unlike a delivery it is stored
// before the request that it leads to, so after a crash it is the truth about what shows where.
type message struct {
	ID          string `json:"id"`
	Destination string `json:"destination"`
	Kind        kind   `json:"kind"`
	// Canonical is the channel's canonical name. It differs from Destination if that is an alias.
	Canonical string `json:"canonical,omitempty"`
	// Parent is the id of the message in whose thread this one belongs.
	Parent  string  `json:"parent,omitempty"`
	Entries []entry `json:"members"`
	// Reminder says that a reply tells of no change, but that nobody has acknowledged its findings.
	Reminder bool `json:"reminder,omitempty"`
	// Earlier lists the keys of the last few findings that this message showed before its present one.
	Earlier     []string `json:"earlier,omitempty"`
	Recurrences int      `json:"recurrences,omitempty"`
	// Page counts the pages of a digest from 1. Totals is what the first page says of them all.
	Page   int         `json:"page,omitempty"`
	Totals send.Totals `json:"totals,omitzero"`

	Created time.Time `json:"created"`
	// Extended is when a digest last got an entry.
	Extended time.Time `json:"grown,omitzero"`
	// Attempted is when a post began whose outcome is not known.
	Attempted time.Time `json:"attempted,omitzero"`
	// Sent is when the channel last took the message or an edit of it. It is zero until the message is posted.
	Sent time.Time `json:"shown,omitzero"`
	Ref  send.Ref  `json:"ref,omitempty"`
	// Reposts counts the times that the message was deleted from the channel and posted anew.
	Reposts int `json:"reposts,omitempty"`

	// summary is the content of a summary that should be posted.
	summary *send.Summary
	// unsaved says that the entries have changed since the message was stored.
	unsaved bool
	// failures counts the requests for this message that have failed in a row.
	failures int
}

// entry is a finding in a message.
type entry struct {
	Key string `json:"key"`
	// LastSent is how the message shows the finding. In a reply, it is how the finding stood before the change.
	LastSent send.LastSent `json:"mark,omitzero"`
}

func (m *message) posted() bool { return !m.Sent.IsZero() }
