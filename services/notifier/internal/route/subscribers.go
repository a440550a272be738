package route

import (
	"cmp"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
)

// Subscribers returns the subscriptions of a finding that are allowed, by their Slack channel, and the channels that
// asked and are not.
func Subscribers(settings config.Subscriptions, f *v1.Finding) (map[string][]*v1.Subscription, []string) {
	var refused []string
	allowed := map[string][]*v1.Subscription{}
	for _, subscription := range honoured(settings, f) {
		channel, err := config.Channel(subscription.GetChannel())
		switch {
		case subscription.GetService() != "":
		case err != nil:
			// Someone may have pasted a webhook's URL, so the text goes no further.
			refused = append(refused, "(not a channel)")
		case !permitted(settings.Channels, channel):
			refused = append(refused, channel)
		default:
			allowed[channel] = append(allowed[channel], subscription)
		}
	}
	return allowed, refused
}

// DestinationSubscribers is Subscribers for the other services. Their recipient is the name of a destination of the
// same kind.
func DestinationSubscribers(settings config.Notifier, f *v1.Finding) (map[string][]*v1.Subscription, []string) {
	var refused []string
	allowed := map[string][]*v1.Subscription{}
	for _, subscription := range honoured(settings.Subscriptions, f) {
		service, recipient := subscription.GetService(), subscription.GetRecipient()
		i := slices.IndexFunc(settings.Destinations, func(d config.Destination) bool {
			return strings.EqualFold(d.Name, recipient) && strings.EqualFold(d.Key(), service)
		})
		switch {
		case service == "":
		case i < 0 || !permitted(settings.Subscriptions.Channels, recipient):
			refused = append(refused, service+":"+recipient)
		default:
			name := settings.Destinations[i].Name
			allowed[name] = append(allowed[name], subscription)
		}
	}
	return allowed, refused
}

// honoured returns the subscriptions of a finding that the settings heed.
func honoured(settings config.Subscriptions, f *v1.Finding) []*v1.Subscription {
	disabled := settings.Enabled != nil && !*settings.Enabled
	if disabled || config.Severity(f.GetSeverity()) < cmp.Or(settings.MinSeverity, defaultSeverity) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.GetSubscriptions()), func(s *v1.Subscription) bool {
		return s.GetBorrowed() && !settings.ArgoCDNotifications
	})
}

// ScopeOf returns the share of a finding that asked for a subscription: some Applications, or else all of it.
func ScopeOf(subscription *v1.Subscription, f *v1.Finding) match.Scope {
	whole := match.Whole(f)
	if scope := whole.Only(subscription.GetApplications()); len(scope) > 0 {
		return scope
	}
	return whole
}

func permitted(patterns []string, channel string) bool {
	plain := func(name string) string { return strings.ToLower(strings.TrimPrefix(name, "#")) }
	return patterns == nil || slices.ContainsFunc(patterns, func(pattern string) bool {
		return match.Value([]string{plain(pattern)}, plain(channel))
	})
}
