package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/click"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/wording"
)

const (
	// storeTimeout leaves time to acknowledge an envelope within Slack's three seconds.
	storeTimeout = 2500 * time.Millisecond
	// These bound the wait after Slack has refused the token. Package socketmode retries every other failure itself.
	firstRefusalPause, maxRefusalPause = time.Second, 5 * time.Minute
)

// StoreFunc stores a click.
type StoreFunc func(context.Context, click.Click) error

// Socket is the way to an app's Socket Mode. Its zero value is none.
type Socket struct {
	token  config.Secret
	apiURL string
}

// api reads the token anew, so that it can rotate.
func (s Socket) api(client *send.Client) (*slackapi.Client, error) {
	token, err := s.token.Read()
	if err != nil {
		return nil, fmt.Errorf("Slack app token: %w", err)
	}
	if !strings.HasPrefix(token, "xapp-") {
		return nil, fmt.Errorf("Slack app token: %s must hold an app-level token, which starts with xapp-", s.token)
	}
	return slackapi.New("", slackapi.OptionAppLevelToken(token),
		slackapi.OptionHTTPClient(client), slackapi.OptionAPIURL(s.apiURL)), nil
}

// check asks for a connection's address, and does not connect, since that would take clicks from the notifier.
func (s Socket) check(ctx context.Context, client *send.Client) error {
	api, err := s.api(client)
	if err != nil {
		return err
	}
	_, _, err = api.StartSocketModeContext(ctx)
	return explainAppToken(err)
}

func explainAppToken(err error) error {
	if errors.As(err, new(slackapi.SlackErrorResponse)) {
		return fmt.Errorf("%w (in the app's settings, turn on Socket Mode, "+
			"and make an app-level token with the scope connections:write)", err)
	}
	return err
}

// Listen passes each click to store until ctx ends. It acknowledges a click only once it is stored, so that Slack
// shows a warning to whoever clicked in vain.
func (s Socket) Listen(ctx context.Context, client *send.Client, store StoreFunc) {
	if s == (Socket{}) {
		return
	}
	for pause := firstRefusalPause; ; pause = min(2*pause, maxRefusalPause) {
		err := s.listen(ctx, client, store)
		if ctx.Err() == nil {
			slog.ErrorContext(ctx, "Slack's buttons do not work", "error", explainAppToken(err))
		}
		if !ctxtime.Sleep(ctx, pause) {
			return
		}
	}
}

func (s Socket) listen(ctx context.Context, client *send.Client, store StoreFunc) error {
	api, err := s.api(client)
	if err != nil {
		return err
	}
	socket, ended := socketmode.New(api), make(chan error, 1)
	go func() { ended <- socket.RunContext(ctx) }()
	for {
		select {
		case err := <-ended:
			return err
		case e := <-socket.Events:
			handle(ctx, socket, e, store)
		}
	}
}

func handle(ctx context.Context, socket *socketmode.Client, e socketmode.Event, store StoreFunc) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	switch data := e.Data.(type) {
	case *socketmode.ConnectedEvent:
		slog.DebugContext(ctx, "listening for clicks on Slack's buttons")
	case *slackapi.ConnectionErrorEvent:
		if !errors.Is(data.ErrorObj, context.Canceled) {
			slog.WarnContext(ctx, "cannot connect to Slack for its buttons, retrying", "error", explainAppToken(data.ErrorObj))
		}
	case *socketmode.ErrorBadMessage:
		slog.WarnContext(ctx, "cannot read a message from Slack", "error", data.Cause)
	case slackapi.InteractionCallback:
		for _, c := range clicksOf(data) {
			if err := store(ctx, c); err != nil {
				slog.ErrorContext(ctx, "cannot store a click, so Slack shows that it failed", "by", c.By, "error", err)
				return
			}
		}
	}
	// A button that only opens a link needs its acknowledgement too.
	if e.Request != nil && e.Request.EnvelopeID != "" {
		if err := socket.AckCtx(ctx, e.Request.EnvelopeID, nil); err != nil {
			slog.WarnContext(ctx, "cannot acknowledge a message from Slack", "error", err)
		}
	}
}

// clicksOf returns the actions that ask for something which a button offers.
func clicksOf(callback slackapi.InteractionCallback) (clicks []click.Click) {
	channel, ts := callback.Container.ChannelID, callback.Container.MessageTs
	if callback.Type != slackapi.InteractionTypeBlockActions || channel == "" || ts == "" {
		return nil
	}
	for _, action := range callback.ActionCallback.BlockActions {
		c, ok := readAction(action)
		if ok {
			// An envelope that is sent again may have a new id, but its action keeps its time.
			c.ID = event.Hash(channel, ts, callback.User.ID, action.ActionID, action.ActionTs)
			c.By = wording.Clip(cmp.Or(callback.User.Name, callback.User.ID), wording.MaxWord)
			c.Message = send.Ref{refChannel: channel, refTS: ts}
			clicks = append(clicks, c)
		}
	}
	return clicks
}
