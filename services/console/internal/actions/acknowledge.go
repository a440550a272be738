package actions

import (
	"context"
	"errors"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
)

// MaxNote is the most characters in the note of an acknowledgement.
const MaxNote = ack.MaxNote

// Acknowledge says that the viewer is on an open finding, in place of whoever was. It takes an id or its beginning.
func (a *Actions) Acknowledge(ctx context.Context, v auth.Viewer, findingID, note string) (ack.Ack, error) {
	f, err := a.wholeFinding(ctx, v, findingID)
	if err != nil {
		return ack.Ack{}, err
	}
	if !event.IsOpen(f) {
		return ack.Ack{}, refuse(ErrInvalid, "the finding %s is resolved already", f.GetId())
	}
	stored, err := ack.Put(ctx, a.bus, ack.Request{Finding: f.GetId(), By: v.Name, Note: note})
	if errors.Is(err, ack.ErrInvalid) {
		return stored, refuse(ErrInvalid, "%v", err)
	} else if err != nil {
		return stored, err
	}
	record(ctx, v, "acknowledged a finding", "finding", f.GetId())
	return stored, nil
}

// Unacknowledge takes a finding's acknowledgement back, whoever gave it.
func (a *Actions) Unacknowledge(ctx context.Context, v auth.Viewer, findingID string) error {
	f, err := a.wholeFinding(ctx, v, findingID)
	if err != nil {
		return err
	}
	_, err = ack.Remove(ctx, a.bus, ack.Request{Finding: f.GetId(), By: v.Name})
	if errors.Is(err, ack.ErrNotAcknowledged) || errors.Is(err, ack.ErrInvalid) {
		return refuse(ErrInvalid, "%v", err)
	} else if err != nil {
		return err
	}
	record(ctx, v, "took back an acknowledgement", "finding", f.GetId())
	return nil
}

// wholeFinding returns a finding of which the viewer sees all. An acknowledgement holds for the whole of a finding, so
// one team's would stop the reminders of the others that share it.
func (a *Actions) wholeFinding(ctx context.Context, v auth.Viewer, id string) (*v1.Finding, error) {
	if err := mayAct(v); err != nil {
		return nil, err
	}
	detail, err := a.reader(v.Access).Finding(ctx, id)
	if err != nil {
		return nil, classify(err)
	}
	if detail.Partial {
		return nil, refuse(ErrForbidden, "the finding also concerns projects that you may not see, so only someone who "+
			"sees them all can acknowledge it or take that back; you can silence your part of it")
	}
	return detail.Event.Finding(), nil
}
