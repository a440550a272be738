package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

const (
	maxResponse  = 16 << 20
	maxErrorBody = 8 << 10
	maxErrorText = 300
	// defaultPause is what GitHub asks for when a rate limit comes without a time.
	defaultPause = time.Minute
	maxPause     = time.Hour
)

// Doer makes a request, and follows no redirect.
type Doer func(*http.Request) (*http.Response, error)

// Transport lies under a host's client library. It lets requests out to one origin only, and turns every answer but 2xx
// into an *Error. So no library ever sees a redirect that it could follow.
type Transport struct {
	Origin *url.URL
	Do     Doer
}

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != t.Origin.Scheme || request.URL.Host != t.Origin.Host {
		return nil, fmt.Errorf("%s is not the configured host", request.URL.Host)
	}
	response, err := t.Do(request.Clone(request.Context()))
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 2 {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponse)
		return response, nil
	}
	defer response.Body.Close()
	return nil, newError(request, response)
}

// WithToken adds a bearer token to each request. It reads the token each time, so that it can rotate.
func WithToken(token config.Secret, next http.RoundTripper) http.RoundTripper {
	return tokenTransport{token, next}
}

type tokenTransport struct {
	token config.Secret
	next  http.RoundTripper
}

func (t tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := t.token.Read()
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	return t.next.RoundTrip(request)
}

// Error is an answer other than 2xx. It holds no token.
type Error struct {
	Code int
	Text string
	// Pause is set if the answer is about a rate limit.
	Pause time.Duration
}

func (e *Error) Error() string { return fmt.Sprintf("HTTP %d: %s", e.Code, e.Text) }

// Code returns the status of the answer that an error stands for. It is 0 for a rate limit, or without an answer.
func Code(err error) int {
	if e, ok := errors.AsType[*Error](err); ok && e.Pause == 0 {
		return e.Code
	}
	return 0
}

// Pause returns how long the host wants to be left alone, or 0.
func Pause(err error) time.Duration {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Pause
	}
	return 0
}

// Refused reports whether another attempt would fail too, until a person changes something.
func Refused(err error) bool {
	code := Code(err)
	return code != 0 && code < 500 && code != http.StatusRequestTimeout && code != http.StatusConflict
}

func newError(request *http.Request, response *http.Response) *Error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	text := strings.Join(strings.Fields(string(body)), " ")
	if _, token, _ := strings.Cut(request.Header.Get("Authorization"), " "); token != "" {
		text = strings.ReplaceAll(text, token, redact.Mask)
	}
	if response.StatusCode/100 == 3 {
		text = "a redirect, which is never followed: check the host's url, and whether the repository has moved"
	}
	return &Error{Code: response.StatusCode, Text: redact.Line(text, maxErrorText), Pause: pauseOf(response, text)}
}

func pauseOf(response *http.Response, text string) time.Duration {
	header := response.Header
	seconds, _ := strconv.ParseInt(header.Get("Retry-After"), 10, 32)
	pause := time.Duration(seconds) * time.Second
	spent := header.Get("X-RateLimit-Remaining") == "0"
	limited := pause > 0 || spent || strings.Contains(text, "rate limit")
	if response.StatusCode != http.StatusTooManyRequests && (response.StatusCode != http.StatusForbidden || !limited) {
		return 0
	}
	// The reset is a time by the host's clock, so it is compared with the host's own date.
	reset, _ := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if now, err := http.ParseTime(header.Get("Date")); spent && reset > 0 && err == nil {
		pause = max(pause, time.Unix(reset, 0).Sub(now)+time.Second)
	}
	return min(cmp.Or(max(pause, 0), defaultPause), maxPause)
}
