package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The names of the destinations that environment variables define. Routes may use them.
const (
	// SlackDestination is SLACK_CHANNEL.
	SlackDestination = "slack"
	// SlackWebhookDestination is SLACK_WEBHOOK_URL.
	SlackWebhookDestination = "slack-webhook"
)

// TraceIDPlaceholder stands for the trace's id in Notifier.TraceURL.
const TraceIDPlaceholder = "{traceId}"

// minHeartbeat leaves time for every watcher and analyzer to be heard between two pings.
const minHeartbeat = 15 * time.Second

// minUnacknowledged is the least time that people get to acknowledge a finding.
const minUnacknowledged = time.Minute

var slackUser = regexp.MustCompile(`^[UW][A-Z0-9]{2,20}$`)

// Notifier is the `notifier` section.
type Notifier struct {
	// Slack sets up the bot that posts to channels.
	Slack Slack `yaml:"slack" json:"slack,omitzero"`
	// Destinations lists the places that findings can go to.
	Destinations []Destination `yaml:"destinations" json:"destinations,omitempty"`
	// Routes says which findings go where. Without routes, every destination gets warnings and above.
	Routes []Route `yaml:"routes" json:"routes,omitempty"`
	// Subscriptions lets teams pick a Slack channel by annotation.
	Subscriptions Subscriptions `yaml:"subscriptions" json:"subscriptions,omitzero"`
	// Shadow logs what would be sent, and sends nothing.
	Shadow bool `yaml:"shadow" json:"shadow,omitempty"`
	// TraceURL makes Slack messages link to their trace. Write {traceId} where the id goes.
	TraceURL string `yaml:"traceURL" json:"traceURL,omitempty"`
	// Heartbeat is a dead man's switch: a URL that is called only while the whole pipeline works.
	Heartbeat Heartbeat `yaml:"heartbeat" json:"heartbeat,omitzero"`
	// Summaries lists the weekly summaries that teams get.
	Summaries []Summary `yaml:"summaries" json:"summaries,omitempty"`
	// Git reports each deploy on its commit and its pull request.
	Git Git `yaml:"git" json:"git,omitzero"`
}

// Slack is the bot's account.
type Slack struct {
	// TokenFrom holds the bot token. The default is the environment variable SLACK_BOT_TOKEN.
	TokenFrom Secret `yaml:"tokenFrom" json:"tokenFrom,omitzero"`
	// APIURL replaces https://slack.com/api/. The default is the environment variable SLACK_API_URL.
	APIURL string `yaml:"apiURL" json:"apiURL,omitempty"`
	// AppTokenFrom holds an app-level token, which turns on buttons. The default is the environment variable
	// SLACK_APP_TOKEN.
	AppTokenFrom Secret `yaml:"appTokenFrom" json:"appTokenFrom,omitzero"`
	// MentionAuthors mentions the author of the commit behind a finding.
	MentionAuthors MentionAuthors `yaml:"mentionAuthors" json:"mentionAuthors,omitzero"`
}

// MentionAuthors says how to find a commit's author in Slack. Without either key, nobody is mentioned.
type MentionAuthors struct {
	// Users maps a Git host's login, or an e-mail address, to a Slack member ID such as U012AB3CD.
	Users map[string]string `yaml:"users" json:"users,omitempty"`
	// ByEmail looks up other authors by the commit's e-mail address. It needs the scopes users:read and
	// users:read.email.
	ByEmail bool `yaml:"byEmail" json:"byEmail,omitempty"`
}

// Route sends the findings that it matches to some destinations.
type Route struct {
	// Name is what `syncsleuth notify test --route` takes.
	Name string `yaml:"name" json:"name,omitempty"`
	// Match picks the findings. Without it, the route takes every warning and above.
	Match Match `yaml:"match" json:"match,omitzero" narrows:"true"`
	// To lists names of destinations.
	To []string `yaml:"to" json:"to,omitempty"`
	// Stop keeps a finding that matches from the routes below.
	Stop bool `yaml:"stop" json:"stop,omitempty"`
	// RemindAfter sends one reminder if nobody has acknowledged or silenced a finding for this long. At least 1m.
	RemindAfter Duration `yaml:"remindAfter" json:"remindAfter,omitzero"`
	// Escalate passes a finding on if nobody acknowledges or silences it.
	Escalate Escalate `yaml:"escalate" json:"escalate,omitzero"`
}

// Escalate passes a finding to more destinations.
type Escalate struct {
	// After is how long the finding must stay unacknowledged and unsilenced. At least 1m.
	After Duration `yaml:"after" json:"after,omitzero"`
	// To lists names of destinations.
	To []string `yaml:"to" json:"to,omitempty"`
}

// Match picks the findings that meet every key that is set, and any one value of a list. Values may hold the
// wildcards * and ?.
type Match struct {
	// Clusters lists the clusters where the problem shows.
	Clusters []string `yaml:"clusters" json:"clusters,omitempty"`
	// Namespaces lists namespaces of affected objects, or of the Applications at fault.
	Namespaces []string `yaml:"namespaces" json:"namespaces,omitempty"`
	// Projects lists Argo CD projects of the Applications at fault.
	Projects []string `yaml:"projects" json:"projects,omitempty"`
	// Applications lists the Applications at fault, as name or namespace/name.
	Applications []string `yaml:"applications" json:"applications,omitempty"`
	// Labels lists labels that one Application at fault must all have.
	Labels map[string]string `yaml:"labels" json:"labels,omitempty"`
	// Rules lists names of rules.
	Rules []string `yaml:"rules" json:"rules,omitempty"`
	// Causes lists names of causes.
	Causes []string `yaml:"causes" json:"causes,omitempty"`
	// Fingerprints lists fingerprints, each of which stands for one problem and its recurrences.
	Fingerprints []string `yaml:"fingerprints" json:"fingerprints,omitempty"`
	// Severities lists exact severities, in place of minSeverity.
	Severities []Severity `yaml:"severities" json:"severities,omitempty"`
	// MinSeverity is the lowest severity that matches. The default is warning.
	MinSeverity Severity `yaml:"minSeverity" json:"minSeverity,omitzero"`
}

// Subscriptions governs the annotation syncsleuth.io/slack-channel. It needs a bot token.
type Subscriptions struct {
	// Enabled set to false ignores all annotations.
	Enabled *bool `yaml:"enabled" json:"enabled,omitempty"`
	// ArgoCDNotifications also honours the annotations notifications.argoproj.io/subscribe.*.slack.
	ArgoCDNotifications bool `yaml:"argocdNotifications" json:"argocdNotifications,omitempty"`
	// Channels limits the channels that an annotation may pick. Names may hold the wildcards * and ?.
	Channels []string `yaml:"channels" json:"channels,omitempty" narrows:"true"`
	// MinSeverity is the lowest severity that subscribers get. The default is warning.
	MinSeverity Severity `yaml:"minSeverity" json:"minSeverity,omitzero"`
}

// Heartbeat is a URL of a service that raises the alarm when the calls stop.
type Heartbeat struct {
	Address `yaml:",inline"`
	// Interval is the time between calls, at least 15s. The default is 1m.
	Interval Duration `yaml:"interval" json:"interval,omitzero"`
}

func (n Notifier) validate() error {
	var problems []error
	var names, routes []string
	for i, d := range n.Destinations {
		if slices.Contains(names, d.Name) {
			err := fmt.Errorf("another destination is named %q", d.Name)
			problems = append(problems, errorAt(err, "destinations", strconv.Itoa(i), "name"))
		}
		names = append(names, d.Name)
	}
	names = append(names, SlackDestination, SlackWebhookDestination)
	for i, route := range n.Routes {
		if route.Name != "" && slices.Contains(routes, route.Name) {
			err := fmt.Errorf("another route is named %q", route.Name)
			problems = append(problems, errorAt(err, "routes", strconv.Itoa(i), "name"))
		}
		routes = append(routes, route.Name)
		problems = append(problems, allKnown(route.To, names, "routes", strconv.Itoa(i), "to"),
			allKnown(route.Escalate.To, names, "routes", strconv.Itoa(i), "escalate", "to"))
	}
	problems = append(problems, n.validateSummaries(names))
	if n.TraceURL != "" && (!IsHTTP(n.TraceURL) || !strings.Contains(n.TraceURL, TraceIDPlaceholder)) {
		err := errors.New("expected a URL such as https://jaeger.example.com/trace/{traceId}")
		problems = append(problems, errorAt(err, "traceURL"))
	}
	return errors.Join(problems...)
}

// allKnown returns an error for each destination in the list at a path that is not among the known ones.
func allKnown(list, known []string, path ...string) error {
	var problems []error
	for i, name := range list {
		if !slices.Contains(known, name) {
			err := fmt.Errorf("no destination is named %q: %s", name, Suggest(name, known))
			problems = append(problems, errorAt(err, append(slices.Clone(path), strconv.Itoa(i))...))
		}
	}
	return errors.Join(problems...)
}

// IsSlackUser reports whether text has the form of a Slack member ID.
func IsSlackUser(text string) bool { return slackUser.MatchString(text) }

func (m MentionAuthors) validate() error {
	var problems []error
	for _, author := range slices.Sorted(maps.Keys(m.Users)) {
		if !IsSlackUser(m.Users[author]) {
			err := errors.New("expected a member ID such as U012AB3CD: in Slack, open the profile and pick Copy member ID")
			problems = append(problems, errorAt(err, "users", author))
		}
	}
	return errors.Join(problems...)
}

func (s Slack) validate() error {
	if s.APIURL != "" && !IsHTTP(s.APIURL) {
		return errorAt(errNotHTTP, "apiURL")
	}
	return nil
}

func (r Route) validate() error {
	if len(r.To) == 0 && !r.Stop {
		return errors.New("list destinations under to, or set stop to drop what matches")
	}
	if len(r.To) == 0 && (r.RemindAfter != 0 || len(r.Escalate.To) > 0) {
		return errors.New("list destinations under to: nobody can acknowledge a finding that nobody is told of")
	}
	if r.RemindAfter.Or(minUnacknowledged) < minUnacknowledged {
		return errorAt(errors.New("must be at least 1m"), "remindAfter")
	}
	for i, name := range r.Escalate.To {
		if slices.Contains(r.To, name) {
			err := fmt.Errorf("%s gets the finding at once: to tell it again, set remindAfter", name)
			return errorAt(err, "escalate", "to", strconv.Itoa(i))
		}
	}
	return nil
}

func (e Escalate) validate() error {
	switch {
	case e.After == 0 && len(e.To) == 0:
		return nil
	case len(e.To) == 0:
		return errors.New("list destinations under to")
	case time.Duration(e.After) < minUnacknowledged:
		return errors.New("set after to at least 1m")
	}
	return nil
}

func (m Match) validate() error {
	if len(m.Severities) > 0 && m.MinSeverity != 0 {
		return errors.New("set either severities or minSeverity")
	}
	return nil
}

func (h Heartbeat) validate() error {
	if h == (Heartbeat{}) {
		return nil
	}
	if h.Interval.Or(minHeartbeat) < minHeartbeat {
		return errorAt(fmt.Errorf("must be at least %s", minHeartbeat), "interval")
	}
	return h.Address.validate()
}

var errNotHTTP = errors.New("expected a URL that starts with http:// or https://")

// IsHTTP reports whether text is an absolute http or https URL.
func IsHTTP(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
