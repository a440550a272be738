package receiver

import (
	"slices"
	"strconv"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/route"
)

// Queue returns the name of a destination's queue.
func (r *Router) Queue(destination string) string {
	if r.Shadow {
		return shadowPrefix + r.queueOf[destination]
	}
	return r.queueOf[destination]
}

// RouteShare returns the share of a finding that the route with an index takes.
func (r *Router) RouteShare(index int, f *v1.Finding) match.Scope {
	routes := slices.Clone(r.Routes[:index+1])
	for i := range routes {
		routes[i].To = []string{strconv.Itoa(i)}
	}
	return route.Destinations(routes, f)[strconv.Itoa(index)]
}

// Share returns the share of a finding that sends it to a queue, which is empty if nothing does any more. If the
// finding was escalated there, that includes the shares of the routes that escalate there.
func (r *Router) Share(queue string, f *v1.Finding, escalated bool) match.Scope {
	scope := r.share(queue, f)
	if !escalated {
		return scope
	}
	for i, entry := range r.Routes {
		if slices.ContainsFunc(entry.Escalate.To, func(name string) bool { return r.Queue(name) == queue }) {
			scope = append(scope, r.RouteShare(i, f)...)
		}
	}
	return scope
}
