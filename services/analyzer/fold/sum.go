package fold

import (
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

// sum makes one claim of several, which are in order. It has the words of the most severe and, among those, the latest.
func sum(claims []*claim) *claim {
	lead := claims[0]
	for _, c := range claims {
		if c.Severity > lead.Severity || c.Severity == lead.Severity && !c.last().Before(lead.last()) {
			lead = c
		}
	}
	total := *lead
	total.Count, total.Since, total.Last = 0, lead.since(), lead.last()
	total.Applications, total.Affected, total.Subscriptions = nil, nil, nil
	for _, c := range claims {
		total.Count += max(c.Count, 1)
		total.Made, total.Last = world.Later(total.Made, c.Made), world.Later(total.Last, c.last())
		if c.since().Before(total.Since) {
			total.Since = c.since()
		}
		total.Applications = merged(total.Applications, c.Applications, applicationKey)
		total.Affected = merged(total.Affected, c.Affected, objectKey)
		total.Subscriptions = merged(total.Subscriptions, c.Subscriptions, subscriptionKey)
	}
	return &total
}

// merged appends the items that a list lacks, until it has maxListed.
func merged[T any, K comparable](list, items []T, key func(T) K) []T {
	for _, item := range items {
		if len(list) >= maxListed {
			break
		}
		if wanted := key(item); !slices.ContainsFunc(list, func(known T) bool { return key(known) == wanted }) {
			list = append(list, item)
		}
	}
	return list
}

func applicationKey(app *v1.ApplicationRef) [3]string {
	return [...]string{app.GetName(), app.GetNamespace(), app.GetCluster()}
}

func objectKey(ref *v1.ObjectRef) [5]string {
	return [...]string{ref.GetName(), ref.GetNamespace(), ref.GetKind(), ref.GetGroup(), ref.GetCluster()}
}

type subscription struct {
	channel  string
	borrowed bool
}

func subscriptionKey(s *v1.Subscription) subscription {
	return subscription{s.GetChannel(), s.GetBorrowed()}
}
