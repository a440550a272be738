// Package terminal prints findings for a person who watches the notifier run.
package terminal

import (
	"bytes"
	"context"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

type sender struct {
	send.Env
	style termtext.Style
}

// New is the send.Constructor of the terminal.
func New(env send.Env, _ config.Destination) (send.Destination, error) {
	s := sender{env, termtext.StyleFor(env.Terminal)}
	return send.Destination{Kind: "terminal", Sender: s, Printed: true}, nil
}

// Send prints the whole finding when it is new or its diagnosis has changed, and one line otherwise.
func (s sender) Send(_ context.Context, e event.Event, previous send.LastSent) error {
	f := e.Finding()
	isNew := previous.Revision == 0
	if isNew && f.GetResolution() == v1.Resolution_RESOLUTION_SUPERSEDED {
		return nil
	}
	changed := send.AsSent(f).NewCause(previous) || f.GetSeverity() > previous.Severity
	write := termtext.Brief
	if isNew || changed && !send.Resolved(f) {
		write = termtext.Finding
	}
	var text bytes.Buffer
	if err := write(&text, f, s.style); err != nil {
		return err
	}
	if page := s.PageURL(f.GetId()); page != "" {
		text.WriteString("  " + page + "\n")
	}
	text.WriteByte('\n')
	_, err := text.WriteTo(s.Terminal)
	return err
}
