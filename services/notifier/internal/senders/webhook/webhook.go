// Package webhook posts finding events as structured CloudEvents, signed as Standard Webhooks prescribes.
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	minKeyBytes, maxKeyBytes = 24, 64
	// maxBody is the default limit of nginx, which stands in front of many receivers.
	maxBody = 1 << 20
)

type sender struct {
	send.Env
	settings config.Webhook
}

// New is the send.Constructor of a webhook.
func New(env send.Env, d config.Destination) (send.Destination, error) {
	s := &sender{env, *d.Webhook}
	if _, err := s.sign(nil); err != nil {
		return send.Destination{}, err
	}
	return send.Destination{Kind: "webhook", Sender: s}, s.request().Verify()
}

func (s *sender) request() send.Request {
	return send.Request{Address: s.settings.Address, Token: s.settings.TokenFrom}
}

// Send posts one event. Its webhook-id is the same on every attempt, by every replica.
func (s *sender) Send(ctx context.Context, e event.Event, _ send.LastSent) error {
	body, err := s.marshal(e)
	if err != nil {
		return send.Refused(err)
	}
	id, timestamp := "msg_"+event.Hash(e.Partition, e.ID), strconv.FormatInt(time.Now().Unix(), 10)
	signatures, err := s.sign(append([]byte(id+"."+timestamp+"."), body...))
	if err != nil {
		return err
	}
	request := s.request()
	request.Body = body
	request.Header = http.Header{
		"Content-Type":      {event.ContentType},
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {timestamp},
	}
	if signatures != "" {
		request.Header.Set("Webhook-Signature", signatures)
	}
	return s.Client.Call(ctx, request)
}

// marshal writes the event, with its finding's page in the extension attribute pageurl.
func (s *sender) marshal(e event.Event) ([]byte, error) {
	page := s.PageURL(e.Finding().GetId())
	if page == "" {
		return event.MarshalWithin(e, maxBody)
	}
	quoted, err := json.Marshal(page)
	if err != nil {
		return nil, err
	}
	attribute := fmt.Appendf(nil, `"pageurl":%s,`, quoted)
	body, err := event.MarshalWithin(e, maxBody-len(attribute))
	if err != nil {
		return nil, err
	}
	return slices.Insert(body, len("{"), attribute...), nil
}

func (s *sender) sign(content []byte) (string, error) {
	var signatures []string
	for _, source := range s.settings.SigningKeysFrom {
		secret, err := source.Read()
		if err != nil {
			return "", err
		}
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) < minKeyBytes || len(key) > maxKeyBytes {
			return "", fmt.Errorf("%s must hold whsec_ and %d to %d bytes in base64", source, minKeyBytes, maxKeyBytes)
		}
		mac := hmac.New(sha256.New, key)
		mac.Write(content)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	return strings.Join(signatures, " "), nil
}
