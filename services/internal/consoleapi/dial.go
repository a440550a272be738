package consoleapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1/consolev1connect"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

const (
	requestTimeout   = time.Minute
	maxResponseBytes = 256 << 20
)

// Dial returns a client of the console at an address. It sends the token, unless that is empty, only over TLS or to
// this host, and follows no redirect.
func Dial(address, token string) (*Client, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the console's address must be a URL such as https://syncsleuth.example.com")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the console's address must have no password, query or fragment")
	case token != "" && u.Scheme == "http" && !isLoopback(u.Hostname()):
		return nil, fmt.Errorf("the token would go to %s in the clear: use https", u.Host)
	}
	client := &http.Client{
		Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return errors.New("it redirects: give the address of the console itself, and a token that it takes")
		},
	}
	authorize := func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
			if token != "" {
				request.Header().Set("Authorization", "Bearer "+token)
			}
			return next(ctx, request)
		}
	}
	return NewClient(consolev1connect.NewConsoleServiceClient(patient{client}, address,
		connect.WithInterceptors(connect.UnaryInterceptorFunc(authorize)), connect.WithReadMaxBytes(maxResponseBytes),
	)), nil
}

// patient waits out the console's limit on the rate of requests, which the pages of a long list can reach. A request
// that is refused for its rate has done nothing, so it is safe to repeat.
type patient struct{ client *http.Client }

func (p patient) Do(r *http.Request) (*http.Response, error) {
	const attempts = 5
	for attempt := 1; ; attempt++ {
		response, err := p.client.Do(r)
		if err != nil || response.StatusCode != http.StatusTooManyRequests || attempt == attempts || r.GetBody == nil {
			return response, err
		}
		_ = response.Body.Close()
		if !ctxtime.Sleep(r.Context(), time.Second) {
			return nil, r.Context().Err()
		}
		r = r.Clone(r.Context())
		if r.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
}

// isLoopback allows only the spellings for which net/http uses no proxy.
func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback() && !strings.Contains(host, "%")
}
