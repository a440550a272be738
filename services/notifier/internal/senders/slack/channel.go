package slack

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/wording"
)

const (
	// eventType marks our metadata. Slack silently drops metadata whose type has a dot.
	eventType = "syncsleuth_message"
	// clockSkew widens a search, since its start is by our clock and the messages' times are by Slack's.
	clockSkew = 5 * time.Minute
	pageLimit = 200

	// These are the keys of a send.Ref: the channel's ID, and the message's timestamp.
	refChannel = "channel"
	refTS      = "ts"
)

// limits follows Slack's documentation. It allows one post a second in a channel, and 50 edits a minute in a workspace.
// The burst of edits and a minute's worth add up to less than that.
var limits = send.Limits{
	PostInterval: time.Second,
	PageSize:     pageSize,
	Edits:        send.Rate{Account: "slack", Interval: 1500 * time.Millisecond, Burst: 8},
}

// Channel is a send.Editor, a send.Mentioner and a send.Checker.
type Channel struct {
	bot  *Bot
	name string
	// id is what every method but chat.postMessage needs. It is learned from a reply, or looked up.
	id       string
	fallback fallback
}

// Channel takes a name or an ID as config.Channel spells them.
func (b *Bot) Channel(name string) *Channel {
	c := &Channel{bot: b, name: name}
	if IsID(name) {
		c.id = name
	}
	return c
}

// IsID reports whether a channel, as config.Channel spells it, is given by its ID.
func IsID(channel string) bool { return !strings.HasPrefix(channel, "#") }

// Limits returns Slack's limits.
func (*Channel) Limits() send.Limits { return limits }

// Post posts a message, with metadata by which Find knows it.
func (c *Channel) Post(ctx context.Context, m send.Message) (send.Ref, error) {
	api, err := c.bot.api()
	if err != nil {
		return nil, err
	}
	options := []slackapi.MsgOption{slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl()}
	if m.Thread != nil {
		options = append(options, slackapi.MsgOptionTS(m.Thread[refTS]))
	}
	if m.Thread != nil && len(m.Changes) > 0 && m.Changes[0].Unacknowledged > 0 {
		// Nobody follows the thread of a finding that nobody is on, so a reminder shows in the channel too.
		options = append(options, slackapi.MsgOptionBroadcast())
	}
	channel := cmp.Or(m.Thread[refChannel], c.name)
	var id, ts string
	err = c.fallback.send(m, c.extras(ctx, m), func(text string, blocks []slackapi.Block) (err error) {
		id, ts, err = api.PostMessageContext(ctx, channel, append(content(m, text, blocks), options...)...)
		return err
	})
	if err != nil {
		return nil, classify(err)
	}
	if id == "" || ts == "" {
		return nil, errors.New("the reply names no message: is the API URL Slack's?")
	}
	c.id = id
	return send.Ref{refChannel: id, refTS: ts}, nil
}

// Edit replaces a message.
func (c *Channel) Edit(ctx context.Context, m send.Message) error {
	api, err := c.bot.api()
	if err != nil {
		return err
	}
	return classify(c.fallback.send(m, c.extras(ctx, m), func(text string, blocks []slackapi.Block) error {
		_, _, _, err := api.UpdateMessageContext(ctx, m.Ref[refChannel], m.Ref[refTS], content(m, text, blocks)...)
		return err
	}))
}

func (c *Channel) extras(ctx context.Context, m send.Message) extras {
	commit := m.Commit
	if len(m.Changes) == 1 {
		commit = m.Changes[0].Commit
	}
	return extras{buttons: c.bot.buttons, author: c.bot.author(ctx, commit)}
}

// Mentions reports whether the commit's author is to be mentioned, and is known in Slack.
func (c *Channel) Mentions(ctx context.Context, commit *commits.Commit) bool {
	return c.bot.author(ctx, commit) != ""
}

func content(m send.Message, text string, blocks []slackapi.Block) []slackapi.MsgOption {
	// The whole workspace can read metadata, so it holds only hashes.
	payload := map[string]any{"id": m.ID}
	if m.Finding != nil {
		payload["finding"] = wording.Clip(m.Finding.GetId(), wording.MaxWord)
	}
	if len(m.Earlier) > 0 {
		payload["earlier"] = m.Earlier
	}
	return []slackapi.MsgOption{
		slackapi.MsgOptionText(text, false), slackapi.MsgOptionBlocks(blocks...), slackapi.MsgOptionParse(false),
		slackapi.MsgOptionMetadata(slackapi.SlackMetadata{EventType: eventType, EventPayload: payload}),
	}
}

// Find looks for a message in the channel's history or in its thread. If the bot may not look, it reports none, since a
// second message is better than none.
func (c *Channel) Find(ctx context.Context, m send.Message, since time.Time) (send.Ref, error) {
	ref, err := c.search(ctx, m, strconv.FormatInt(since.Add(-clockSkew).Unix(), 10))
	switch code(err) {
	case "missing_scope", "not_in_channel", "channel_not_found", "thread_not_found":
		slog.WarnContext(ctx, "cannot look for a message that may have been posted, so it may appear twice",
			"channel", c.name, "error", classify(err))
		return nil, nil
	}
	return ref, classify(err)
}

func (c *Channel) search(ctx context.Context, m send.Message, oldest string) (send.Ref, error) {
	api, err := c.bot.api()
	if err != nil {
		return nil, err
	}
	c.id = cmp.Or(m.Thread[refChannel], c.id)
	if c.id == "" {
		joined, err := findJoined(ctx, api, c.name)
		if err != nil {
			return nil, err
		}
		c.id = joined.ID
	}
	for cursor := ""; ; {
		page, err := c.readPage(ctx, api, m.Thread[refTS], oldest, cursor)
		if err != nil {
			return nil, err
		}
		for _, found := range page.messages {
			if found.Metadata.EventType == eventType && found.Metadata.EventPayload["id"] == m.ID {
				return send.Ref{refChannel: c.id, refTS: found.Timestamp}, nil
			}
		}
		if page.next == "" {
			return nil, nil
		}
		cursor = page.next
	}
}

// page is a part of a channel's history or of a thread, with the cursor of the next part.
type page struct {
	messages []slackapi.Message
	next     string
}

func (c *Channel) readPage(ctx context.Context, api *slackapi.Client, thread, oldest, cursor string) (page, error) {
	if thread != "" {
		messages, _, next, err := api.GetConversationRepliesContext(ctx, &slackapi.GetConversationRepliesParameters{
			ChannelID: c.id, Timestamp: thread, Oldest: oldest, Cursor: cursor, Limit: pageLimit, IncludeAllMetadata: true,
		})
		return page{messages, next}, err
	}
	history, err := api.GetConversationHistoryContext(ctx, &slackapi.GetConversationHistoryParameters{
		ChannelID: c.id, Oldest: oldest, Cursor: cursor, Limit: pageLimit, IncludeAllMetadata: true,
	})
	if err != nil {
		return page{}, err
	}
	return page{history.Messages, history.ResponseMetaData.NextCursor}, nil
}

// Check makes sure that the bot is in the channel, and can read it to find a message after a crash. It posts nothing.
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
		query := &slackapi.GetConversationHistoryParameters{ChannelID: joined.ID, Limit: 1}
		_, err = api.GetConversationHistoryContext(ctx, query)
	}
	return "the bot is a member, and can read its own messages", classify(err)
}
