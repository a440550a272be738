package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASummaryIsDueByTheClocksOfItsZone(t *testing.T) {
	berlin := Summary{Day: "Sunday", Time: "9:30", TimeZone: "Europe/Berlin"}
	for _, c := range []struct {
		summary   Summary
		now, want string
	}{
		{Summary{}, "2026-01-05T09:00:00Z", "2026-01-05T09:00:00Z"},
		{Summary{}, "2026-01-05T08:59:59Z", "2025-12-29T09:00:00Z"},
		{Summary{Day: "sat"}, "2026-03-01T00:00:00Z", "2026-02-28T09:00:00Z"},
		// The clocks go forward on 29 March.
		{berlin, "2026-03-29T07:29:00Z", "2026-03-22T09:30:00+01:00"},
		{berlin, "2026-03-29T07:30:00Z", "2026-03-29T09:30:00+02:00"},
		{Summary{TimeZone: "Pacific/Auckland"}, "2026-01-04T21:00:00Z", "2026-01-05T09:00:00+13:00"},
	} {
		now, err := time.Parse(time.RFC3339, c.now)
		require.NoError(t, err)
		due, err := c.summary.Last(now)
		require.NoError(t, err)
		assert.Equal(t, c.want, due.Format(time.RFC3339))
	}
}

func TestMistakesInFollowUpsAreNamed(t *testing.T) {
	const destinations = "destinations: [{name: a, slack: {channel: x}}, {name: b, terminal: {}}, " +
		"{name: p, pagerDuty: {routingKeyFrom: {env: KEY}}}], "
	for text, want := range map[string]string{
		"summaries: [{name: s, to: [a], day: someday}]":         `summaries[0].day: "someday" is not a day`,
		"summaries: [{name: s, to: [a], time: 9am}]":            `summaries[0].time: "9am" is not a time`,
		"summaries: [{name: s, to: [a], timeZone: Berlin}]":     `"Berlin" is not a time zone`,
		"summaries: [{name: s, to: [a], timeZone: Local}]":      `"Local" is not a time zone`,
		"summaries: [{name: s, to: [b]}]":                       `only to Slack or Teams`,
		"summaries: [{name: s, to: [a, p]}]":                    `to[1]: a summary goes only to Slack or Teams`,
		"summaries: [{name: s, to: [c]}]":                       `no destination is named "c"`,
		"summaries: [{name: s, to: [a]}, {name: s, to: [a]}]":   `another summary is named "s"`,
		"routes: [{to: [a], remindAfter: 5s}]":                  `remindAfter: must be at least 1m`,
		"routes: [{stop: true, remindAfter: 5m}]":               `list destinations under to`,
		"routes: [{to: [a], escalate: {to: [b]}}]":              `set after to at least 1m`,
		"routes: [{to: [a], escalate: {after: 5m}}]":            `escalate: list destinations`,
		"routes: [{to: [a], escalate: {after: 5m, to: [a]}}]":   `set remindAfter`,
		"routes: [{to: [a], escalate: {after: 5m, to: [c]}}]":   `escalate.to[0]: no destination is named "c"`,
		"slack: {mentionAuthors: {users: {ada: '<!channel>'}}}": `expected a member ID`,
	} {
		_, err := Parse("f", []byte("notifier: {"+destinations+text+"}"))
		assert.ErrorContains(t, err, want)
	}
}
