// Package route decides which destinations hear of a finding, and which of its Applications and namespaces send it
// there.
package route

import (
	"cmp"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
)

// defaultSeverity is the lowest that goes out unless the configuration says otherwise.
const defaultSeverity = config.Severity(v1.Severity_SEVERITY_WARNING)

// Destinations returns the names to which the routes send a finding, each with the share of the finding that sends it
// there. A route that stops takes only its own share from the routes below.
func Destinations(routes []config.Route, f *v1.Finding) map[string]match.Scope {
	destinations := map[string]match.Scope{}
	remaining := match.Whole(f)
	for _, route := range routes {
		m := route.Match
		if m.Severities == nil {
			m.MinSeverity = cmp.Or(m.MinSeverity, defaultSeverity)
		}
		selected, rest := remaining.Split(m, f)
		if len(selected) == 0 {
			continue
		}
		for _, name := range route.To {
			destinations[name] = append(destinations[name], selected...)
		}
		if route.Stop {
			remaining = rest
		}
	}
	return destinations
}
