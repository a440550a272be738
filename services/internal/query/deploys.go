package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// storedSkew allows for a watcher's clock being ahead of NATS's, so that a deploy seems to start after it was stored.
const storedSkew = 5 * time.Minute

// DeployFilter selects deploys. A field left empty selects all.
type DeployFilter struct {
	Partition string
	Project   string
	// Application is [NAMESPACE/]NAME.
	Application string
	// Outcome is as event.OutcomeName gives it.
	Outcome string
	// Since and Until bound when a deploy started. Until is exclusive.
	Since, Until time.Time
}

// ParseApplication reads [NAMESPACE/]NAME.
func ParseApplication(text string) ApplicationKey {
	if namespace, name, found := strings.Cut(text, "/"); found {
		return ApplicationKey{Namespace: namespace, Name: name}
	}
	return ApplicationKey{Name: text}
}

// Matches reports whether the filter selects the event of a deploy.
func (f DeployFilter) Matches(e event.Event) bool { return f.Selects(new(SummarizeDeploy(e))) }

// Selects is Matches for a summary.
func (f DeployFilter) Selects(d *DeploySummary) bool {
	return !d.Started.Before(f.Since) && (f.Until.IsZero() || d.Started.Before(f.Until)) &&
		allows(f.Partition, d.Partition) && allows(f.Project, d.Project) &&
		(f.Application == "" || ParseApplication(f.Application).Selects(d.Application)) &&
		(f.Outcome == "" || f.Outcome == event.OutcomeName(d.Outcome))
}

// allows reports whether a field of a filter is empty, or has the value.
func allows(field, value string) bool { return field == "" || field == value }

// Deploys returns the last event of each deploy that the filter selects, the most recently started first.
func Deploys(ctx context.Context, b *bus.Bus, filter DeployFilter) ([]event.Event, error) {
	if _, err := deploysStream(ctx, b); err != nil {
		return nil, err
	}
	var storedSince time.Time
	if !filter.Since.IsZero() {
		storedSince = filter.Since.Add(-storedSkew)
	}
	type key struct{ partition, cluster, id string }
	last := map[key]event.Event{}
	name := ParseApplication(filter.Application).Name
	subjects := event.Filter(event.DeploysStream, filter.Partition, filter.Project, name)
	err := b.Read(ctx, event.DeploysStream, subjects, storedSince, func(e event.Event) error {
		k := key{e.Partition, e.Cluster, e.Deploy().GetId()}
		if e.Deploy().GetSequence() >= last[k].Deploy().GetSequence() {
			last[k] = e
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(last, func(_ key, e event.Event) bool { return !filter.Matches(e) })
	return slices.SortedFunc(maps.Values(last), func(a, b event.Event) int {
		return cmp.Or(
			b.Deploy().GetStartedAt().AsTime().Compare(a.Deploy().GetStartedAt().AsTime()),
			cmp.Compare(a.Deploy().GetId(), b.Deploy().GetId()),
			cmp.Compare(a.Partition, b.Partition),
			cmp.Compare(a.Cluster, b.Cluster),
		)
	}), nil
}

// ErrNoDeploysStream means that the analyzers on this NATS, if there are any, do not publish deploys.
var ErrNoDeploysStream = errors.New("no analyzer that records deploys has run on this NATS")

func deploysStream(ctx context.Context, b *bus.Bus) (*jetstream.StreamInfo, error) {
	stream, err := b.JS.Stream(ctx, event.DeploysStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrNoDeploysStream
	} else if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}
