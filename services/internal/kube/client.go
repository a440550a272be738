// Package kube is the one client of the Kubernetes API. Client makes single requests, and Source lists and watches
// a set of resources for as long as it runs.
//
// It is built on client-go's transport, but has its own list and watch. client-go's informers cache every object in
// full, hide that a watch has expired and changes were missed, and cannot resume from a resourceVersion that an earlier
// process reached. The watcher needs all three: it keeps no objects, reports gaps, and resumes after a restart.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

const (
	requestTimeout = time.Minute
	pingTimeout    = 10 * time.Second
	// maxResponseBytes limits a response that is read whole, such as a page of a list or /openapi/v2.
	maxResponseBytes = 256 << 20
	contentTypeJSON  = "application/json"
)

// Client calls one API server. The errors that the server returns work with the predicates of
// k8s.io/apimachinery/pkg/api/errors, such as IsNotFound.
type Client struct {
	http *http.Client
	base *url.URL
	date atomic.Pointer[serverDate]
}

// NewClient returns a client, without making a request.
func NewClient(config *rest.Config) (*Client, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("use kubeconfig: %w", err)
	}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("use kubeconfig: %w", err)
	}
	return &Client{http: client, base: base}, nil
}

// Ping returns nil if the API server answers and accepts the caller's credentials.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if _, err := c.read(ctx, request{path: "/version"}); err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("cannot reach the API server at %s: %w", c.base.Redacted(), err)
	}
	return nil
}

// request is one call of the API server. The method defaults to GET, and both media types to JSON.
type request struct {
	method      string
	path        string
	query       url.Values
	accept      string
	ifNoneMatch string
	contentType string
	body        []byte
}

// read makes a request and returns the whole body of the response.
func (c *Client) read(ctx context.Context, r request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readBody(response)
}

// decode makes a request and decodes the response into result, unless that is nil.
func (c *Client) decode(ctx context.Context, r request, result any) error {
	body, err := c.read(ctx, r)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(body, result)
}

func readBody(response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if len(body) > maxResponseBytes {
		return nil, fmt.Errorf("the reply is larger than the limit of %d MiB", maxResponseBytes>>20)
	}
	return body, err
}

// open makes a request and returns the response with its body unread. A status other than 2xx is a *StatusError.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	address := c.base.JoinPath(r.path)
	address.RawQuery = r.query.Encode()
	httpRequest, err := http.NewRequestWithContext(ctx, r.method, address.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	httpRequest.Header.Set("Accept", cmp.Or(r.accept, contentTypeJSON))
	if r.body != nil {
		httpRequest.Header.Set("Content-Type", cmp.Or(r.contentType, contentTypeJSON))
	}
	if r.ifNoneMatch != "" {
		httpRequest.Header.Set("If-None-Match", r.ifNoneMatch)
	}
	response, err := c.http.Do(httpRequest)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// Leave the URL out of the error: it is long, and differs with each attempt.
		return nil, failed.Err
	}
	if err != nil {
		return nil, err
	}
	c.recordDate(response)
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	return nil, newStatusError(response)
}
