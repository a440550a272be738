package slack

import (
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/wording"
)

// Text from a cluster goes into rich text, which Slack takes literally, or into plain text. It never goes into mrkdwn,
// which has no escape for backticks, asterisks or underscores.

const maxURL = 500

type inline = slackapi.RichTextSectionElement

// escaper can make text five times longer. A sentence of wording.MaxSentence characters then still fits the 3,000 of a
// text object.
var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func styled(text string, style *slackapi.RichTextSectionTextStyle) inline {
	if text == "" {
		// Slack refuses the whole message for one empty element.
		text = " "
	}
	return slackapi.NewRichTextSectionTextElement(text, style)
}

func plain(text string) inline { return styled(text, nil) }
func bold(text string) inline  { return styled(text, &slackapi.RichTextSectionTextStyle{Bold: true}) }
func mono(text string) inline  { return styled(text, &slackapi.RichTextSectionTextStyle{Code: true}) }

// localTime shows a time in each reader's own zone.
func localTime(t time.Time, withDate bool) inline {
	format, layout := "{time_secs}", time.TimeOnly
	if withDate {
		format, layout = "{date_short_pretty} {time_secs}", time.DateTime
	}
	return &slackapi.RichTextSectionDateElement{
		Type: slackapi.RTSEDate, Timestamp: slackapi.JSONTime(t.Unix()),
		Format: format, Fallback: new(t.UTC().Format(layout + " MST")),
	}
}

func paragraph(parts ...inline) slackapi.RichTextElement {
	return slackapi.NewRichTextSection(parts...)
}

func quote(parts ...inline) slackapi.RichTextElement {
	return &slackapi.RichTextQuote{Type: slackapi.RTEQuote, Elements: parts}
}

func preformatted(text string) slackapi.RichTextElement {
	return &slackapi.RichTextPreformatted{Type: slackapi.RTEPreformatted, Elements: []inline{plain(text)}}
}

// numbered returns a list whose first number follows the offset, or nothing if there are no items.
func numbered(items []string, offset int) []slackapi.RichTextElement {
	if len(items) == 0 {
		return nil
	}
	list := slackapi.NewRichTextList(slackapi.RTEListOrdered, 0)
	for _, item := range items {
		list.Elements = append(list.Elements, paragraph(plain(item)))
	}
	list.Offset = offset
	return []slackapi.RichTextElement{list}
}

func richText(parts ...slackapi.RichTextElement) slackapi.Block {
	return slackapi.NewRichTextBlock("", parts...)
}

// contextBlock is a line of small grey print.
func contextBlock(parts ...slackapi.MixedElement) slackapi.Block {
	return slackapi.NewContextBlock("", parts...)
}

func contextText(text string) slackapi.MixedElement {
	return &slackapi.TextBlockObject{Type: slackapi.PlainTextType, Text: escaper.Replace(text), Emoji: new(false)}
}

// mrkdwn is only for text that is known to be harmless.
func mrkdwn(text string) slackapi.MixedElement {
	return &slackapi.TextBlockObject{Type: slackapi.MarkdownType, Text: text, Verbatim: true}
}

// isLink reports whether an address is a web address of a sane length.
func isLink(address string) bool { return config.IsHTTP(address) && len(address) <= maxURL }

// link returns nothing for an address that is not fit to be one. Unlike a button, it needs nobody to take the click.
func link(address, label string) []slackapi.MixedElement {
	if !isLink(address) {
		return nil
	}
	return []slackapi.MixedElement{mrkdwn(linkMarkup(address, label))}
}

func linkMarkup(address, label string) string {
	address = strings.NewReplacer("|", "%7C", " ", "%20", "<", "%3C", ">", "%3E", "&", "&amp;").Replace(address)
	label = strings.Map(func(r rune) rune {
		if strings.ContainsRune("<>&|`*_~", r) {
			return -1
		}
		return r
	}, wording.Clip(label, 2*wording.MaxWord))
	return "<" + address + "|" + label + ">"
}
