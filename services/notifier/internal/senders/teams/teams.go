// Package teams posts Adaptive Cards to a Microsoft Teams workflow.
package teams

import (
	"context"
	"net/http"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// The flow bot may post 25 times in five minutes. The workflow answers before it posts, so nothing tells of a card that
// went over.
var limits = send.Limits{PostInterval: 13 * time.Second, PageSize: 50}

// workflow is a send.Channel. It returns nothing to know a card by, so it can neither edit one nor look for it.
type workflow struct {
	client  *send.Client
	address config.Address
}

// New is the send.Constructor of a workflow.
func New(env send.Env, d config.Destination) (send.Destination, error) {
	w := &workflow{env.Client, config.Address{URLFrom: d.Teams.URLFrom}}
	_, err := w.address.Read()
	return send.Destination{Kind: "teams", Channel: w}, err
}

func (*workflow) Limits() send.Limits { return limits }

func (w *workflow) Post(ctx context.Context, m send.Message) (send.Ref, error) {
	body, err := encode(m)
	if err != nil {
		return nil, send.Refused(err)
	}
	header := http.Header{"Content-Type": {"application/json"}}
	return nil, w.client.Call(ctx, send.Request{Address: w.address, Header: header, Body: body})
}
