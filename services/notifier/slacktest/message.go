package slacktest

import (
	"encoding/json"
	"html"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Slack's limits, in characters.
const (
	maxText       = 40_000
	maxUpdateText = 4_000
	maxBlocks     = 50
	// Slack has errors for these two, and publishes no figure for either. It is reported to refuse blocks with 11,341
	// characters of text. Both are set low, to be safe.
	maxBlocksText = 11_000
	maxMetadata   = 2_000
)

var (
	mention     = regexp.MustCompile(`<[!@#][^>]*>`)
	link        = regexp.MustCompile(`<([a-z]+:[^|>]+)(?:\|[^>]*)?>`)
	bareMention = regexp.MustCompile(`\B@\w+`)
)

// Message is a message as it now stands.
type Message struct {
	TS       string
	ThreadTS string
	// Text is the fallback, which notifications show, as it was sent.
	Text   string
	Blocks json.RawMessage
	// Visible is what a reader sees: the text of the blocks, a line for each.
	Visible string
	// Mentions and Links list what Slack would make live.
	Mentions []string
	Links    []string
	Buttons  []Button
	// Unfurls says that Slack would add previews of the links.
	Unfurls   bool
	Metadata  Metadata
	Edits     int
	Broadcast bool
	Replies   []Message

	viaWebhook bool
}

// Metadata is what an app attaches to a message for its own use.
type Metadata struct {
	EventType    string         `json:"event_type"`
	EventPayload map[string]any `json:"event_payload"`
}

// element is any block, or anything inside one.
type element struct {
	Type        string    `json:"type"`
	BlockID     string    `json:"block_id"`
	ActionID    string    `json:"action_id"`
	Value       string    `json:"value"`
	URL         string    `json:"url"`
	Verbatim    bool      `json:"verbatim"`
	Fallback    string    `json:"fallback"`
	Fields      []element `json:"fields"`
	Elements    []element `json:"elements"`
	Options     []element `json:"options"`
	Placeholder *element  `json:"placeholder"`
	UserID      string    `json:"user_id"`
	// Text is a string in a text object or in rich text, and a text object elsewhere.
	Text json.RawMessage `json:"text"`
}

func (m *Message) setContent(text string, blocks json.RawMessage, blocksLimit int) string {
	var list []element
	if len(blocks) == 0 {
		blocks = nil
	} else if json.Unmarshal(blocks, &list) != nil {
		return "invalid_blocks_format"
	}
	if text == "" && len(list) == 0 {
		return "no_text"
	}
	if runes := []rune(text); len(runes) > maxText {
		text = string(runes[:maxText])
	}
	var r renderer
	r.require(len(list) <= maxBlocks)
	for _, block := range list {
		r.block(block)
	}
	fallback := r.markup(text, true)
	visible := strings.TrimSpace(r.out.String())
	switch {
	case r.invalid:
		return "invalid_blocks"
	case length(visible) > blocksLimit:
		return "msg_blocks_too_long"
	case len(list) == 0:
		visible = fallback
	}
	m.Text, m.Blocks, m.Visible, m.Mentions, m.Links = text, blocks, visible, r.mentions, r.links
	m.Buttons = r.buttons
	return ""
}

// renderer checks blocks against Slack's limits while it turns them into text.
type renderer struct {
	out             strings.Builder
	mentions, links []string
	buttons         []Button
	invalid         bool
}

func (r *renderer) require(ok bool) { r.invalid = r.invalid || !ok }

func (r *renderer) block(b element) {
	r.require(length(b.BlockID) <= 255)
	switch b.Type {
	case "divider":
	case "header":
		r.textObject(b.child(), 150, false)
	case "section":
		r.require(len(b.Fields) <= 10 && (b.Text != nil || len(b.Fields) > 0))
		if b.Text != nil {
			r.textObject(b.child(), 3000, true)
		}
		for _, field := range b.Fields {
			r.textObject(field, 2000, true)
		}
	case "context":
		r.require(len(b.Elements) >= 1 && len(b.Elements) <= 10)
		for _, e := range b.Elements {
			r.textObject(e, 3000, true)
		}
	case "actions":
		r.actions(b.Elements)
	case "rich_text":
		r.richText(b.Elements)
	default:
		r.invalid = true
	}
}

func (r *renderer) actions(elements []element) {
	r.require(len(elements) >= 1 && len(elements) <= 25)
	seen := map[string]bool{}
	for _, e := range elements {
		r.require(length(e.ActionID) <= 255 && (e.ActionID == "" || !seen[e.ActionID]))
		seen[e.ActionID] = true
		switch {
		case e.Type == "button":
			r.require(length(e.Value) <= 2000 && length(e.URL) <= 3000)
			r.textObject(e.child(), 75, false)
			r.buttons = append(r.buttons, Button{Label: e.child().text(), ActionID: e.ActionID, Value: e.Value, URL: e.URL})
			if e.URL != "" {
				r.links = append(r.links, e.URL)
			}
		case e.Type == "static_select" && e.Placeholder != nil:
			r.require(len(e.Options) >= 1 && len(e.Options) <= 100)
			r.textObject(*e.Placeholder, 150, false)
			for _, option := range e.Options {
				label := option.child().text()
				r.require(label != "" && length(label) <= 75 && option.Value != "" && length(option.Value) <= 150)
				r.buttons = append(r.buttons, Button{Label: label, ActionID: e.ActionID, Value: option.Value, InMenu: true})
			}
		default:
			r.invalid = true
		}
	}
}

func (r *renderer) textObject(e element, limit int, markupAllowed bool) {
	text := e.text()
	typeAllowed := e.Type == "plain_text" && !e.Verbatim || e.Type == "mrkdwn" && markupAllowed
	r.require(text != "" && length(text) <= limit && typeAllowed)
	if e.Type == "mrkdwn" {
		text = r.markup(text, e.Verbatim)
	} else {
		text = html.UnescapeString(text)
	}
	r.out.WriteString(text + "\n")
}

func (r *renderer) markup(text string, verbatim bool) string {
	r.mentions = append(r.mentions, mention.FindAllString(text, -1)...)
	if !verbatim {
		r.mentions = append(r.mentions, bareMention.FindAllString(text, -1)...)
	}
	for _, match := range link.FindAllStringSubmatch(text, -1) {
		r.links = append(r.links, html.UnescapeString(match[1]))
	}
	return html.UnescapeString(text)
}

func (r *renderer) richText(parts []element) {
	r.require(len(parts) > 0)
	for _, part := range parts {
		switch part.Type {
		case "rich_text_list":
			r.richText(part.Elements)
		case "rich_text_section", "rich_text_quote", "rich_text_preformatted":
			r.require(len(part.Elements) > 0)
			for _, e := range part.Elements {
				r.inline(e)
			}
			r.out.WriteString("\n")
		default:
			r.invalid = true
		}
	}
}

// inline renders a piece of rich text, in which text is literal.
func (r *renderer) inline(e element) {
	switch e.Type {
	case "text":
		r.require(e.text() != "")
	case "link":
		r.require(e.URL != "")
		r.links = append(r.links, e.URL)
	case "user":
		r.require(e.UserID != "")
		r.mentions = append(r.mentions, "<@"+e.UserID+">")
	case "broadcast", "usergroup", "channel":
		r.mentions = append(r.mentions, e.Type)
	case "date", "emoji":
	default:
		r.invalid = true
	}
	r.out.WriteString(e.text() + e.Fallback)
}

// child and text return the zero value for the wrong shape, which then fails the checks.
func (e element) child() (child element) {
	_ = json.Unmarshal(e.Text, &child)
	return child
}

func (e element) text() (text string) {
	_ = json.Unmarshal(e.Text, &text)
	return text
}

func length(text string) int { return utf8.RuneCountInString(text) }
