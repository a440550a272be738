// Package slacktest is a stand-in for Slack on loopback: the Web API methods that syncsleuth calls, Socket Mode
// and incoming webhooks.
// It enforces Slack's documented limits, errors and rate limits, and can inject faults.
//
// It reads requests with types of its own, so that a mistake shared with the client library cannot hide.
package slacktest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Token is the bot token that the server accepts.
const Token = "xoxb-stand-in"

// AppEnv is the variable that turns on buttons.
const AppEnv = "SLACK_APP_TOKEN=" + AppToken

// Options sets up a Server. The zero value is Slack in real time, with the bot in a channel named alerts.
type Options struct {
	// Channels lists the public channels that the bot is in.
	Channels []string
	// Speed shortens the windows of the rate limits by this factor. Retry-After then counts the shortened seconds, so
	// give the notifier the same speed.
	Speed float64
	// Scopes replaces those of syncsleuth's app manifest.
	Scopes []string
	// BlocksLimit replaces the most characters that the blocks of a message may show.
	BlocksLimit int
}

// Channel is a channel of the workspace.
type Channel struct {
	Name     string
	Private  bool
	Archived bool
	// NotJoined says that the bot is not a member.
	NotJoined bool
}

type channel struct {
	Channel
	id       string
	messages []*Message
}

// Server is one workspace with one bot.
type Server struct {
	http *httptest.Server
	// closing releases the requests that a fault left unanswered.
	closing     chan struct{}
	blocksLimit int

	mu       sync.Mutex
	speed    float64
	scopes   []string
	revoked  bool
	channels []*channel
	lastTS   int64
	windows  map[string][]time.Time
	faults   func(Call) Fault
	calls    []Call
	sockets  sockets
	// members maps an e-mail address to a name.
	members map[string]string
}

// New starts a server. Close it after use.
func New(opts Options) *Server {
	s := &Server{
		closing: make(chan struct{}),
		speed:   cmp.Or(opts.Speed, 1),
		scopes:  opts.Scopes,
		windows: map[string][]time.Time{},
		members: map[string]string{},
		sockets: sockets{tickets: map[string]bool{}, awaited: map[string]chan struct{}{}},
	}
	s.blocksLimit = cmp.Or(opts.BlocksLimit, maxBlocksText)
	if s.scopes == nil {
		s.scopes = []string{"chat:write", "channels:read", "channels:history"}
	}
	if opts.Channels == nil {
		opts.Channels = []string{"alerts"}
	}
	for _, name := range opts.Channels {
		s.SetChannel(Channel{Name: name})
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("POST /api/apps.connections.open", s.serveOpen)
	mux.HandleFunc("GET /link/", s.serveSocket)
	mux.HandleFunc("POST /services/T0STANDIN/{channel}/{secret}", s.serveWebhook)
	s.http = httptest.NewServer(mux)
	return s
}

// Start starts a server for the length of a test.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	s := New(opts)
	t.Cleanup(s.Close)
	return s
}

// Close stops the server.
func (s *Server) Close() {
	close(s.closing)
	s.http.Close()
}

// APIURL is the value for SLACK_API_URL.
func (s *Server) APIURL() string { return s.http.URL + "/api/" }

// WebhookURL is the value for SLACK_WEBHOOK_URL.
func (s *Server) WebhookURL(channelName string) string {
	return s.http.URL + "/services/T0STANDIN/" + strings.TrimPrefix(channelName, "#") + "/" + WebhookSecret
}

// Env returns the variables, as NAME=value, that point a notifier at a channel. For buttons, add AppEnv.
func (s *Server) Env(channelName string) []string {
	return []string{"SLACK_API_URL=" + s.APIURL(), "SLACK_BOT_TOKEN=" + Token, "SLACK_CHANNEL=" + channelName}
}

// SetChannel creates or changes a channel, and returns its ID.
func (s *Server) SetChannel(settings Channel) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings.Name = strings.TrimPrefix(settings.Name, "#")
	c := s.byNameOrID(settings.Name)
	if c == nil {
		c = &channel{id: fmt.Sprintf("C%010d", len(s.channels)+1)}
		s.channels = append(s.channels, c)
	}
	c.Channel = settings
	return c.id
}

// SetRevoked revokes the token, or makes it good again.
func (s *Server) SetRevoked(revoked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked = revoked
}

// Messages returns a channel's messages as they now stand, oldest first. Replies are inside their parents.
func (s *Server) Messages(channelName string) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.byNameOrID(channelName)
	if c == nil {
		return nil
	}
	var top []Message
	index := map[string]int{}
	for _, m := range c.messages {
		if i, ok := index[m.ThreadTS]; ok {
			top[i].Replies = append(top[i].Replies, *m)
		} else {
			index[m.TS] = len(top)
			top = append(top, *m)
		}
	}
	return top
}

// Delete removes a message and its thread, as a workspace's administrator can.
func (s *Server) Delete(channelName, ts string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.byNameOrID(channelName); c != nil {
		c.messages = slices.DeleteFunc(c.messages, func(m *Message) bool { return m.TS == ts || m.ThreadTS == ts })
	}
}

// Calls returns every request so far, in order.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

func (s *Server) byNameOrID(text string) *channel {
	for _, c := range s.channels {
		if c.id == text || c.Name == strings.TrimPrefix(text, "#") {
			return c
		}
	}
	return nil
}

// byID finds a channel as every method but chat.postMessage does. A private channel is hidden from outsiders.
func (s *Server) byID(id string) *channel {
	if c := s.byNameOrID(id); c != nil && c.id == id && (!c.Private || !c.NotJoined) {
		return c
	}
	return nil
}

func (c *channel) find(ts string) *Message {
	if i := slices.IndexFunc(c.messages, func(m *Message) bool { return m.TS == ts }); i >= 0 {
		return c.messages[i]
	}
	return nil
}

func (s *Server) add(c *channel, m *Message) {
	m.TS = s.nextTS()
	c.messages = append(c.messages, m)
}

func (s *Server) nextTS() string {
	s.lastTS = max(s.lastTS+1, time.Now().UnixMicro())
	return fmt.Sprintf("%d.%06d", s.lastTS/1e6, s.lastTS%1e6)
}
