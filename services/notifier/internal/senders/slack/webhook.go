package slack

import (
	"context"
	"encoding/json"
	"net/http"

	slackapi "github.com/slack-go/slack"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// webhook is a send.Channel. An incoming webhook returns nothing to know a message by, so it can neither edit one, nor
// reply to it, nor look for it.
type webhook struct {
	client   *send.Client
	address  config.Address
	fallback fallback
}

// NewWebhook is the send.Constructor of an incoming webhook.
func NewWebhook(env send.Env, d config.Destination) (send.Destination, error) {
	w := &webhook{client: env.Client, address: config.Address{URLFrom: d.SlackWebhook.URLFrom}}
	_, err := w.address.Read()
	return send.Destination{Kind: "slack-webhook", Channel: w}, err
}

func (*webhook) Limits() send.Limits { return limits }

// Post does not use slack-go's own call, which discards the body that says why Slack refused.
func (w *webhook) Post(ctx context.Context, m send.Message) (send.Ref, error) {
	return nil, w.fallback.send(m, extras{}, func(text string, blocks []slackapi.Block) error {
		message := slackapi.WebhookMessage{Text: text, Parse: "none", UnfurlLinks: new(false), UnfurlMedia: new(false)}
		if blocks != nil {
			message.Blocks = &slackapi.Blocks{BlockSet: blocks}
		}
		body, err := json.Marshal(message)
		if err != nil {
			return send.Refused(err)
		}
		header := http.Header{"Content-Type": {"application/json"}}
		return w.client.Call(ctx, send.Request{Address: w.address, Header: header, Body: body})
	})
}
