// Package route decides which destinations hear of a finding.
package route

import (
	"cmp"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// defaultSeverity is the lowest that goes out unless the configuration says otherwise.
const defaultSeverity = config.Severity(v1.Severity_SEVERITY_WARNING)

// Destinations returns the names to which the routes send a finding, each once.
func Destinations(routes []config.Route, f *v1.Finding) []string {
	var names []string
	for _, route := range routes {
		match := route.Match
		if len(match.Severities) == 0 {
			match.MinSeverity = cmp.Or(match.MinSeverity, defaultSeverity)
		}
		if !Matches(match, f) {
			continue
		}
		if names = append(names, route.To...); route.Stop {
			break
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Subscribers returns the Slack channels that asked for a finding by annotation and may have it, and those that asked
// and may not.
func Subscribers(settings config.Subscriptions, f *v1.Finding) (channels, refused []string) {
	if settings.Enabled != nil && !*settings.Enabled || config.Severity(f.GetSeverity()) < cmp.Or(settings.MinSeverity, defaultSeverity) {
		return nil, nil
	}
	for _, subscription := range f.GetSubscriptions() {
		if subscription.GetBorrowed() && !settings.ArgoCDNotifications {
			continue
		}
		switch channel, err := config.Channel(subscription.GetChannel()); {
		case err != nil:
			// Someone may have pasted a webhook's URL, so the text goes no further.
			refused = append(refused, "(not a channel)")
		case !permitted(settings.Channels, channel):
			refused = append(refused, channel)
		case !slices.Contains(channels, channel):
			channels = append(channels, channel)
		}
	}
	return channels, refused
}

func permitted(patterns []string, channel string) bool {
	plain := func(name string) string { return strings.ToLower(strings.TrimPrefix(name, "#")) }
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(p string) bool { return allows([]string{plain(p)}, plain(channel)) })
}
