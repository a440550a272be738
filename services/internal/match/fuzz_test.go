package match_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/match"
)

// A matcher that was accepted and then dropped would widen a silence.
func FuzzParse(f *testing.F) {
	f.Add("rule=sync-loop", "label.team=payments")
	f.Add("Severity=critical", "application=argocd/shop-*")
	f.Add("label.=a", "projet=")
	f.Fuzz(func(t *testing.T, first, second string) {
		m, err := match.Parse([]string{first, second})
		if err != nil {
			require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), "%q reaches a terminal", err)
			return
		}
		count := len(m.Labels) + len(m.Severities)
		for _, values := range [][]string{
			m.Clusters, m.Namespaces, m.Projects, m.Applications, m.Rules, m.Causes, m.Fingerprints,
		} {
			require.NotContains(t, values, "")
			count += len(values)
		}
		require.Equal(t, 2, count)
	})
}
