package slack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"
)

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
	if scopes := strings.Split(strings.ReplaceAll(account.Header.Get("X-OAuth-Scopes"), " ", ""), ","); scopes[0] != "" && !slices.Contains(scopes, "chat:write") {
		return "", classify(slackapi.SlackErrorResponse{Err: "missing_scope", Needed: "chat:write"})
	}
	return fmt.Sprintf("@%s in %s", account.User, account.Team), nil
}

// Check makes sure that the bot is in the channel, and can read it to find a message after a crash. It posts nothing,
// and returns the channel's ID.
func (c *Channel) Check(ctx context.Context) (string, error) {
	api, err := c.bot.api()
	if err != nil {
		return "", err
	}
	joined, err := findJoined(ctx, api, c.name)
	if err == nil && joined.IsArchived {
		err = slackapi.SlackErrorResponse{Err: "is_archived"}
	}
	if err == nil {
		_, err = api.GetConversationHistoryContext(ctx, &slackapi.GetConversationHistoryParameters{ChannelID: joined.ID, Limit: 1})
	}
	return joined.ID, classify(err)
}
