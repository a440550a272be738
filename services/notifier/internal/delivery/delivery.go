// Package delivery keeps track of what each destination should know, and of what it was last sent. It plays the part of
// Alertmanager's notification log, and sends nothing itself.
//
// A Queue holds the latest event of each finding beside what was last sent, and package notify works off the
// difference. So a backlog coalesces by itself, and memory grows with the number of findings, not of events.
package delivery

import (
	"errors"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// State is where a delivery stands.
type State = deliverylog.State

// The states of a delivery, which package deliverylog explains.
const (
	Pending   = deliverylog.Pending
	Parked    = deliverylog.Parked
	Silenced  = deliverylog.Silenced
	Merged    = deliverylog.Merged
	Delivered = deliverylog.Delivered
)

// Delivery is one finding on its way to one destination. Its JSON is a stored format.
type Delivery struct {
	Destination string `json:"destination"`
	// Latest is what the destination should end up knowing. Each event holds the whole finding, so it replaces the last.
	Latest Event `json:"latest"`
	// Opening is the first event, if it was replaced before it could be sent and the queue keeps such events.
	Opening *Event `json:"opening,omitempty"`
	// Sequence is the position of the first event in the findings stream.
	Sequence uint64 `json:"sequence"`
	// TraceParent is the span in which the notifier received the latest event.
	TraceParent string    `json:"traceparent,omitempty"`
	Updated     time.Time `json:"updated"`

	LastSent send.LastSent `json:"sent,omitzero"`
	// SilencedBy stays as it was once the finding is resolved, so that the end of a silence brings no old news.
	SilencedBy string `json:"silencedBy,omitempty"`
	IsMerged   bool   `json:"merged,omitempty"`
	IsParked   bool   `json:"parked,omitempty"`
	// Told is when the destination first heard of the finding.
	Told time.Time `json:"told,omitzero"`

	// Ack and Commit are copies, so that a restart shows the same before it has read them again.
	Ack    *ack.Ack        `json:"ack,omitempty"`
	Commit *commits.Commit `json:"commit,omitempty"`
	// Status is what LastSent.Status should be. It changes only if the destination can edit.
	Status string `json:"status,omitempty"`

	// UnattendedSince is since when the finding has been open here, and neither acknowledged nor silenced. It is zero
	// while that is not so.
	UnattendedSince time.Time `json:"unattendedSince,omitzero"`
	// Reminded is when the reminder fell due, and RemindedAfter the wait that a route had set for it.
	Reminded      time.Time     `json:"reminded,omitzero"`
	RemindedAfter time.Duration `json:"remindedAfter,omitempty"`
	// EscalatedAfter is set if the finding was passed here, to how long nobody had acknowledged it.
	EscalatedAfter time.Duration `json:"escalatedAfter,omitempty"`

	// Attempts, Error and FailingSince describe the failures since the last success.
	Attempts     int       `json:"attempts,omitempty"`
	Error        string    `json:"error,omitempty"`
	FailingSince time.Time `json:"failingSince,omitzero"`
	// ResentBy and ResentAt describe the last request to resend.
	ResentBy string    `json:"resentBy,omitempty"`
	ResentAt time.Time `json:"resentAt,omitzero"`

	key          string
	pendingSince time.Time
	// confirmedOpen is when the analyzer last confirmed that a finding which has long been unchanged is still open.
	confirmedOpen time.Time
	// scheduled says that the delivery is in the ready list, in flight, or waiting out a back-off.
	scheduled bool
	// logged is a hash of what the delivery log has, as of loggedAt.
	logged   string
	loggedAt time.Time
}

// Key identifies a finding. Ids and fingerprints are unique only within a partition.
func Key(partition, id string) string { return event.Token(partition) + "." + event.Token(id) }

// Key returns the key of the delivery's finding.
func (d *Delivery) Key() string { return d.key }

// Finding returns the finding in its latest state.
func (d *Delivery) Finding() *v1.Finding { return d.Latest.Event.Finding() }

// PendingSince returns when the delivery began to wait for its next request.
func (d *Delivery) PendingSince() time.Time { return d.pendingSince }

// State says where the delivery stands. A silence holds back only what has not begun, so that whatever was opened at a
// destination is also resolved there.
func (d *Delivery) State() State {
	switch {
	case d.IsMerged:
		return Merged
	case d.IsParked:
		return Parked
	case d.LastSent.Revision >= d.Finding().GetRevision() && d.LastSent.Status == d.Status:
		return Delivered
	case d.SilencedBy != "" && d.LastSent.Revision == 0:
		return Silenced
	}
	return Pending
}

func (d *Delivery) resolved() bool { return send.Resolved(d.Finding()) }

func (d *Delivery) unsent() bool { return d.State() == Pending || d.State() == Parked }

func (d *Delivery) clearFailure() { d.Attempts, d.Error, d.FailingSince = 0, "", time.Time{} }

// maxStoredEvent lets the two events of a delivery fit in one NATS message.
const maxStoredEvent = 400 << 10

// Event is a finding event that is stored as the CloudEvent that it came as.
type Event struct{ event.Event }

// MarshalJSON writes a structured CloudEvent.
func (e Event) MarshalJSON() ([]byte, error) { return event.MarshalWithin(e.Event, maxStoredEvent) }

// UnmarshalJSON reads a structured CloudEvent. It redacts the text, which an earlier release may have stored raw.
func (e *Event) UnmarshalJSON(raw []byte) error {
	decoded, err := event.Unmarshal(raw)
	if err != nil {
		return err
	}
	if decoded.Finding() == nil {
		return errors.New("not a finding event")
	}
	decoded.Data = redact.EventData(decoded.Data)
	e.Event = decoded
	return nil
}
