package route

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

func finding(severity v1.Severity) *v1.Finding {
	return &v1.Finding{
		Fingerprint: "f00", Rule: "shared-resource", Cause: "declared-twice", Severity: severity, Cluster: "prod-eu",
		Affected: []*v1.ObjectRef{{Namespace: "shop"}},
		Applications: []*v1.ApplicationRef{
			{Namespace: "argocd", Name: "billing", Project: "payments", Labels: map[string]string{"team": "money"}},
			{Namespace: "argocd", Name: "cart", Project: "web"},
		},
		Subscriptions: []*v1.Subscription{
			{Channel: "Team-Money"}, {Channel: "#team-money"}, {Channel: "general"}, {Channel: "team-old", Borrowed: true}, {Channel: "https://example.com/hook"},
		},
	}
}

func TestMatchers(t *testing.T) {
	for matchers, want := range map[string]bool{
		"cluster=prod-*": true, "cluster=prod": false,
		"namespace=shop": true, "namespace=argocd": true, "namespace=other": false,
		"application=cart": true, "application=argocd/b*": true, "application=other/cart": false,
		"project=payments label.team=money": true, "project=web label.team=money": false, "label.tier=*": false,
		"rule=sync-loop rule=shared-resource": true, "rule=shared-resource cause=other": false,
		"Severity=WARNING fingerprint=f00": true, "severity=info": false, "fingerprint=f0": false,
	} {
		m, err := ParseMatchers(strings.Fields(matchers))
		require.NoError(t, err)
		assert.Equal(t, want, Matches(m, finding(v1.Severity_SEVERITY_WARNING)), matchers)
	}
	for matcher, want := range map[string]string{"rule": "write key=value", "rules=x": `did you mean "rule"?`, "severity=high": "is not a severity"} {
		_, err := ParseMatchers([]string{matcher})
		assert.ErrorContains(t, err, want)
	}
}

func TestRoutes(t *testing.T) {
	cfg, err := config.Parse("f", []byte(`
notifier:
  destinations: [{name: all, terminal: {}}, {name: team, terminal: {}}, {name: pager, terminal: {}}]
  routes:
    - {match: {minSeverity: info, projects: [payments]}, to: [team]}
    - {match: {severities: [critical]}, to: [pager, team], stop: true}
    - to: [all]`))
	require.NoError(t, err)
	routes := cfg.Notifier.Routes
	assert.Equal(t, []string{"team"}, Destinations(routes, finding(v1.Severity_SEVERITY_INFO)))
	assert.Equal(t, []string{"all", "team"}, Destinations(routes, finding(v1.Severity_SEVERITY_WARNING)))
	assert.Equal(t, []string{"pager", "team"}, Destinations(routes, finding(v1.Severity_SEVERITY_CRITICAL)))
}

func TestSubscribers(t *testing.T) {
	warning := finding(v1.Severity_SEVERITY_WARNING)
	channels, refused := Subscribers(config.Subscriptions{}, warning)
	assert.Equal(t, []string{"#team-money", "#general"}, channels)
	assert.Equal(t, []string{"(not a channel)"}, refused)

	channels, refused = Subscribers(config.Subscriptions{ArgoCDNotifications: true, Channels: []string{"#team-*"}}, warning)
	assert.Equal(t, []string{"#team-money", "#team-old"}, channels)
	assert.Equal(t, []string{"#general", "(not a channel)"}, refused)

	channels, _ = Subscribers(config.Subscriptions{Enabled: new(false)}, warning)
	assert.Empty(t, channels)
	channels, _ = Subscribers(config.Subscriptions{}, finding(v1.Severity_SEVERITY_INFO))
	assert.Empty(t, channels)
}
