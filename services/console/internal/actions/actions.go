// Package actions does what people ask of the console: it acknowledges, silences and resends. Each action keeps to the
// viewer's projects and records the viewer's name. Forms and the API both go through it.
package actions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// An error that is one of these has a message that is fit to show to the viewer.
var (
	// ErrInvalid marks a request that is refused for what it says.
	ErrInvalid = errors.New("invalid")
	// ErrForbidden marks a request that reaches beyond the viewer's projects.
	ErrForbidden = errors.New("forbidden")
	// ErrNotFound marks a request about something that does not exist, or that the viewer may not see.
	ErrNotFound = errors.New("not found")
)

// Actions writes to NATS what a viewer asks for.
type Actions struct {
	bus    *bus.Bus
	reader func(query.Access) query.Reader
}

// New returns the actions. What they need to know, they read through the Reader for the viewer's access.
func New(b *bus.Bus, reader func(query.Access) query.Reader) *Actions {
	return &Actions{bus: b, reader: reader}
}

// refusal is an error of one of the three kinds.
type refusal struct {
	kind    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

// classify gives its kind to an error of the Reader that the request caused.
func classify(err error) error {
	switch {
	case errors.As(err, new(query.NotFoundError)):
		return refuse(ErrNotFound, "%v", err)
	case errors.As(err, new(query.AmbiguousError)), errors.Is(err, query.ErrInvalid):
		return refuse(ErrInvalid, "%v", err)
	}
	return err
}

// mayAct refuses a viewer who has no name to record or no project, or who looks at one Application from inside Argo CD.
func mayAct(v auth.Viewer) error {
	if _, narrowed := v.Access.Application(); narrowed || v.Name == "" || len(v.Access.Projects()) == 0 {
		return refuse(ErrForbidden, "you may not change anything here")
	}
	return nil
}

// record leaves a line in the log, which outlasts the acknowledgement or the silence.
func record(ctx context.Context, v auth.Viewer, what string, attributes ...any) {
	attributes = append(attributes, "by", v.Name)
	if v.Subject != "" {
		attributes = append(attributes, "subject", v.Subject)
	}
	slog.InfoContext(ctx, what, attributes...)
}
