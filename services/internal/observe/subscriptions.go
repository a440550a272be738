package observe

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

const (
	channelAnnotation = "syncsleuth.io/slack-channel"
	// subscribePrefix is followed by a trigger and a service, or by a service alone.
	subscribePrefix = "notifications.argoproj.io/subscribe."
	maxRecipient    = 80
)

// services maps the services of Argo CD Notifications to Subscription.Service.
var services = map[string]string{
	"slack":           "",
	"teams":           "teams",
	"teams-workflows": "teams",
	"pagerduty":       "pagerduty",
	"pagerdutyv2":     "pagerduty",
}

var (
	recipientName = regexp.MustCompile(`^[\pL\pN_.-]+$`)
	routingKey    = regexp.MustCompile(`^[0-9A-Za-z]{32}$`)
)

func subscribedService(key string) (service string, ok bool) {
	if !strings.HasPrefix(key, subscribePrefix) {
		return "", false
	}
	service, ok = services[key[strings.LastIndex(key, ".")+1:]]
	return service, ok
}

// IsSubscription reports whether an annotation subscribes to Slack, Teams or PagerDuty in Argo CD Notifications.
func IsSubscription(key string) bool {
	_, ok := subscribedService(key)
	return ok
}

// Recipients returns the names in such an annotation. It leaves out a URL or a routing key that stands in place of one.
func Recipients(key, value string) []string {
	service, _ := subscribedService(key)
	return slices.DeleteFunc(names(value, ";"), func(name string) bool {
		return service == "pagerduty" && routingKey.MatchString(name)
	})
}

func names(list, separator string) (valid []string) {
	for _, name := range Split(list, separator) {
		name = strings.TrimPrefix(name, "#")
		if utf8.RuneCountInString(name) <= maxRecipient && recipientName.MatchString(name) {
			valid = append(valid, name)
		}
	}
	return valid
}

// subscriptions returns the channels in our own annotation, followed by the recipients of Argo CD Notifications.
func subscriptions(annotations map[string]string) (all []*v1.Subscription) {
	type recipient struct{ service, name string }
	var own, borrowed []recipient
	for _, name := range names(annotations[channelAnnotation], ",") {
		own = append(own, recipient{name: name})
	}
	for key, value := range annotations {
		if service, ok := subscribedService(key); ok {
			for _, name := range Recipients(key, value) {
				borrowed = append(borrowed, recipient{service, name})
			}
		}
	}
	slices.SortFunc(borrowed, func(a, b recipient) int {
		return cmp.Or(cmp.Compare(a.service, b.service), cmp.Compare(a.name, b.name))
	})
	seen := map[recipient]bool{}
	for i, r := range append(own, borrowed...) {
		switch {
		case seen[r]:
		case r.service == "":
			all = append(all, &v1.Subscription{Channel: r.name, Borrowed: i >= len(own)})
		default:
			all = append(all, &v1.Subscription{Service: r.service, Recipient: r.name, Borrowed: true})
		}
		seen[r] = true
	}
	return all
}
