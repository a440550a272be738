package route

import (
	"cmp"
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
)

// TakesDeploy reports whether the routes could send a finding about a deploy's Application to a destination. A deploy
// has no rule or severity, so those keys are passed over, and a route that has them stops nothing.
func TakesDeploy(routes []config.Route, destination string, d *v1.Deploy) bool {
	app := d.GetApplication()
	f := &v1.Finding{
		Cluster:      cmp.Or(d.GetDestination().GetName(), app.GetCluster()),
		Applications: []*v1.ApplicationRef{app},
		Affected:     []*v1.ObjectRef{{Namespace: d.GetDestination().GetNamespace()}},
	}
	// Argo CD has this name for its own cluster, whatever the watcher calls it.
	if f.GetCluster() == config.DefaultCluster {
		f.Cluster = app.GetCluster()
	}
	for _, route := range routes {
		m := route.Match
		someFindings := m.Rules != nil || m.Causes != nil || m.Fingerprints != nil || m.Severities != nil ||
			m.MinSeverity > defaultSeverity
		m.Rules, m.Causes, m.Fingerprints, m.Severities, m.MinSeverity = nil, nil, nil, nil, 0
		switch {
		case !match.Finding(m, f):
		case slices.Contains(route.To, destination):
			return true
		case route.Stop && !someFindings:
			return false
		}
	}
	return false
}
