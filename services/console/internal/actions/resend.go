package actions

import (
	"context"
	"slices"

	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// Resend asks the notifier to try parked deliveries again, and returns how many those are. Ids of findings, or their
// beginnings, and a destination narrow them. It is ErrNotFound if these match no delivery in any state.
func (a *Actions) Resend(ctx context.Context, v auth.Viewer, findingIDs []string, destination string) (int, error) {
	if err := mayAct(v); err != nil {
		return 0, err
	}
	named := len(findingIDs) > 0 || destination != ""
	filter := query.DeliveryFilter{Selection: deliverylog.Selection{Findings: findingIDs, Destination: destination}}
	if !named {
		filter.States = []deliverylog.State{deliverylog.Parked}
	}
	var matched bool
	var parked []string
	for page := (query.PageRequest{Size: query.MaxPageSize}); ; {
		list, err := a.reader(v.Access).Deliveries(ctx, filter, page)
		if err != nil {
			return 0, classify(err)
		}
		for _, d := range list.Items {
			if matched = true; d.State == deliverylog.Parked {
				parked = append(parked, d.Finding)
			}
		}
		if page.Token = list.Next; page.Token == "" {
			break
		}
	}
	if named && !matched {
		return 0, refuse(ErrNotFound, "no delivery matches")
	}
	// The request names each finding in full, since the notifier knows nothing of the viewer's projects.
	const idsPerRequest = 1000
	for ids := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(parked))), idsPerRequest) {
		selection := deliverylog.Selection{Findings: ids, Destination: destination}
		if err := deliverylog.RequestResend(ctx, a.bus, deliverylog.Resend{Selection: selection, By: v.Name}); err != nil {
			return 0, err
		}
		record(ctx, v, "asked for a resend", "findings", len(ids), "destination", destination)
	}
	return len(parked), nil
}
