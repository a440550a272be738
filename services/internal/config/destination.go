package config

import (
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	destinationName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	channelID       = regexp.MustCompile(`^[CG][A-Z0-9]*[0-9][A-Z0-9]*$`)
	channelName     = regexp.MustCompile(`^[\p{L}\p{N}_-][\p{L}\p{M}\p{N}._-]*$`)
)

const (
	// minChannelID is the length of the shortest IDs that Slack has issued.
	minChannelID   = 9
	maxChannelName = 80
)

// Destination is a place that findings go to. Set its name and one other key.
type Destination struct {
	// Name is what routes call it.
	Name string `yaml:"name" json:"name"`
	// Slack posts to a channel as the bot, and keeps each message up to date.
	Slack *SlackChannel `yaml:"slack" json:"slack,omitempty"`
	// SlackWebhook posts through an incoming webhook, which can neither edit nor recover a message.
	SlackWebhook *SlackWebhook `yaml:"slackWebhook" json:"slackWebhook,omitempty"`
	// Teams posts Adaptive Cards through a Microsoft Teams workflow.
	Teams *Teams `yaml:"teams" json:"teams,omitempty"`
	// PagerDuty triggers, acknowledges and resolves alerts through the Events API v2.
	PagerDuty *PagerDuty `yaml:"pagerDuty" json:"pagerDuty,omitempty"`
	// Webhook posts each finding event as a CloudEvent.
	Webhook *Webhook `yaml:"webhook" json:"webhook,omitempty"`
	// Alertmanager keeps an alert firing for each open finding.
	Alertmanager *Alertmanager `yaml:"alertmanager" json:"alertmanager,omitempty"`
	// Terminal prints to standard output. Write it as `terminal: {}`.
	Terminal *Terminal `yaml:"terminal" json:"terminal,omitempty"`
}

// SlackChannel is a channel that the bot is a member of.
type SlackChannel struct {
	// Channel is a name, such as deploys, or an ID, such as C0123456789.
	Channel string `yaml:"channel" json:"channel"`
}

// SlackWebhook is an incoming webhook.
type SlackWebhook struct {
	// URLFrom holds the webhook's URL, which is a secret.
	URLFrom Secret `yaml:"urlFrom" json:"urlFrom"`
}

// Teams is a workflow that posts the cards it is sent to a channel or a chat.
type Teams struct {
	// URLFrom holds the workflow's URL, which is a secret.
	URLFrom Secret `yaml:"urlFrom" json:"urlFrom"`
}

// PagerDuty is one Events API v2 integration of a service.
type PagerDuty struct {
	// RoutingKeyFrom holds the integration key, of 32 characters.
	RoutingKeyFrom Secret `yaml:"routingKeyFrom" json:"routingKeyFrom"`
	// URL replaces https://events.pagerduty.com. An account in the EU needs https://events.eu.pagerduty.com.
	URL string `yaml:"url" json:"url,omitempty"`
	// ChangeEvents set to false sends no deploys.
	ChangeEvents *bool `yaml:"changeEvents" json:"changeEvents,omitempty"`
}

// Webhook is an HTTP endpoint that takes structured CloudEvents.
type Webhook struct {
	Address `yaml:",inline"`
	// SigningKeysFrom holds Standard Webhooks secrets, each whsec_ and 24 to 64 bytes in base64. List two to rotate.
	SigningKeysFrom []Secret `yaml:"signingKeysFrom" json:"signingKeysFrom,omitempty"`
	// TokenFrom holds a bearer token.
	TokenFrom Secret `yaml:"tokenFrom" json:"tokenFrom,omitzero"`
}

// Alertmanager is one Prometheus Alertmanager. Give its base URL, without /api/v2.
type Alertmanager struct {
	Address `yaml:",inline"`
	// TokenFrom holds a bearer token.
	TokenFrom Secret `yaml:"tokenFrom" json:"tokenFrom,omitzero"`
	// Labels are added to every alert.
	Labels map[string]string `yaml:"labels" json:"labels,omitempty"`
}

// Terminal is the notifier's standard output.
type Terminal struct{}

// Address is a URL, given in the open or as a secret.
type Address struct {
	// URL is for an address that holds no secret.
	URL string `yaml:"url" json:"url,omitempty"`
	// URLFrom holds an address that does, such as one with a password or a key in it.
	URLFrom Secret `yaml:"urlFrom" json:"urlFrom,omitzero"`
}

// Read returns the URL. Its errors never show it.
func (a Address) Read() (string, error) {
	if a.URL != "" {
		return a.URL, nil
	}
	address, err := a.URLFrom.Read()
	if err == nil && !IsHTTP(address) {
		return "", fmt.Errorf("%s: %w", a.URLFrom, errNotHTTP)
	}
	return address, err
}

// Channel returns the one spelling of a Slack channel: its ID, or # and its name in lower case. It refuses anything
// else, such as a URL or a user.
func Channel(text string) (string, error) {
	text = strings.TrimSpace(text)
	if len(text) >= minChannelID && channelID.MatchString(text) {
		return text, nil
	}
	name := strings.ToLower(strings.TrimPrefix(text, "#"))
	if utf8.RuneCountInString(name) > maxChannelName || !channelName.MatchString(name) {
		return "", errors.New("expected the name or the ID of a Slack channel")
	}
	return "#" + name, nil
}

func (d Destination) validate() error {
	if !destinationName.MatchString(d.Name) {
		const problem = "a destination needs a name of up to 63 ASCII letters, digits, dots, dashes and underscores"
		return errorAt(errors.New(problem), "name")
	}
	if d.Key() == "" {
		others := slices.DeleteFunc(DestinationKeys(), func(key string) bool { return key == "terminal" })
		return fmt.Errorf("set exactly one of %s and `terminal: {}`", strings.Join(others, ", "))
	}
	return nil
}

// DestinationKeys returns the keys that each stand for a kind of destination. They are the pointers of Destination.
func DestinationKeys() (keys []string) {
	for field := range reflect.TypeFor[Destination]().Fields() {
		if field.Type.Kind() == reflect.Pointer {
			keys = append(keys, field.Tag.Get("yaml"))
		}
	}
	return keys
}

// Key returns the one of DestinationKeys that is set, or "" if none or several are.
func (d Destination) Key() string {
	var set []string
	for field, value := range reflect.ValueOf(d).Fields() {
		if value.Kind() == reflect.Pointer && !value.IsNil() {
			set = append(set, field.Tag.Get("yaml"))
		}
	}
	if len(set) != 1 {
		return ""
	}
	return set[0]
}

func (s SlackChannel) validate() error {
	if s.Channel == "" {
		return errors.New("channel is empty (a name that starts with # needs quotes)")
	}
	if _, err := Channel(s.Channel); err != nil {
		return errorAt(err, "channel")
	}
	return nil
}

func (s SlackWebhook) validate() error {
	if s.URLFrom.IsZero() {
		return errors.New("set urlFrom")
	}
	return nil
}

func (t Teams) validate() error {
	if t.URLFrom.IsZero() {
		return errors.New("set urlFrom")
	}
	return nil
}

func (p PagerDuty) validate() error {
	switch {
	case p.RoutingKeyFrom.IsZero():
		return errors.New("set routingKeyFrom")
	case strings.Contains(p.URL, "/v2/"):
		return errorAt(errors.New("give the host alone, such as https://events.eu.pagerduty.com"), "url")
	case p.URL != "":
		return Address{URL: p.URL}.validate()
	}
	return nil
}

func (a Alertmanager) validate() error {
	for name := range a.Labels {
		if !variableName.MatchString(name) {
			return errorAt(errors.New("a label's name may hold only letters, digits and underscores"), "labels", name)
		}
	}
	return a.Address.validate()
}

func (a Address) validate() error {
	if (a.URL == "") == a.URLFrom.IsZero() {
		return errors.New("set either url or urlFrom")
	}
	if a.URL != "" && !IsHTTP(a.URL) {
		return errorAt(errNotHTTP, "url")
	}
	if u, err := url.Parse(a.URL); err == nil && u.User != nil {
		return errorAt(errors.New("a URL with a user or a password is a secret: use urlFrom"), "url")
	}
	return nil
}
