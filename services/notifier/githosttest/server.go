// Package githosttest has stand-ins for GitHub and GitLab on loopback: the REST routes that syncsleuth calls, with the
// hosts' limits, errors, paging, rate limits and token expiry. Both can inject faults.
//
// They read requests with types of their own, so that a mistake shared with a client library cannot hide. They serve no
// Git. For an Application whose repoURL is another server on loopback, as in git://127.0.0.1:1234/acme/shop.git, give
// the host `aliases: [127.0.0.1]`, and set Repository.Dir.
package githosttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// Token is the access token that a server accepts until SetToken is called.
	Token = "stand-in-access-token"
	// User is the account that the token belongs to.
	User = "deploy-bot"
)

// Options sets up a Server.
type Options struct {
	// Now is the clock of the rate limits. The default is time.Now.
	Now func() time.Time
	// TokenLifetime is for how long, in real time, a GitHub App's installation token works. The default is an hour.
	TokenLifetime time.Duration
	// LinkHost replaces the scheme and host in paging links, as a proxy that is set up wrongly does.
	LinkHost string
}

// Call is one request.
type Call struct {
	Method string
	// Path has no query.
	Path string
	Body string
	// Code is the status that the host answered with, or would have. It is 0 in the argument of a fault's function.
	Code int
	// RateLimited is true if the host refused the request for one of its limits.
	RateLimited bool
}

// Fault is what goes wrong with a request. The zero value is nothing.
type Fault struct {
	// Code, if set, is the answer, and Header its headers.
	Code   int
	Header http.Header
	// Hang leaves the request unanswered until the client gives up.
	Hang bool
	// Applied has the host act on the request all the same, so that only the answer is lost.
	Applied bool
}

// Server is one host.
type Server struct {
	Options
	http    *httptest.Server
	routes  *http.ServeMux
	closing chan struct{}

	mu           sync.Mutex
	token        string
	repositories map[string]*repository
	lastID       int64
	windows      map[string][]time.Time
	faults       func(Call) Fault
	calls        []Call
	effects      []string
	// limited is set while a request is being refused for a rate limit.
	limited bool
	// appTokens holds when each installation token expires.
	appTokens map[string]time.Time
}

func newServer(opts Options, route func(*Server)) *Server {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	s := &Server{
		Options: opts, routes: http.NewServeMux(), closing: make(chan struct{}), token: Token,
		repositories: map[string]*repository{}, windows: map[string][]time.Time{}, appTokens: map[string]time.Time{},
	}
	route(s)
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	return s
}

// URL is the host's address, for the configuration's url.
func (s *Server) URL() string { return s.http.URL }

// Close stops the server.
func (s *Server) Close() {
	close(s.closing)
	s.http.Close()
}

// SetFaults has a function choose the fault of each request from now on. It may be nil, and may call the Server.
func (s *Server) SetFaults(faults func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
}

// SetToken replaces the access token, and revokes every installation token.
func (s *Server) SetToken(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = token
	clear(s.appTokens)
}

// Calls returns every request so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	call := Call{Method: r.Method, Path: r.URL.EscapedPath(), Body: string(body)}
	s.mu.Lock()
	faults := s.faults
	s.mu.Unlock()
	var fault Fault
	if faults != nil {
		fault = faults(call)
	}

	answer := httptest.NewRecorder()
	s.mu.Lock()
	call.Code, s.limited = fault.Code, false
	if fault.Applied || fault.Code == 0 && !fault.Hang {
		s.routes.ServeHTTP(answer, r)
		call.Code, call.RateLimited = answer.Code, s.limited
	}
	s.calls = append(s.calls, call)
	s.mu.Unlock()

	w.Header().Set("Date", s.Now().UTC().Format(http.TimeFormat))
	switch {
	case fault.Hang:
		select {
		case <-r.Context().Done():
		case <-s.closing:
		}
		panic(http.ErrAbortHandler)
	case fault.Code != 0:
		maps.Copy(w.Header(), fault.Header)
		// A proxy's error page often quotes the request.
		refuse(w, fault.Code, "injected fault, with "+r.Header.Get("Authorization"))
	default:
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}
}

// object is a JSON object in an answer.
type object = map[string]any

func reply(w http.ResponseWriter, code int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value)
}

func refuse(w http.ResponseWriter, code int, message string) {
	reply(w, code, object{"message": message})
}

// spend takes points from a rate limit. If they are not there, it returns how long until some are.
func (s *Server) spend(name string, points, limit int, period time.Duration) (wait time.Duration) {
	now := s.Now()
	used := slices.DeleteFunc(s.windows[name], func(at time.Time) bool { return now.Sub(at) >= period })
	if len(used)+points > limit {
		s.windows[name], s.limited = used, true
		return period - now.Sub(used[0])
	}
	s.windows[name] = append(used, slices.Repeat([]time.Time{now}, points)...)
	return 0
}

func setRetryAfter(w http.ResponseWriter, wait time.Duration) {
	w.Header().Set("Retry-After", strconv.Itoa(int(wait/time.Second)+1))
}

// page returns the page of a list that a request asks for, and sets the headers that point to the next.
func page[T any](s *Server, w http.ResponseWriter, r *http.Request, items []T, defaultSize int) []T {
	query := r.URL.Query()
	number, _ := strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(query.Get("per_page"))
	if size = min(size, 100); size <= 0 {
		size = defaultSize
	}
	number = max(number, 1)
	start, end := min((number-1)*size, len(items)), min(number*size, len(items))
	if end < len(items) {
		host := s.LinkHost
		if host == "" {
			host = "http://" + r.Host
		}
		query.Set("page", strconv.Itoa(number+1))
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, host, r.URL.EscapedPath(), query.Encode()))
		w.Header().Set("X-Next-Page", query.Get("page"))
	}
	return append([]T{}, items[start:end]...)
}

func number(r *http.Request, name string) int64 {
	n, _ := strconv.ParseInt(r.PathValue(name), 10, 64)
	return n
}
