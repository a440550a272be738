package slack

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	slackapi "github.com/slack-go/slack"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/wording"
)

const (
	// blocksTooLong is Slack's error for blocks that pass a limit which it does not publish.
	blocksTooLong = "msg_blocks_too_long"
	// maxPlainText is the most that chat.update takes.
	maxPlainText = 4000
)

// fallback sends a message as blocks, and as plain text if Slack finds the blocks too long. Its calls must not overlap.
type fallback struct {
	// refusedSize is the size of the smallest blocks that Slack has refused, or zero. Larger ones are not tried, since
	// a refusal may use up the rate limit that the plain text needs.
	refusedSize int
}

func (f *fallback) send(m send.Message, x extras, call func(text string, blocks []slackapi.Block) error) error {
	headline, blocks := render(m, x)
	encoded, err := json.Marshal(blocks)
	if err != nil {
		return send.Refused(err)
	}
	if f.refusedSize == 0 || len(encoded) < f.refusedSize {
		err := call(headline, blocks)
		if err == nil || !strings.Contains(err.Error(), blocksTooLong) {
			return err
		}
		f.refusedSize = len(encoded)
	}
	return call(renderPlain(m), nil)
}

// renderPlain writes a message without blocks. Slack reads such text as mrkdwn, so the body goes in a code block, where
// it stays literal. Escaping makes the body longer, so it is shortened step by step until it fits.
func renderPlain(m send.Message) (text string) {
	const step = 100
	literal := func(text string) string { return escaper.Replace(strings.ReplaceAll(text, "`", "'")) }
	before := literal(wording.Clip(wording.Headline(m), 2*wording.MaxWord)) + "\n```\n"
	after := "\n```\nFor the proof and the fix, run `" + wording.ExplainCommand(m) + "`"
	if isLink(m.PageURL) {
		after += "\n" + linkMarkup(m.PageURL, wording.PageLabel(m))
	}
	for characters := maxPlainText; characters >= 0; characters -= step {
		text = before + literal(wording.Body(m, characters)) + after
		if utf8.RuneCountInString(text) <= maxPlainText {
			break
		}
	}
	return text
}
