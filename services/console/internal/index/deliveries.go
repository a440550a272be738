package index

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

func (r reader) Deliveries(
	ctx context.Context, filter query.DeliveryFilter, request query.PageRequest,
) (query.Page[query.Delivery], error) {
	r.x.refresh(ctx, r.x.deliveries)
	return read(ctx, r, func(v *view) (query.Page[query.Delivery], error) {
		return paginate(request,
			func(from string) iter.Seq2[string, query.Delivery] { return v.deliveries(filter, from) },
			func(d query.Delivery) bool { return filter.Picks(d.Finding, d.Destination) })
	})
}

// deliveries yields those of the filter's states and findings that are seen, from a key on.
func (v *view) deliveries(filter query.DeliveryFilter, from string) iter.Seq2[string, query.Delivery] {
	keys := v.postings(deliveryTable, everything)
	if len(filter.States) > 0 {
		keys = nil
		for _, state := range filter.States {
			keys = append(keys, v.postings(deliveryTable, term(stateKind, string(state)))...)
		}
	}
	nextID := v.findingIDs(filter.Findings)
	return func(yield func(string, query.Delivery) bool) {
		for at := keys.seek([]byte(from)); at != nil && v.ctx.Err() == nil; at = keys.seek([]byte(from)) {
			key, id := string(at), deliverylog.FindingOf(string(at))
			if next, found := nextID(id); !found {
				return
			} else if next != id {
				from = max(next, after(key))
				continue
			}
			from = after(key)
			e, seen := v.scope(findingTable.last(v.transaction, id))
			if seen != whole && !v.access.All() {
				continue
			}
			if entry := v.delivery(key, e); entry != nil && !yield(key, query.Delivery{Entry: *entry, Event: e}) {
				return
			}
		}
	}
}

// findingIDs returns a function that skips from an id to the first that may be seen and may have one of the prefixes.
// Its arguments must not decrease.
func (v *view) findingIDs(prefixes []string) func(id string) (next string, found bool) {
	prefixes = slices.Sorted(slices.Values(prefixes))
	var seen union
	if !v.access.All() {
		seen = v.inProjects(findingTable, projectByIDKind)
		seen = append(seen, v.inNamespaces(findingTable, ofRunsByID, namespaceByIDKind))
	}
	return func(id string) (string, bool) {
		if len(prefixes) > 0 {
			i := slices.IndexFunc(prefixes, func(prefix string) bool { return prefix > id || strings.HasPrefix(id, prefix) })
			if i < 0 {
				return "", false
			}
			id = max(id, prefixes[i])
		}
		if v.access.All() {
			return id, true
		}
		next := seen.seek([]byte(id))
		return string(next), next != nil
	}
}

// delivery returns the entry under a key, or nil. Its finding must be seen whole.
func (v *view) delivery(key string, finding event.Event) *deliverylog.Entry {
	entry := valueOf[deliverylog.Entry](v.keyed(v.x.deliveries, key))
	if entry != nil && entry.Summary != "" && !v.access.All() {
		// It may be of a time when the finding concerned other projects too.
		entry.Summary = finding.Finding().GetSummary()
	}
	return entry
}
