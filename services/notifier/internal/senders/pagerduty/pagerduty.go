// Package pagerduty keeps a PagerDuty alert in step with each finding or digest, and records deploys as change events.
package pagerduty

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// Kind is the send.Destination's.
const Kind = "pagerduty"

const (
	defaultURL = "https://events.pagerduty.com"
	alertPath  = "/v2/enqueue"
	changePath = "/v2/change/enqueue"

	// PagerDuty takes about 120 events a minute for a key. These intervals and the notifier's own limit on new messages
	// add up to less.
	editInterval   = time.Second
	changeInterval = 2 * time.Second
	// minThrottled is the pause after HTTP 429, which comes without Retry-After.
	minThrottled = 30 * time.Second
	// pageSize is large because only a digest's first page is sent.
	pageSize = 200

	refKey = "dedupKey"
)

var routingKey = regexp.MustCompile(`^[0-9A-Za-z]{32}$`)

// service is a send.Editor, whose messages are alerts, a send.ChangeRecorder and a send.Checker.
type service struct {
	env      send.Env
	name     string
	settings config.PagerDuty
}

// New is the send.Constructor of a PagerDuty integration.
func New(env send.Env, d config.Destination) (send.Destination, error) {
	s := &service{env, d.Name, *d.PagerDuty}
	_, err := s.routingKey()
	return send.Destination{Kind: Kind, Channel: s}, err
}

func (s *service) Limits() send.Limits {
	return send.Limits{
		PostInterval: time.Second, PageSize: pageSize,
		Edits: send.Rate{Account: "pagerduty:" + s.name, Interval: editInterval, Burst: 5},
	}
}

// Post opens an alert. If the finding has ended or is attended already, it pages nobody, but still closes or
// acknowledges what an earlier attempt may have opened.
func (s *service) Post(ctx context.Context, m send.Message) (send.Ref, error) {
	m.Ref = send.Ref{refKey: "syncsleuth-" + m.ID}
	return m.Ref, s.sendAll(ctx, m, transition(unknown, m))
}

func (s *service) Edit(ctx context.Context, m send.Message) error {
	return s.sendAll(ctx, m, transition(shown(m), m))
}

// Find has nothing to look for, since a second trigger with the same key opens no second alert.
func (*service) Find(context.Context, send.Message, time.Time) (send.Ref, error) { return nil, nil }

// Check resolves an alert that does not exist, which PagerDuty drops.
func (s *service) Check(ctx context.Context) (string, error) {
	err := s.call(ctx, alertPath, request{Action: resolve, DedupKey: "syncsleuth-doctor"})
	return "reachable, and the key is well formed; `syncsleuth notify test` opens an alert and resolves it", err
}

func (s *service) sendAll(ctx context.Context, m send.Message, actions []action) error {
	for _, a := range actions {
		r := request{}
		if a == trigger {
			r = alertRequest(m)
		}
		r.Action, r.DedupKey = a, m.Ref[refKey]
		if err := s.call(ctx, alertPath, r); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) routingKey() (string, error) {
	key, err := s.settings.RoutingKeyFrom.Read()
	if err == nil && !routingKey.MatchString(key) {
		return "", fmt.Errorf("%s does not hold an integration key, which is 32 letters and digits",
			s.settings.RoutingKeyFrom)
	}
	return key, err
}

func (s *service) call(ctx context.Context, path string, r request) (err error) {
	r.RoutingKey, err = s.routingKey()
	if err != nil {
		return err
	}
	body, err := json.Marshal(r)
	if err != nil {
		return send.Refused(err)
	}
	err = s.env.Client.Call(ctx, send.Request{
		Address: config.Address{URL: cmp.Or(s.settings.URL, defaultURL)}, Path: path,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: body, BodySecret: r.RoutingKey,
	})
	if throttled, ok := errors.AsType[send.ThrottledError](err); ok {
		return send.Throttled(max(throttled.After, minThrottled))
	}
	return err
}
