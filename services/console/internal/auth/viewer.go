// Package auth says who is asking, and which projects they may see.
package auth

import (
	"context"

	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// Viewer is who sent a request. Its zero value sees nothing.
type Viewer struct {
	// Name is what acknowledgements, silences and resends record.
	Name string
	// Subject tells apart two people who have chosen the same name at an OIDC provider. It is empty without one.
	Subject string
	Groups  []string
	Access  query.Access
	// CanSignOut is set when a POST to consoleurl.SignOut would end the session.
	CanSignOut bool
}

type viewerKey struct{}

// WithViewer returns a context that carries the Viewer.
func WithViewer(ctx context.Context, v Viewer) context.Context {
	return context.WithValue(ctx, viewerKey{}, v)
}

// FromContext returns the Viewer of a request. Without one, it returns the Viewer who sees nothing.
func FromContext(ctx context.Context) Viewer {
	v, _ := ctx.Value(viewerKey{}).(Viewer)
	return v
}
