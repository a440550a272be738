package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/analyzer/rules"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/cli"
)

func runRules(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Setenv("COLUMNS", "")
	var out, errs strings.Builder
	status = cli.Main(t.Context(), "test", append([]string{"rules"}, args...), nil, &out, &errs)
	return status, out.String(), errs.String()
}

func TestRulesListsEachRuleOnALine(t *testing.T) {
	status, list, _ := runRules(t)
	require.Zero(t, status)
	lines := strings.Split(strings.TrimSpace(list), "\n")
	require.Len(t, lines, len(rules.All()))
	for i, r := range rules.All() {
		assert.Regexp(t, "^"+r.Name+"  +[A-Zs].+[.]$", lines[i])
	}
}

func TestRulesPrintsThePageThatTheDocsHave(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/rules/sync-loop.md")
	require.NoError(t, err)
	_, want, _ := strings.Cut(string(docs), "-->\n\n")
	for _, name := range []string{"sync-loop", "Sync-Loop", "sync-loop/dropped-field", "sync-loop: dropped-field"} {
		_, page, _ := runRules(t, name)
		assert.Equal(t, want, page, name)
	}
}

func TestRulesSuggestsTheNearestName(t *testing.T) {
	status, _, message := runRules(t, "syncloop")
	assert.NotZero(t, status)
	assert.Contains(t, message, `there is no rule "syncloop"; did you mean "sync-loop"?`)
}
