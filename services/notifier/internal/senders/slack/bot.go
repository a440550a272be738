// Package slack shows findings in Slack, as a bot or through an incoming webhook.
package slack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// Bot is an app's account in one workspace.
type Bot struct {
	client *send.Client
	token  config.Secret
	apiURL string
	socket Socket
	// buttons says that messages have buttons.
	buttons  bool
	mentions config.MentionAuthors
	names    channelNames
	members  members
}

// NewBot returns a bot, or an error if its tokens cannot be read now.
func NewBot(client *send.Client, settings config.Slack) (*Bot, error) {
	apiURL := strings.TrimSuffix(cmp.Or(settings.APIURL, slackapi.APIURL), "/") + "/"
	b := &Bot{client: client, token: settings.TokenFrom, apiURL: apiURL, mentions: settings.MentionAuthors}
	_, err := b.api()
	if err == nil && !settings.AppTokenFrom.IsZero() {
		b.socket = Socket{token: settings.AppTokenFrom, apiURL: apiURL}
		_, err = b.socket.api(client)
	}
	return b, err
}

// HasAppToken reports whether the bot can take clicks.
func (b *Bot) HasAppToken() bool { return b.socket != Socket{} }

// Socket returns the way to the bot's clicks. It is zero without an app token.
func (b *Bot) Socket() Socket { return b.socket }

// ShowButtons gives messages buttons, if there is an app token. Call it before the first message, and only if a
// notifier will go on running to take the clicks.
func (b *Bot) ShowButtons() { b.buttons = b.HasAppToken() }

// CheckAppToken tries the app token. It takes no click.
func (b *Bot) CheckAppToken(ctx context.Context) (string, error) {
	return "opens Socket Mode connections, so messages have buttons", b.socket.check(ctx, b.client)
}

// api reads the token anew, so that it can rotate.
func (b *Bot) api() (*slackapi.Client, error) {
	token, err := b.token.Read()
	if err != nil {
		return nil, fmt.Errorf("Slack bot token: %w", err)
	}
	return slackapi.New(token, slackapi.OptionHTTPClient(b.client), slackapi.OptionAPIURL(b.apiURL)), nil
}

// Check tries the token, and returns whose it is. It posts nothing.
func (b *Bot) Check(ctx context.Context) (string, error) {
	api, err := b.api()
	if err != nil {
		return "", err
	}
	account, err := api.AuthTestContext(ctx)
	if err != nil {
		return "", classify(err)
	}
	scopes := strings.ReplaceAll(account.Header.Get("X-OAuth-Scopes"), " ", "")
	needed := []string{"chat:write"}
	if b.mentions.ByEmail {
		needed = append(needed, "users:read.email")
	}
	for _, scope := range needed {
		if scopes != "" && !slices.Contains(strings.Split(scopes, ","), scope) {
			return "", classify(slackapi.SlackErrorResponse{Err: "missing_scope", Needed: scope})
		}
	}
	return fmt.Sprintf("@%s in %s", account.User, account.Team), nil
}
