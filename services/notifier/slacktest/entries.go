package slacktest

import (
	"regexp"
	"strings"
)

var digestLine = regexp.MustCompile(`(?m)^(?:✅|🔴|🟠|🔵) .*? · (\S+)(?: · 👀 .{1,24}?)?(?: · 🔕)?$`)

// Entry is one place where a channel shows a finding.
type Entry struct {
	// Text is the whole message, or the finding's line in a digest.
	Text string
	// TS is the timestamp of the message, for Click.
	TS       string
	Resolved bool
	InDigest bool
	// Replaced says that a later finding has taken over the message. Text and Resolved are then that finding's.
	Replaced bool
}

// Entries reads a channel as syncsleuth's bot writes it, and returns the places where each finding shows, by its id.
// Replies that only tell of a change are not places.
func (s *Server) Entries(channelName string) map[string][]Entry {
	entries := map[string][]Entry{}
	for _, top := range s.Messages(channelName) {
		for _, m := range append(top.Replies, top) {
			if id, ok := m.Metadata.EventPayload["finding"].(string); ok {
				entry := Entry{Text: m.Visible, TS: m.TS, Resolved: strings.HasPrefix(m.Visible, "✅")}
				entries[id] = append(entries[id], entry)
				entry.Replaced = true
				earlier, _ := m.Metadata.EventPayload["earlier"].([]any)
				for _, id := range earlier {
					if id, ok := id.(string); ok {
						entries[id] = append(entries[id], entry)
					}
				}
			} else if strings.Contains(m.Visible, "syncsleuth explain ID") {
				for _, line := range digestLine.FindAllStringSubmatch(m.Visible, -1) {
					entries[line[1]] = append(entries[line[1]], Entry{
						Text:     line[0],
						TS:       m.TS,
						Resolved: strings.HasPrefix(line[0], "✅"),
						InDigest: true,
					})
				}
			}
		}
	}
	return entries
}
