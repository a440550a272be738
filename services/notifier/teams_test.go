package notifier

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/teamstest"
)

func (h *harness) teams(more string) *teamstest.Server {
	teams := teamstest.Start(h.t, fast)
	h.configure("destinations: [{name: Shop, teams: {urlFrom: {file: %q}}}], %s", h.file(teams.URL), more)
	h.t.Cleanup(func() { assert.NoError(h.t, teams.Lost()) })
	return teams
}

func (h *harness) awaitCards(teams *teamstest.Server, n int) []teamstest.Card {
	h.t.Helper()
	h.await(func(t *assert.CollectT) { assert.Len(t, teams.Cards(), n) })
	return teams.Cards()
}

func TestTeamsHearsOfAFindingAndOfItsEndButNotOfARepeat(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	teams := h.teams("")
	h.start()
	f := warning("shop")
	f.Fix.Snippet, f.Applications[0].Link = "git revert 9f3c2e1", "https://argocd.example.com/applications/shop"
	h.publish(f)
	card := h.awaitCards(teams, 1)[0]
	for _, text := range []string{f.GetSummary(), "rejected a Deployment", "Mend the manifest.", "git revert 9f3c2e1\n"} {
		assert.Contains(t, card.Text, text)
	}
	assert.Equal(t, map[string]string{"Open argocd/shop in Argo CD": f.GetApplications()[0].GetLink()}, card.Links)

	h.publish(repeated(f), resolved(repeated(f)))
	assert.Contains(t, h.awaitCards(teams, 2)[1].Text, "Resolved: shop failed 2 times")
}

func TestTeamsGetsAStormAsADigestWithinItsLimits(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	teams := h.teams("")
	findings := make([]*v1.Finding, 120)
	for i := range findings {
		findings[i] = warning(fmt.Sprint("app", i))
		findings[i].Summary += strings.Repeat(" 障害<&>", 80)
	}
	h.publish(findings...)
	require.NoError(t, h.drain())
	var all string
	for _, card := range h.awaitCards(teams, 3) {
		all += card.Text
	}
	for _, f := range findings {
		assert.Equal(t, 1, strings.Count(all, f.GetId()))
	}
}

func TestClusterTextStaysTextInTeams(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	teams := h.teams("")
	const hostile = "<at>Everyone</at> [pay](https://evil.example) **now** {{DATE(2026-01-01T00:00:00Z)}}"
	huge := hostile + strings.Repeat("<", 5000)
	f := warning("shop")
	f.Summary, f.Cluster, f.Cause = huge, huge, huge
	f.Applications[0].Link = "javascript:alert(1)"
	f.Fix = &v1.Fix{Steps: []string{huge, huge}, SideEffects: []string{huge}, Snippet: "spec:\n  replicas: 2"}
	for range 40 {
		f.Evidence = append(f.Evidence, &v1.Evidence{Text: huge})
	}
	h.publish(f)
	require.NoError(t, h.drain())
	card := h.awaitCards(teams, 1)[0]
	assert.Empty(t, card.Markup)
	assert.Empty(t, card.Links)
	assert.Contains(t, card.Text, "[pay](https://evil.example)")
	assert.NotContains(t, card.Text, "replicas", "a patch without its indentation is not safe to paste")
	assert.Contains(t, card.Text, "For the text to paste, run syncsleuth explain "+f.GetId())
}

func TestTeamsIsRetriedAcrossARestartAndItsURLStaysSecret(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	teams := h.teams("")
	teams.FailWith(http.StatusBadGateway)
	stop := h.start()
	f := warning("shop")
	h.publish(f)
	h.await(func(t *assert.CollectT) {
		list, err := Deliveries(h.ctx, h.bus, Selection{})
		if assert.NoError(t, err) && assert.Len(t, list, 1) {
			assert.Contains(t, list[0].Error, "HTTP 502")
			assert.NotContains(t, list[0].Error, teamstest.Signature)
		}
	})
	stop()
	teams.FailWith(0)
	h.start()
	h.awaitState(f, delivery.Delivered)
	assert.Len(t, teams.Cards(), 1)
	assert.NotContains(t, logs.String(), teamstest.Signature)
}

func TestArgoCDAnnotationsPickATeamsDestination(t *testing.T) {
	t.Parallel()
	subscribed := func(name, service, recipient string) *v1.Finding {
		f := warning(name)
		f.Subscriptions = []*v1.Subscription{{Service: service, Recipient: recipient, Borrowed: true}}
		return f
	}
	for settings, want := range map[string]int{
		"{argocdNotifications: true}":                     1,
		"{argocdNotifications: true, channels: [team-*]}": 0,
		"{argocdNotifications: false}":                    0,
	} {
		h := newHarness(t, fast)
		teams := h.teams("routes: [{stop: true}], subscriptions: " + settings)
		h.publish(subscribed("a", "teams", "shop"), subscribed("b", "pagerduty", "shop"), subscribed("c", "teams", "alerts"))
		require.NoError(t, h.drain())
		require.Len(t, teams.Cards(), want, settings)
		assert.Empty(t, h.slack.Entries("alerts"))
		if want > 0 {
			assert.Contains(t, teams.Cards()[0].Text, "a failed once")
		}
	}
}

func TestASampleReachesTeams(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	teams := h.teams("")
	results, err := SendSample(h.ctx, h.config.Current().Notifier, Sample{}, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, []Result{{Subject: "Shop", Detail: "sent"}}, results)
	assert.Contains(t, h.awaitCards(teams, 1)[0].Text, "This is a test")
}
