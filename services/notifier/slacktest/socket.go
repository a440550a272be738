package slacktest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

// AppToken is the app-level token that the server accepts.
const AppToken = "xapp-1-stand-in"

// The reasons that Slack gives before it closes a connection.
const (
	Warning          = "warning"
	RefreshRequested = "refresh_requested"
	LinkDisabled     = "link_disabled"
)

const (
	maxConnections = 10
	// maxAnswer is the size from which Slack drops an answer without a word.
	maxAnswer    = 20 << 10
	pingInterval = 5 * time.Second
	// closeGrace is how long a connection stays open after its disconnect message.
	closeGrace = 10 * time.Second
)

// sockets is the state of Socket Mode. The server's lock guards it.
type sockets struct {
	disabled bool
	// tickets holds the addresses that were given out and not used yet.
	tickets map[string]bool
	// open lists the connections that get payloads, which go to each in turn.
	open []*connection
	turn int
	// awaited holds a channel for each envelope that waits for its acknowledgement.
	awaited map[string]chan struct{}
}

type connection struct {
	*websocket.Conn
	writing sync.Mutex
}

// send ignores a failure, which shows as an envelope that is not acknowledged.
func (c *connection) send(message object) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.WriteJSON(message)
}

// serveOpen is apps.connections.open, which takes its token only in the header.
func (s *Server) serveOpen(w http.ResponseWriter, r *http.Request) {
	const method = "apps.connections.open"
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	s.serve(w, r, Call{Method: method}, func(now time.Time) reply {
		switch {
		case token == "":
			return refuse("not_authed")
		case token == Token:
			return refuse("not_allowed_token_type")
		case token != AppToken:
			return refuse("invalid_auth")
		case s.revoked:
			return refuse("token_revoked")
		}
		if wait := s.throttle(method, tier3, now); wait > 0 {
			return throttled(wait)
		}
		ticket := rand.Text()
		s.sockets.tickets[ticket] = true
		return accept(object{"url": "ws" + strings.TrimPrefix(s.http.URL, "http") + "/link/?ticket=" + ticket})
	})
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	ticket := r.URL.Query().Get("ticket")
	s.mu.Lock()
	valid := s.sockets.tickets[ticket]
	delete(s.sockets.tickets, ticket)
	s.mu.Unlock()
	if !valid {
		http.Error(w, "invalid ticket", http.StatusUnauthorized)
		return
	}
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	c := &connection{Conn: conn}
	if refusal := s.admit(c); refusal != "" {
		c.send(object{"type": "disconnect", "reason": refusal})
		return
	}
	defer s.withdraw(c)
	ended := make(chan struct{})
	defer close(ended)
	go s.ping(c, ended)
	s.readAnswers(c)
}

// admit greets a connection and lets it get payloads, or returns the reason why not.
func (s *Server) admit(c *connection) (refusal string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.sockets.disabled:
		return LinkDisabled
	case len(s.sockets.open) == maxConnections:
		return "too_many_websockets"
	}
	s.sockets.open = append(s.sockets.open, c)
	c.send(object{"type": "hello", "num_connections": len(s.sockets.open), "connection_info": object{"app_id": appID}})
	return ""
}

func (s *Server) withdraw(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets.open = slices.DeleteFunc(s.sockets.open, func(other *connection) bool { return other == c })
}

func (s *Server) ping(c *connection, ended <-chan struct{}) {
	for {
		_ = c.WriteControl(websocket.PingMessage, nil, time.Now().Add(pingInterval))
		select {
		case <-ended:
			return
		case <-s.closing:
			_ = c.Close()
			return
		case <-time.After(pingInterval):
		}
	}
}

func (s *Server) readAnswers(c *connection) {
	for {
		_, raw, err := c.ReadMessage()
		if err != nil {
			return
		}
		var answer struct {
			EnvelopeID string `json:"envelope_id"`
		}
		if len(raw) >= maxAnswer || json.Unmarshal(raw, &answer) != nil {
			continue
		}
		s.mu.Lock()
		if acknowledged := s.sockets.awaited[answer.EnvelopeID]; acknowledged != nil {
			close(acknowledged)
			delete(s.sockets.awaited, answer.EnvelopeID)
		}
		s.mu.Unlock()
	}
}

// Connections returns how many Socket Mode connections can get a click now.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sockets.open)
}

// Disconnect asks each connection to go, as Slack does every few hours. Without a reason it cuts them off unannounced.
func (s *Server) Disconnect(reason string) {
	s.mu.Lock()
	open := s.sockets.open
	s.sockets.open = nil
	s.mu.Unlock()
	for _, c := range open {
		if reason == "" {
			_ = c.Close()
			continue
		}
		c.send(object{"type": "disconnect", "reason": reason})
		time.AfterFunc(closeGrace, func() { _ = c.Close() })
	}
}

// SetSocketMode turns Socket Mode off or on, as the app's settings can. It begins on.
func (s *Server) SetSocketMode(enabled bool) {
	s.mu.Lock()
	s.sockets.disabled = !enabled
	s.mu.Unlock()
	if !enabled {
		s.Disconnect(LinkDisabled)
	}
}
