package slack

import (
	"context"
	"encoding/json"
	"net/http"

	slackapi "github.com/slack-go/slack"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/send"
)

// Webhook is a send.Room. An incoming webhook returns nothing to know a message by, so it can neither edit one, nor
// reply to it, nor look for it.
type Webhook struct {
	client  *send.Client
	address config.Address
}

// NewWebhook returns a room, or an error if its URL cannot be read now.
func NewWebhook(client *send.Client, settings config.SlackWebhook) (*Webhook, error) {
	w := &Webhook{client, config.Address{URLFrom: settings.URLFrom}}
	_, err := w.address.Read()
	return w, err
}

// Post does not use slack-go's own call, which discards the body that says why Slack refused.
func (w *Webhook) Post(ctx context.Context, m send.Message) (send.Ref, error) {
	text, blocks := render(m)
	body, err := json.Marshal(slackapi.WebhookMessage{
		Text: text, Blocks: &slackapi.Blocks{BlockSet: blocks}, Parse: "none", UnfurlLinks: new(false), UnfurlMedia: new(false),
	})
	if err != nil {
		return send.Ref{}, send.Refused(err)
	}
	return send.Ref{}, w.client.Call(ctx, send.Request{Address: w.address, Header: http.Header{"Content-Type": {"application/json"}}, Body: body})
}
