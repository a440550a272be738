package kube

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"time"

	json "github.com/goccy/go-json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

const (
	// maxWatchEventBytes is far above the size of an object that etcd stores.
	maxWatchEventBytes = 32 << 20
	// minWatchTimeout is the shortest timeout that a watch asks for. Reopening watches spreads them over the API servers.
	minWatchTimeout = 5 * time.Minute
	// retryWatchDeniedBackoff is how long RetryWatch waits after Forbidden or NotFound.
	retryWatchDeniedBackoff = time.Minute
)

// WatchHandler receives a change and the resourceVersion that the watch has reached. The input is nil for a bookmark,
// and in one call when the watch has opened. An error ends the watch.
type WatchHandler func(version string, in *observe.Input) error

// Watch opens one watch, and calls handle with each change after the given resourceVersion. It returns nil when the API
// server ends the watch.
func (c *Client) Watch(ctx context.Context, t Target, version string, handle WatchHandler) error {
	timeout := minWatchTimeout + rand.N(minWatchTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout+requestTimeout)
	defer cancel()
	query := t.query()
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("resourceVersion", version)
	query.Set("timeoutSeconds", strconv.Itoa(int(timeout.Seconds())))
	response, err := c.open(ctx, request{path: t.path(), query: query, accept: t.accept("PartialObjectMetadata")})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := handle(version, nil); err != nil {
		return err
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxWatchEventBytes)
	for lines.Scan() {
		version, in, err := t.decodeWatchEvent(lines.Bytes())
		if err != nil {
			return err
		}
		if err := handle(version, in); err != nil {
			return err
		}
	}
	return lines.Err()
}

// modifiedPrefix is how the API server begins nearly every line of a watch.
const modifiedPrefix = `{"type":"MODIFIED","object":`

func (t Target) decodeWatchEvent(line []byte) (version string, in *observe.Input, err error) {
	// Cutting the object out spares a pass over it and a copy. If the line has any other field, what is cut out is not
	// one JSON value, and the line is decoded below.
	if rest, found := bytes.CutPrefix(line, []byte(modifiedPrefix)); found && bytes.HasSuffix(rest, []byte("}}")) {
		if in, err := t.input(observe.Modified, bytes.Clone(rest[:len(rest)-1])); err == nil {
			return in.Meta.ResourceVersion, in, nil
		}
	}
	var e struct {
		Type   observe.Type    `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return "", nil, fmt.Errorf("the watch broke off: %w", err)
	}
	switch e.Type {
	case observe.Added, observe.Modified, observe.Deleted:
		in, err := t.input(e.Type, e.Object)
		if err != nil {
			return "", nil, err
		}
		return in.Meta.ResourceVersion, in, nil
	case observe.Bookmark:
		var bookmark struct {
			Metadata observe.Meta `json:"metadata"`
		}
		err := json.Unmarshal(e.Object, &bookmark)
		return bookmark.Metadata.ResourceVersion, nil, err
	default:
		status := &StatusError{}
		if err := json.Unmarshal(e.Object, status); err != nil {
			return "", nil, err
		}
		return "", nil, status
	}
}

// RetryWatch reopens a watch until ctx ends, like client-go's RetryWatcher. If the resourceVersion is empty or has
// expired, the watch starts with an ADDED event for each current object. It never lists, so it can miss a change
// without saying so: use Source where that matters.
func (c *Client) RetryWatch(ctx context.Context, t Target, version string, handle func(*observe.Input)) {
	track := func(reached string, in *observe.Input) error {
		version = reached
		if in != nil {
			handle(in)
		}
		return nil
	}
	for attempt := 0; ctx.Err() == nil; attempt++ {
		var err error
		if attempt > 0 && version != "" {
			err = c.checkVersionReached(ctx, t, version)
		}
		if err == nil {
			err = c.Watch(ctx, t, version, track)
		}
		backoff := errorBackoff
		switch {
		case IsExpired(err):
			version = ""
		case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
			slog.DebugContext(ctx, "cannot watch "+t.String(), "error", err)
			backoff = retryWatchDeniedBackoff
		}
		ctxtime.Sleep(ctx, backoff)
	}
}
