package send

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

const (
	// Concurrency is how many requests one destination gets at a time.
	Concurrency = 32
	// DefaultTimeout bounds one request.
	DefaultTimeout = 10 * time.Second

	maxBody      = 64 << 10
	maxErrorText = 200
	// minURLSecret is the shortest part of a URL that is taken for a secret. Shorter ones are words such as "api".
	minURLSecret = 8
)

// Client makes HTTP requests whose errors never show the URL, which may be a secret. It follows no redirect.
type Client struct{ http *http.Client }

// NewClient returns a client that asks fence, unless that is nil, before each write to a socket. Asking so late stops
// a replica that was paused in the middle of a request and has lost its lease since.
func NewClient(timeout time.Duration, fence func() error) *Client {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: Concurrency,
		IdleConnTimeout:     time.Minute,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
			if err != nil || fence == nil {
				return conn, err
			}
			return fencedConn{conn, fence}, nil
		},
	}
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{&http.Client{Transport: transport, Timeout: timeout, CheckRedirect: noRedirect}}
}

type fencedConn struct {
	net.Conn
	fence func() error
}

func (c fencedConn) Write(p []byte) (int, error) {
	if err := c.fence(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Do is http.Client.Do, with the trace context added.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	propagation.TraceContext{}.Inject(request.Context(), propagation.HeaderCarrier(request.Header))
	response, err := c.http.Do(request)
	var withURL *url.Error
	if errors.As(err, &withURL) {
		err = withURL.Err
	}
	return response, err
}

// Request is one call of Client.Call.
type Request struct {
	// Method is POST unless set.
	Method  string
	Address config.Address
	// Path is appended to the address.
	Path   string
	Token  config.Secret
	Header http.Header
	Body   []byte
	// BodySecret is a secret within Body, which an error must not show.
	BodySecret string
}

// Call makes a request, and turns any answer but 2xx into the kind of error that it stands for.
func (c *Client) Call(ctx context.Context, r Request) error {
	request, err := r.build(ctx)
	if err != nil {
		return err
	}
	response, err := c.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return Check(response, r.BodySecret)
}

// Verify reports whether the request's secrets can be read now.
func (r Request) Verify() error {
	_, err := r.build(context.Background())
	return err
}

func (r Request) build(ctx context.Context) (*http.Request, error) {
	address, err := r.Address.Read()
	if err != nil {
		return nil, err
	}
	if r.Method == "" {
		r.Method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, address, bytes.NewReader(r.Body))
	if err != nil {
		return nil, Refused(errors.New("the URL is malformed"))
	}
	if r.Path != "" {
		request.URL.Path = strings.TrimSuffix(request.URL.Path, "/") + r.Path
	}
	if r.Header != nil {
		request.Header = r.Header
	}
	request.Header.Set("User-Agent", "syncsleuth")
	if !r.Token.IsZero() {
		token, err := r.Token.Read()
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request, nil
}

// Check reads a response, and returns the kind of error that its status stands for. The error shows
// neither the secrets of the URL and the headers, nor those that are given.
func Check(response *http.Response, secrets ...string) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxBody))
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	if status == http.StatusTooManyRequests {
		return Throttled(retryAfter(response.Header.Get("Retry-After")))
	}
	err := fmt.Errorf("HTTP %d", status)
	if text := withoutSecrets(string(body), response.Request, secrets); text != "" {
		err = fmt.Errorf("%w: %s", err, text)
	}
	if status == http.StatusRequestTimeout || status >= http.StatusInternalServerError {
		return err
	}
	return Refused(err)
}

func retryAfter(value string) time.Duration {
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseInt(value, 10, 32)
	return time.Duration(seconds) * time.Second
}

// withoutSecrets cleans an error page, since many quote the request that they refuse.
func withoutSecrets(body string, request *http.Request, secrets []string) string {
	_, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	isSeparator := func(r rune) bool { return strings.ContainsRune("/?&=", r) }
	parts := strings.FieldsFunc(request.URL.RequestURI()+"/"+request.URL.Path, isSeparator)
	for _, secret := range slices.Concat(parts, secrets, []string{token}) {
		if len(secret) >= minURLSecret || secret == token && token != "" {
			body = strings.ReplaceAll(body, secret, redact.Mask)
		}
	}
	return redact.Line(strings.Join(strings.Fields(body), " "), maxErrorText)
}
