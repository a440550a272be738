package actions

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

func viewer(projects ...string) auth.Viewer {
	return auth.Viewer{Name: "alice", Access: query.Projects(projects...)}
}

func TestASilenceIsKeptToTheViewersProjects(t *testing.T) {
	for _, c := range []struct{ own, asked, want string }{
		{"*", "rule=*", "rule=*"},
		{"shop", "rule=*", "rule=* project=shop"},
		{"shop team-*", "namespace=bank", "namespace=bank project=shop project=team-*"},
		{"shop team-*", "project=team-a rule=x", "project=team-a rule=x"},
		{"shop team-*", "project=*", "project=shop project=team-*"},
		{"shop team-*", "PROJECT=te*", "project=team-*"},
		{"shop shed", "project=sh?p", "project=shop"},
		{"shop", "project=shop project=*", "project=shop"},
		{"shop", "project=bank", ""},
		{"shop", "project=shop Project=bank", ""},
		{"team-?", "project=team-??", ""},
		{"", "rule=*", ""},
	} {
		got, _, err := confine(viewer(strings.Fields(c.own)...), strings.Fields(c.asked))
		if c.want == "" {
			assert.ErrorIs(t, err, ErrForbidden, "%v", c)
		} else if assert.NoError(t, err, "%v", c) {
			assert.Equal(t, c.want, strings.Join(got, " "), "%v", c)
		}
	}
}

func TestNoMatchersReachAnotherProjectsPart(t *testing.T) {
	projects := []string{"shop", "shed", "team-a", "team-ab", "bank", ""}
	patterns := append([]string{"*", "s*", "sh??", "team-*", "team-?", "*a*", "[a-z]*", "[", `sho\p`}, projects[:5]...)
	keys := []string{"project", "Project", "namespace", "application", "rule", "label.team"}
	shared := &v1.Finding{Rule: "shop", Affected: []*v1.ObjectRef{{Namespace: "shop"}, {Namespace: "bank"}}}
	for _, project := range projects {
		shared.Applications = append(shared.Applications, &v1.ApplicationRef{
			Namespace: "shop", Name: "in-" + project, Project: project, Labels: map[string]string{"team": "shop"},
		})
	}
	pattern := rapid.SampledFrom(patterns)
	matcher := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom(keys).Draw(t, "key") + "=" + pattern.Draw(t, "value")
	})
	var matchedOwn bool
	for seed := range 2000 {
		v := viewer(rapid.SliceOfN(rapid.SampledFrom(patterns[1:]), 1, 3).Example(seed)...)
		asked := rapid.SliceOfN(matcher, 1, 3).Example(seed)
		confined, _, err := confine(v, asked)
		if err != nil {
			continue
		}
		s := silence.Silence{Matchers: confined}
		require.True(t, CanEnd(v, s), "%v", confined)
		stored, err := match.Parse(confined)
		require.NoError(t, err)
		original, err := match.Parse(asked)
		require.NoError(t, err)
		for _, app := range shared.Applications {
			covers := func(m config.Match) bool {
				selected, _ := match.Whole(shared).Only([]string{"shop/" + app.GetName()}).Split(m, shared)
				return len(selected) > 0
			}
			if covers(stored) {
				matchedOwn = true
				require.True(t, v.Access.SeesProject(app.GetProject()), "%v covers %s", confined, app.GetProject())
				require.True(t, covers(original), "%v is wider than %v", confined, asked)
			}
		}
		require.False(t, match.Finding(stored, &v1.Finding{Rule: "shop", Affected: shared.Affected}), "%v", confined)
	}
	assert.True(t, matchedOwn)
}

func TestMatchersPastTheLimitsAreRefused(t *testing.T) {
	for _, matchers := range [][]string{
		nil, {"rule"}, {"colour=red"}, {"rule=" + strings.Repeat("x", MaxMatcherLength)},
		slices.Repeat([]string{"rule=x"}, MaxMatchers+1),
	} {
		_, _, err := confine(viewer("shop"), matchers)
		assert.ErrorIs(t, err, ErrInvalid)
	}
}

func TestWhoMayEndASilence(t *testing.T) {
	own := silence.Silence{Matchers: []string{"project=shop"}}
	assert.True(t, CanEnd(viewer("shop"), own))
	assert.False(t, CanEnd(viewer("bank"), own))
	assert.False(t, CanEnd(viewer("shop"), silence.Silence{Matchers: []string{"project=shop", "project=bank"}}))
	assert.False(t, CanEnd(viewer("shop"), silence.Silence{Matchers: []string{"application=cart"}}))
	assert.False(t, CanEnd(auth.Viewer{Access: query.AllProjects()}, own), "there is no name to record")
	insideArgoCD := query.AllProjects().OnlyApplication(query.ApplicationKey{Name: "cart"})
	assert.False(t, CanEnd(auth.Viewer{Name: "alice", Access: insideArgoCD}, own))
}
