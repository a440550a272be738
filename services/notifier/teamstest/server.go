// Package teamstest is a stand-in for a Microsoft Teams workflow on loopback. Like the real one, it answers 202 before
// it looks at the card, so a card that is too large, malformed or over the rate limit is lost without a word.
//
// It reads requests with types of its own, so that a mistake shared with the sender cannot hide.
package teamstest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"
)

// Signature is the part of the URL that must never show in a log or an error.
const Signature = "flow-s1gnature"

const (
	// maxBody is the smaller of the sizes that are known: 28 KB is documented, and 21 KB was measured.
	maxBody    = 21_000
	ratePosts  = 25
	rateWindow = 300 * time.Second
)

// These match what Teams does not show as it is: a mention or a date function in any text, and Markdown in a
// TextBlock.
var (
	activeAnywhere = regexp.MustCompile(`(?i)<at>|\{\{(DATE|TIME)\(`)
	markdown       = regexp.MustCompile("[*_`\\[<]|://")
)

// Card is a card as a reader sees it.
type Card struct {
	// Text has a line for each block.
	Text string
	// Links maps the title of each button to its address.
	Links map[string]string
	// Markup lists the texts that Teams would interpret.
	Markup []string
}

// Server is one workflow that posts to one channel.
type Server struct {
	// URL is the workflow's address, with its signature.
	URL    string
	window time.Duration

	mu     sync.Mutex
	status int
	posted []time.Time
	cards  []Card
	lost   []error
}

// Start starts a server for the length of a test. Speed shortens the rate limit's window by that factor.
func Start(t testing.TB, speed float64) *Server {
	s := &Server{window: time.Duration(float64(rateWindow) / cmp.Or(speed, 1))}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL + "/workflows/standin/triggers/manual/paths/invoke?api-version=1&sig=" + Signature
	return s
}

// FailWith has every request answered with a status. Zero ends that.
func (s *Server) FailWith(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = status
}

// Cards returns what the channel shows, oldest first.
func (s *Server) Cards() []Card {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.cards)
}

// Lost says why cards that were accepted were not posted. It is nil if all were.
func (s *Server) Lost() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.lost...)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.status != 0:
		http.Error(w, "cannot serve "+r.URL.String(), s.status)
	case r.URL.Query().Get("sig") != Signature:
		http.Error(w, `{"error":{"code":"AuthorizationFailed"}}`, http.StatusUnauthorized)
	case r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" || !json.Valid(body):
		http.Error(w, `{"error":{"code":"InvalidRequestContent"}}`, http.StatusBadRequest)
	default:
		w.WriteHeader(http.StatusAccepted)
		if err := s.post(body); err != nil {
			s.lost = append(s.lost, err)
		}
	}
}

type element struct {
	Type, Text, Title, URL                 string
	Size, Weight, Color, FontType, Spacing string
	Style                                  string
	Wrap, IsSubtle, Separator              bool
	Inlines, Items                         []element
}

func (s *Server) post(body []byte) error {
	var message struct {
		Type        string
		Attachments []struct {
			ContentType string
			Content     struct {
				Schema        string `json:"$schema"`
				Type, Version string
				Body, Actions []element
				MSTeams       struct{ Width string }
			}
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&message)
	s.posted = slices.DeleteFunc(s.posted, func(at time.Time) bool { return time.Since(at) > s.window })
	switch {
	case err != nil:
		return err
	case len(body) > maxBody:
		return fmt.Errorf("a message of %d bytes is too large", len(body))
	case len(s.posted) >= ratePosts:
		return errors.New("the flow bot is over its rate limit")
	case message.Type != "message" || len(message.Attachments) != 1 ||
		message.Attachments[0].ContentType != "application/vnd.microsoft.card.adaptive":
		return errors.New("expected a message with one Adaptive Card")
	}
	content := message.Attachments[0].Content
	if content.Type != "AdaptiveCard" || content.Version > "1.5" {
		return fmt.Errorf("cannot show a %s of version %s", content.Type, content.Version)
	}
	card := Card{Links: map[string]string{}}
	if err := card.draw(slices.Concat(content.Body, content.Actions)); err != nil {
		return err
	}
	s.posted, s.cards = append(s.posted, time.Now()), append(s.cards, card)
	return nil
}

func (c *Card) draw(elements []element) error {
	for _, e := range elements {
		if activeAnywhere.MatchString(e.Text+e.Title) || e.Type == "TextBlock" && markdown.MatchString(e.Text) {
			c.Markup = append(c.Markup, e.Text+e.Title)
		}
		switch e.Type {
		case "TextRun":
			c.Text += e.Text
		case "TextBlock", "RichTextBlock", "Container":
			if err := c.draw(slices.Concat(e.Inlines, e.Items)); err != nil {
				return err
			}
			c.Text += e.Text + "\n"
		case "Action.OpenUrl":
			c.Links[e.Title] = e.URL
		default:
			return fmt.Errorf("cannot show an element of type %q", e.Type)
		}
	}
	return nil
}
