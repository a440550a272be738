package slacktest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	appID, teamID = "A0STANDIN", "T0STANDIN"
	// ackTimeout is how long Slack waits for an acknowledgement. Options.Speed does not shorten it.
	ackTimeout = 3 * time.Second
)

// The ways in which a click fails. In Slack, each shows a warning sign beside the button.
var (
	ErrNoConnection    = errors.New("the app has no Socket Mode connection")
	ErrNotAcknowledged = errors.New("the app did not acknowledge the click within three seconds")
)

// Button is a button of a message, or an option in one of its menus.
type Button struct {
	Label    string
	ActionID string
	Value    string
	URL      string
	// InMenu says that it is an option.
	InMenu bool
}

// Click is one use of a button. A test may change it before it is sent, or send it twice.
type Click struct {
	Button
	// ChannelID and TS locate the message.
	ChannelID, TS string
	// User is the name of who clicked.
	User string
	// ActionTS is when that was.
	ActionTS string
}

// Click clicks the button or the menu option with a label, such as "Acknowledge" or "Silence for 1 hour", on the
// message with a timestamp. It returns nil once the app has acknowledged the click.
func (s *Server) Click(channelName, ts, user, label string) error {
	click, err := s.NewClick(channelName, ts, user, label)
	if err != nil {
		return err
	}
	return s.Send(click)
}

// NewClick returns what Click would send.
func (s *Server) NewClick(channelName, ts, user, label string) (Click, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.byNameOrID(channelName)
	if c == nil || c.find(ts) == nil {
		return Click{}, fmt.Errorf("%s has no message %s", channelName, ts)
	}
	buttons := c.find(ts).Buttons
	i := slices.IndexFunc(buttons, func(b Button) bool { return b.Label == label })
	if i < 0 {
		return Click{}, fmt.Errorf("the message has no button %q, only %v", label, buttons)
	}
	return Click{Button: buttons[i], ChannelID: c.id, TS: ts, User: user, ActionTS: s.nextTS()}, nil
}

// Send sends a click in a new envelope, over any one connection, and waits for its acknowledgement.
func (s *Server) Send(click Click) error {
	id, acknowledged := rand.Text(), make(chan struct{})
	s.mu.Lock()
	if len(s.sockets.open) == 0 {
		s.mu.Unlock()
		return ErrNoConnection
	}
	s.sockets.turn++
	c := s.sockets.open[s.sockets.turn%len(s.sockets.open)]
	s.sockets.awaited[id] = acknowledged
	payload := s.payload(click)
	s.mu.Unlock()

	c.send(object{"type": "interactive", "envelope_id": id, "accepts_response_payload": false, "payload": payload})
	select {
	case <-acknowledged:
		return nil
	case <-time.After(ackTimeout):
		return ErrNotAcknowledged
	}
}

// payload is a block_actions payload.
func (s *Server) payload(click Click) object {
	text := object{"type": "plain_text", "text": click.Label, "emoji": true}
	action := object{"action_id": click.ActionID, "block_id": "aB3dE", "action_ts": click.ActionTS}
	if click.InMenu {
		action["type"], action["selected_option"] = "static_select", object{"text": text, "value": click.Value}
	} else {
		action["type"], action["text"], action["value"] = "button", text, click.Value
	}
	payload := object{
		"type":       "block_actions",
		"api_app_id": appID,
		"team":       object{"id": teamID, "domain": "stand-in"},
		"user":       object{"id": memberID(click.User), "username": click.User, "name": click.User, "team_id": teamID},
		"container":  object{"type": "message", "channel_id": click.ChannelID, "message_ts": click.TS},
		"trigger_id": rand.Text(),
		"state":      object{"values": object{}},
		"actions":    []object{action},
	}
	if c := s.byID(click.ChannelID); c != nil && c.find(click.TS) != nil {
		m := c.find(click.TS)
		payload["channel"] = object{"id": c.id, "name": c.Name}
		payload["message"] = object{"type": "message", "ts": m.TS, "text": m.Text, "blocks": m.Blocks, "metadata": m.Metadata}
	}
	return payload
}

func memberID(name string) string { return "U0" + strings.ToUpper(name) }

// AddMember adds a member to the workspace, and returns the member's ID.
func (s *Server) AddMember(name, email string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members[email] = name
	return memberID(name)
}
