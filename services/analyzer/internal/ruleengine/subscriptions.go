package ruleengine

import (
	"slices"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// subscriptions gathers the channels that a report's Applications, objects and namespaces ask for.
func (e *Engine) subscriptions(r rule.Report) []*v1.Subscription {
	all := slices.Clone(r.Subscriptions)
	for _, ref := range r.Applications {
		app := e.state.Applications[state.ApplicationOf(ref)]
		if app == nil {
			continue
		}
		for _, s := range app.Observed.GetObject().GetSubscriptions() {
			s = proto.CloneOf(s)
			s.Applications = []string{wording.AppPath(app)}
			all = append(all, s)
		}
	}
	for _, ref := range r.Affected {
		for _, object := range []*state.Object{e.state.Object(ref), e.state.Object(state.NamespaceOf(ref))} {
			if object != nil {
				all = append(all, object.GetSubscriptions()...)
			}
		}
	}
	return mergeByChannel(all)
}

// mergeByChannel merges the subscriptions to each channel. The result names Applications only if all of them do.
func mergeByChannel(all []*v1.Subscription) []*v1.Subscription {
	type key struct {
		channel, service, recipient string
		borrowed                    bool
	}
	var channels []*v1.Subscription
	index := map[key]*v1.Subscription{}
	for _, s := range all {
		k := key{s.GetChannel(), s.GetService(), s.GetRecipient(), s.GetBorrowed()}
		switch known := index[k]; {
		case known == nil:
			index[k] = proto.CloneOf(s)
			channels = append(channels, index[k])
		case len(known.GetApplications()) == 0 || len(s.GetApplications()) == 0:
			known.Applications = nil
		default:
			known.Applications = append(known.Applications, s.GetApplications()...)
		}
	}
	for _, s := range channels {
		slices.Sort(s.Applications)
		s.Applications = slices.Compact(s.Applications)
	}
	return channels
}
