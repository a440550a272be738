// Package argocdapi is a client of Argo CD's HTTP API. The watcher fetches diffs and the workloads of other clusters
// with it, and doctor checks its token. Every request is a GET that needs only the right to get the Application.
package argocdapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	json "github.com/goccy/go-json"
)

const maxResponseBytes = 32 << 20

var (
	// ErrForbidden means that Argo CD refuses the token this request, or that the cluster refuses Argo CD.
	ErrForbidden = errors.New("the token may not get this Application, or another Argo CD instance has it")
	// ErrNotFound means that an object has left the cluster, or the Application's resource tree.
	ErrNotFound = errors.New("not found")
)

// Client calls one Argo CD API server.
type Client struct {
	base  *url.URL
	token string
	http  *http.Client
	// refusals counts the replies in a row that refused the token.
	refusals atomic.Int32
}

// TokenRefused reports whether Argo CD keeps refusing the token. A single refusal may come from a server that starts.
// A nil client has no token to refuse.
func (c *Client) TokenRefused() bool { return c != nil && c.refusals.Load() > 1 }

// Application names an Argo CD Application.
type Application struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String returns namespace/name.
func (a Application) String() string { return a.Namespace + "/" + a.Name }

// New checks the settings and returns a client, without making a request. caFile may be empty.
func New(address, token, caFile string) (*Client, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--argocd-url must be like https://argocd.example.com")
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return nil, errors.New("--argocd-url needs a token in ARGOCD_AUTH_TOKEN")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--argocd-ca: %w", err)
		}
		roots := x509.NewCertPool()
		if ok := roots.AppendCertsFromPEM(pem); !ok {
			return nil, fmt.Errorf("--argocd-ca: %s holds no PEM certificate", caFile)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return &Client{base: base, token: token, http: &http.Client{
		Transport: transport,
		Timeout:   30 * time.Second,
		// Redirects are not followed, so that the token is only ever sent to the given address.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Diff returns the response of the managed-resources endpoint: a JSON object with the live and the desired state of
// each of the Application's resources. It is not redacted.
func (c *Client) Diff(ctx context.Context, app Application) ([]byte, error) {
	return c.get(ctx, app, "managed-resources", url.Values{}, maxResponseBytes)
}

// get returns the JSON object that one of an Application's endpoints replies with.
func (c *Client) get(
	ctx context.Context, app Application, endpoint string, query url.Values, maxBytes int,
) ([]byte, error) {
	address := c.base.JoinPath("api/v1/applications", url.PathEscape(app.Name), endpoint)
	query.Set("appNamespace", app.Namespace)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		c.refusals.Add(1)
		return nil, errors.New("the token in ARGOCD_AUTH_TOKEN was refused")
	}
	if response.StatusCode < http.StatusInternalServerError {
		c.refusals.Store(0)
	}
	switch code := response.StatusCode; {
	case code == http.StatusForbidden:
		return nil, ErrForbidden
	case code == http.StatusNotFound || code == http.StatusBadRequest:
		// Argo CD calls it a bad request to name an object that is not in the resource tree.
		return nil, fmt.Errorf("%w: the reply of Argo CD is %s", ErrNotFound, response.Status)
	case code/100 == 3:
		return nil, errors.New("--argocd-url redirects: give the final address, which is usually https")
	case code != http.StatusOK:
		return nil, fmt.Errorf("the reply of Argo CD is %s", response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(maxBytes)+1))
	if err != nil {
		return nil, err
	}
	object := bytes.TrimSpace(body)
	if len(body) > maxBytes || !bytes.HasPrefix(object, []byte("{")) || !json.Valid(object) {
		return nil, fmt.Errorf("the reply is not JSON of at most %d MiB", maxBytes>>20)
	}
	return object, nil
}
