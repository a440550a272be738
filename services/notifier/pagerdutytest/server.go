// Package pagerdutytest is a stand-in for PagerDuty's Events API v2 on loopback. It enforces the documented fields,
// sizes and rate limit, and keeps alerts as PagerDuty does.
//
// It reads requests with types of its own, so that a mistake shared with the sender cannot hide.
package pagerdutytest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// RoutingKey is the integration key that the server accepts.
const RoutingKey = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"

// The states of an alert.
const (
	Triggered    = "triggered"
	Acknowledged = "acknowledged"
	Resolved     = "resolved"
)

const (
	maxBody     = 512 << 10
	maxSummary  = 1024
	maxDedupKey = 255
	perMinute   = 120
)

// Payload is what an event says.
type Payload struct {
	Summary       string            `json:"summary"`
	Source        string            `json:"source"`
	Severity      string            `json:"severity"`
	Timestamp     time.Time         `json:"timestamp"`
	Component     string            `json:"component"`
	Group         string            `json:"group"`
	Class         string            `json:"class"`
	CustomDetails map[string]string `json:"custom_details"`
}

// Link is a link of an event.
type Link struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

// Event is an alert event or a change event.
type Event struct {
	RoutingKey string  `json:"routing_key"`
	Action     string  `json:"event_action"`
	DedupKey   string  `json:"dedup_key"`
	Payload    Payload `json:"payload"`
	Links      []Link  `json:"links"`
}

// Alert is what a trigger opens. Each one has paged somebody.
type Alert struct {
	State string
	// Triggers begins with the event that opened the alert. The others only add to its log.
	Triggers []Event
}

// Fault is what goes wrong with one request. The zero value is nothing.
type Fault struct {
	// Status is the answer, in place of taking the event.
	Status int
	// LoseAnswer takes the event, and then drops the connection.
	LoseAnswer bool
}

// Server is one service with one integration.
type Server struct {
	// URL stands for https://events.pagerduty.com.
	URL    string
	window time.Duration

	mu        sync.Mutex
	faults    func(Event) Fault
	accepted  []time.Time
	throttled int
	alerts    []Alert
	changes   []Event
}

// Start starts a server for the length of a test. Speed shortens the rate limit's minute by that factor.
func Start(t testing.TB, speed float64) *Server {
	s := &Server{window: time.Duration(float64(time.Minute) / cmp.Or(speed, 1))}
	mux := http.NewServeMux()
	mux.Handle("POST /v2/enqueue", s.handler(alertProblem, s.takeAlertEvent))
	mux.Handle("POST /v2/change/enqueue", s.handler(payloadProblem, func(e Event) { s.changes = append(s.changes, e) }))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// SetFaults has each valid event put to fn. Nil ends the faults.
func (s *Server) SetFaults(fn func(Event) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = fn
}

// Alerts returns every alert that was opened, oldest first.
func (s *Server) Alerts() []Alert {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.alerts)
}

// Changes returns the change events, oldest first.
func (s *Server) Changes() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.changes)
}

// Throttled counts the requests that went over the rate limit.
func (s *Server) Throttled() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.throttled
}

func (s *Server) handler(problemOf func(Event) string, take func(Event)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var e Event
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if err == nil {
			err = json.Unmarshal(body, &e)
		}
		switch {
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case e.RoutingKey != RoutingKey:
			// PagerDuty does not quote the key, but a proxy in between may.
			http.Error(w, "Invalid routing key "+e.RoutingKey, http.StatusBadRequest)
		case problemOf(e) != "":
			http.Error(w, `{"status":"invalid event","errors":["`+problemOf(e)+`"]}`, http.StatusBadRequest)
		default:
			w.WriteHeader(s.admit(e, take))
		}
	}
}

func (s *Server) admit(e Event, take func(Event)) (status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var fault Fault
	if s.faults != nil {
		fault = s.faults(e)
	}
	if fault.Status != 0 {
		return fault.Status
	}
	s.accepted = slices.DeleteFunc(s.accepted, func(at time.Time) bool { return time.Since(at) > s.window })
	if len(s.accepted) >= perMinute {
		s.throttled++
		return http.StatusTooManyRequests
	}
	s.accepted = append(s.accepted, time.Now())
	take(e)
	if fault.LoseAnswer {
		panic(http.ErrAbortHandler)
	}
	return http.StatusAccepted
}

func (s *Server) takeAlertEvent(e Event) {
	open := slices.IndexFunc(s.alerts, func(a Alert) bool {
		return a.State != Resolved && e.DedupKey != "" && a.Triggers[0].DedupKey == e.DedupKey
	})
	switch {
	case open < 0 && e.Action == "trigger":
		s.alerts = append(s.alerts, Alert{State: Triggered, Triggers: []Event{e}})
	case open < 0:
	case e.Action == "trigger":
		s.alerts[open].Triggers = append(slices.Clip(s.alerts[open].Triggers), e)
	case e.Action == "acknowledge":
		s.alerts[open].State = Acknowledged
	default:
		s.alerts[open].State = Resolved
	}
}

func alertProblem(e Event) string {
	switch {
	case !slices.Contains([]string{"trigger", "acknowledge", "resolve"}, e.Action):
		return "'event_action' is invalid"
	case len(e.DedupKey) > maxDedupKey, e.DedupKey == "" && e.Action != "trigger":
		return "'dedup_key' is missing or too long"
	case e.Action != "trigger":
		return ""
	case e.Payload.Source == "":
		return "'payload.source' is missing or blank"
	case !slices.Contains([]string{"critical", "error", "warning", "info"}, e.Payload.Severity):
		return "'payload.severity' is invalid"
	}
	return payloadProblem(e)
}

func payloadProblem(e Event) string {
	switch {
	case e.Payload.Summary == "" || len([]rune(e.Payload.Summary)) > maxSummary:
		return "'payload.summary' is missing or too long"
	case slices.ContainsFunc(e.Links, func(l Link) bool { return l.Href == "" }):
		return "'links.href' is missing or blank"
	}
	return ""
}
