package index

import (
	"context"
	"iter"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

func (r reader) Deploys(
	ctx context.Context, filter query.DeployFilter, request query.PageRequest,
) (query.Page[event.Event], error) {
	return read(ctx, r, func(v *view) (query.Page[event.Event], error) { return v.deployPage(filter, request) })
}

func (v *view) deployPage(filter query.DeployFilter, request query.PageRequest) (query.Page[event.Event], error) {
	first, until, lists := v.deployLists(filter)
	return paginate(request, func(from string) iter.Seq2[string, event.Event] {
		return v.events(deployTable, max(first, from), until, lists...)
	}, filter.Matches)
}

// deployLists returns a range of places, and lists whose intersection there holds at least what is seen and matches.
func (v *view) deployLists(filter query.DeployFilter) (from, until string, lists []union) {
	if !filter.Until.IsZero() {
		from = newestFirst(filter.Until)
	}
	if filter.Since.Unix() > 0 {
		until = newestFirst(filter.Since.Add(-time.Nanosecond))
	}
	if filter.Application != "" {
		lists = append(lists, v.named(deployTable, filter.Application))
	} else {
		lists = append(lists, v.ofApplications(deployTable))
	}
	lists = v.narrow(lists, deployTable, projectKind, filter.Project)
	lists = v.narrow(lists, deployTable, partitionKind, filter.Partition)
	return from, until, v.narrow(lists, deployTable, stateKind, filter.Outcome)
}
