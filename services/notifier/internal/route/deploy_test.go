package route

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

func TestTakesDeploy(t *testing.T) {
	deploy := &v1.Deploy{
		Application: &v1.ApplicationRef{Cluster: "hub", Namespace: "argocd", Name: "api", Project: "shop"},
		Destination: &v1.Destination{Name: "prod", Namespace: "store"},
	}
	for routes, want := range map[string]bool{
		"{match: {projects: [shop], rules: [run-killed], minSeverity: critical}, to: [slack]}": true,
		"{match: {projects: [bank]}, to: [slack]}":                                             false,
		"{match: {clusters: [prod], namespaces: [store]}, to: [slack]}":                        true,
		"{match: {clusters: [staging]}, to: [slack]}":                                          false,
		"{to: [slack-webhook]}":                                                                false,
		"{match: {applications: [api]}, stop: true}, {to: [slack]}":                            false,
		"{match: {clusters: [prod]}, stop: true}, {to: [slack]}":                               false,
		"{match: {rules: [sync-loop]}, stop: true}, {to: [slack]}":                             true,
	} {
		cfg, err := config.Parse("test", []byte("notifier: {routes: ["+routes+"]}"))
		require.NoError(t, err)
		assert.Equal(t, want, TakesDeploy(cfg.Notifier.Routes, "slack", deploy), routes)
	}
}
