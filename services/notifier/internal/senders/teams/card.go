package teams

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	// maxBytes is below the 28 KB that Teams documents, and the 21 KB that it was seen to take.
	maxBytes = 20_000
	// maxText is the number of characters that a card's evidence, fix or list gets, unless that makes it too large.
	maxText = 6400
	// Teams shows six buttons, and hides the others in a menu.
	maxActions = 6
	maxURL     = 1000
)

type message struct {
	Type        string       `json:"type"`
	Attachments []attachment `json:"attachments"`
}

type attachment struct {
	ContentType string `json:"contentType"`
	Content     card   `json:"content"`
}

type card struct {
	Schema  string   `json:"$schema"`
	Type    string   `json:"type"`
	Version string   `json:"version"`
	Body    []block  `json:"body"`
	Actions []action `json:"actions,omitempty"`
	MSTeams struct {
		Width string `json:"width"`
	} `json:"msteams"`
}

// block is a RichTextBlock. A card has no TextBlock, since Teams reads that as Markdown.
type block struct {
	Type    string `json:"type"`
	Spacing string `json:"spacing,omitempty"`
	Inlines []run  `json:"inlines"`
}

type run struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Size     string `json:"size,omitempty"`
	Weight   string `json:"weight,omitempty"`
	FontType string `json:"fontType,omitempty"`
	IsSubtle bool   `json:"isSubtle,omitempty"`
}

type action struct {
	Type  string `json:"type"`
	Title string `json:"title"`
	URL   string `json:"url"`
}

// Even in a TextRun, Teams evaluates date functions and looks for mentions.
var active = regexp.MustCompile(`(?i)\{\{(DATE|TIME)|<at\b`)

func inert(text string) string {
	return active.ReplaceAllStringFunc(text, func(found string) string { return found[:1] + " " + found[1:] })
}

func plain(text string) run { return run{Type: "TextRun", Text: inert(text)} }

func bold(text string) run { return run{Type: "TextRun", Text: inert(text), Weight: "Bolder"} }

func mono(text string) run { return run{Type: "TextRun", Text: inert(text), FontType: "Monospace"} }

func subtle(text string) run {
	return run{Type: "TextRun", Text: inert(text), Size: "Small", IsSubtle: true}
}

// paragraph adds a line with space above it.
func (c *card) paragraph(runs ...run) {
	c.Body = append(c.Body, block{Type: "RichTextBlock", Inlines: runs})
}

// lines adds a paragraph of several lines. A TextRun shows no line break, so each is a block.
func (c *card) lines(text string, style func(string) run) {
	spacing := ""
	for line := range strings.SplitSeq(text, "\n") {
		if line != "" {
			c.Body = append(c.Body, block{Type: "RichTextBlock", Spacing: spacing, Inlines: []run{style(line)}})
			spacing = "None"
		}
	}
}

func (c *card) button(address, title string) {
	if config.IsHTTP(address) && len(address) <= maxURL && len(c.Actions) < maxActions {
		c.Actions = append(c.Actions, action{Type: "Action.OpenUrl", Title: inert(title), URL: address})
	}
}

// encode returns the request for a message. A character takes up to six bytes, so the text is halved until it fits.
func encode(m send.Message) ([]byte, error) {
	for characters := maxText; characters > 0; characters /= 2 {
		c := card{Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.4"}
		c.MSTeams.Width = "Full"
		c.render(m, characters)
		body, err := json.Marshal(message{"message", []attachment{{"application/vnd.microsoft.card.adaptive", c}}})
		if err != nil || len(body) <= maxBytes {
			return body, err
		}
	}
	return nil, errors.New("the card is too large for Teams")
}
