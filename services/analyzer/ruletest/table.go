package ruletest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
)

// Case is a story about a self-healing Application named shop. It is an alias so that tables may leave out the keys.
type Case = struct {
	Name  string
	Story func(s *Story, shop *App)
	// Want is as for Story.Expect.
	Want []string
	// Says is text that the first finding must have.
	Says string
}

// Tell runs each case as a parallel subtest.
func Tell(t *testing.T, rules []rule.Rule, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			s := New(t, rules)
			c.Story(s, s.App("shop", SelfHealing))
			if findings := s.Expect(c.Want...); c.Says != "" {
				assert.Contains(t, Text(findings[0]), c.Says)
			}
		})
	}
}
