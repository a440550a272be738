package pages

import (
	"cmp"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

var deliveryViews = []choice{{"", "Waiting or failed"}, {"all", "All deliveries"}}

func (v *view) deliveries() error {
	show, err := v.chosen("show", deliveryViews)
	if err != nil {
		return err
	}
	filter := query.DeliveryFilter{Selection: deliverylog.Selection{Destination: v.param("destination")}}
	if show == "" {
		filter.States = []deliverylog.State{deliverylog.Pending, deliverylog.Parked, deliverylog.Dropped}
	}
	status, err := v.reader.Status(v.ctx)
	if err != nil {
		return err
	}
	list, err := v.reader.Deliveries(v.ctx, filter, v.pageRequest())
	if err != nil {
		return err
	}
	body := v.deliveriesPage(list, v.notifierStopped(status))
	return v.show(page{Title: "Deliveries", Section: consoleurl.Deliveries, Changes: query.DeliveriesChanged, Body: body})
}

func (v *view) resend() error {
	findings := strings.Fields(v.r.PostFormValue("finding"))
	parked, err := v.Actions.Resend(v.ctx, v.viewer, findings, v.r.PostFormValue("destination"))
	if err != nil {
		v.path = consoleurl.Deliveries
		v.refuse(err)
		return v.deliveries()
	}
	if parked == 0 {
		return v.done(v.back(), "not-parked")
	}
	return v.done(v.back(), "resent")
}

// notifierStopped is false for a recording, which needs no notifier.
func (v *view) notifierStopped(s query.Status) bool {
	return v.RecordedUntil.IsZero() && v.now.Sub(s.NotifierLastHeard) > 4*deliverylog.ActiveInterval
}

// deliveryState is the word on a delivery's badge.
func deliveryState(d deliverylog.Entry) string {
	if d.State == deliverylog.Pending && d.Attempts > 0 {
		return "retrying"
	}
	words := map[deliverylog.State]string{deliverylog.Pending: "waiting", deliverylog.Parked: "failed"}
	return cmp.Or(words[d.State], string(d.State))
}

// parkedFindings returns the ids of the listed findings that can be resent.
func parkedFindings(list []query.Delivery) (ids []string) {
	for _, d := range list {
		if d.State == deliverylog.Parked {
			ids = append(ids, d.Finding)
		}
	}
	return ids
}
