package receiver

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/route"
)

// Router says which queues a finding goes to. It cannot send, and so needs no secret.
type Router struct {
	// Notifier is the configuration, with what the environment adds to it.
	config.Notifier
	// OnlyTerminal says that there is no destination, so that findings are printed.
	OnlyTerminal bool
	// queueOf maps the name of a destination to that of its queue.
	queueOf map[string]string
}

// NewRouter returns the router of a configuration in this process's environment.
func NewRouter(settings config.Notifier) (*Router, error) {
	r := &Router{Notifier: settings, queueOf: map[string]string{}}
	if err := r.addEnvironment(); err != nil {
		return nil, err
	}
	for _, d := range r.Destinations {
		r.queueOf[d.Name] = d.Name
		if d.Slack != nil {
			channel, err := config.Channel(d.Slack.Channel)
			if err != nil {
				return nil, fmt.Errorf("destination %s: %w", d.Name, err)
			}
			r.queueOf[d.Name] = channelPrefix + channel
		}
	}
	for _, entry := range r.Routes {
		if err := r.checkDefined("a route", slices.Concat(entry.To, entry.Escalate.To)); err != nil {
			return nil, err
		}
	}
	for _, summary := range r.Summaries {
		if err := r.checkDefined("a summary", summary.To); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Router) checkDefined(sender string, destinations []string) error {
	for _, name := range destinations {
		if r.queueOf[name] == "" {
			return fmt.Errorf("%s sends to %s, which is not defined: set %s or %s, or add it to notifier.destinations",
				sender, name, ChannelVariable, WebhookVariable)
		}
	}
	return nil
}

// Queues returns the names of the queues that a finding is routed to, in order. A Slack channel's name comes before any
// channel's ID.
func (r *Router) Queues(ctx context.Context, f *v1.Finding) []string {
	var names []string
	for name := range route.Destinations(r.Routes, f) {
		names = append(names, r.queueOf[name])
	}
	for _, channel := range r.subscribedChannels(ctx, f) {
		names = append(names, channelPrefix+channel)
	}
	subscribed, refused := route.DestinationSubscribers(r.Notifier, f)
	names = slices.AppendSeq(names, maps.Keys(subscribed))
	if f.GetRevision() == 1 && len(refused) > 0 {
		slog.WarnContext(ctx, "an annotation asks for a destination that is not configured, or that it may not have",
			"finding", f.GetId(), "destinations", refused)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if r.Shadow {
		for i := range names {
			names[i] = shadowPrefix + names[i]
		}
	}
	return names
}

// subscribedChannels returns the channels that annotations ask for and may have. It logs the others once for a finding.
func (r *Router) subscribedChannels(ctx context.Context, f *v1.Finding) []string {
	allowed, refused := route.Subscribers(r.Subscriptions, f)
	channels := slices.Sorted(maps.Keys(allowed))
	isNew := f.GetRevision() == 1
	if isNew && len(refused) > 0 {
		slog.WarnContext(ctx, "an annotation asks for a channel that it may not have",
			"finding", f.GetId(), "channels", refused)
	}
	if !r.Slack.TokenFrom.IsZero() {
		return channels
	}
	if isNew && len(channels) > 0 {
		slog.WarnContext(ctx, "an annotation asks for a Slack channel, which needs a bot token",
			"finding", f.GetId(), "channels", channels)
	}
	return nil
}

// share returns the share of a finding that sends it to a queue, which may be none.
func (r *Router) share(queue string, f *v1.Finding) (scope match.Scope) {
	queue = strings.TrimPrefix(queue, shadowPrefix)
	for name, routed := range route.Destinations(r.Routes, f) {
		if r.queueOf[name] == queue {
			scope = append(scope, routed...)
		}
	}
	var subscribed map[string][]*v1.Subscription
	name, isChannel := strings.CutPrefix(queue, channelPrefix)
	if isChannel {
		subscribed, _ = route.Subscribers(r.Subscriptions, f)
	} else {
		subscribed, _ = route.DestinationSubscribers(r.Notifier, f)
	}
	for _, subscription := range subscribed[name] {
		scope = append(scope, route.ScopeOf(subscription, f)...)
	}
	return scope
}
