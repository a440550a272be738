package slack

import (
	"slices"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/click"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/wording"
)

// openAction is the button that opens a page. The browser does that by itself.
const openAction = "open"

// silenceLengths are the choices in the menu. A click for any other length is ignored.
var silenceLengths = []time.Duration{time.Hour, 4 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour}

// buttons returns those of a finding's message or of a digest's page, or nil if nothing there is open.
func buttons(m send.Message) slackapi.Block {
	var elements []slackapi.BlockElement
	if m.Digest != nil {
		elements = digestButtons(m.Digest)
	} else if m.Finding != nil && !send.Resolved(m.Finding) {
		elements = findingButtons(m)
	}
	if len(elements) == 0 {
		return nil
	}
	if isLink(m.PageURL) {
		elements = append(elements, button(openAction, wording.PageLabel(m), "").WithURL(m.PageURL))
	}
	return slackapi.NewActionBlock("", elements...)
}

func findingButtons(m send.Message) []slackapi.BlockElement {
	id := m.Finding.GetId()
	elements := []slackapi.BlockElement{button(click.Acknowledge, "Acknowledge", id).WithStyle(slackapi.StylePrimary)}
	if m.Ack != nil {
		elements[0] = button(click.TakeBack, "Take back", id)
	}
	if m.Silence != nil {
		return elements
	}
	var options []*slackapi.OptionBlockObject
	for _, length := range silenceLengths {
		value := wording.Cut(id, wording.MaxWord) + " " + length.String()
		options = append(options, slackapi.NewOptionBlockObject(value, label("Silence for "+wording.Span(length)), nil))
	}
	menu := slackapi.NewOptionsSelectBlockElement(
		slackapi.OptTypeStatic, label("Silence for…"), string(click.Silence), options...)
	return append(elements, menu)
}

func digestButtons(d *send.Digest) (elements []slackapi.BlockElement) {
	var acknowledged, unacknowledged bool
	for _, f := range d.Entries {
		if !send.Resolved(f) {
			acknowledged = acknowledged || d.Status[f.GetId()].Ack != nil
			unacknowledged = unacknowledged || d.Status[f.GetId()].Ack == nil
		}
	}
	if unacknowledged {
		elements = append(elements, button(click.Acknowledge, "Acknowledge these", d.Entries[len(d.Entries)-1].GetId()))
	}
	if acknowledged {
		elements = append(elements, button(click.TakeBack, "Take back mine", d.Entries[len(d.Entries)-1].GetId()))
	}
	return elements
}

func button(action click.Action, text, finding string) *slackapi.ButtonBlockElement {
	return slackapi.NewButtonBlockElement(string(action), wording.Cut(finding, wording.MaxWord), label(text))
}

func label(text string) *slackapi.TextBlockObject {
	return &slackapi.TextBlockObject{Type: slackapi.PlainTextType, Text: text}
}

// readAction undoes what the functions above put in a button. It reports false for anything that they do not.
func readAction(action *slackapi.BlockAction) (c click.Click, ok bool) {
	c.Action, c.Finding = click.Action(action.ActionID), action.Value
	switch c.Action {
	case click.Acknowledge, click.TakeBack:
		ok = true
	case click.Silence:
		var length string
		c.Finding, length, _ = strings.Cut(action.SelectedOption.Value, " ")
		c.Length, _ = time.ParseDuration(length)
		ok = slices.Contains(silenceLengths, c.Length)
	}
	return c, ok && c.Finding != "" && len(c.Finding) <= wording.MaxWord
}
