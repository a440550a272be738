package receiver

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// The environment variables that set up Slack without a configuration file.
const (
	TokenVariable    = "SLACK_BOT_TOKEN"
	AppTokenVariable = "SLACK_APP_TOKEN"
	ChannelVariable  = "SLACK_CHANNEL"
	WebhookVariable  = "SLACK_WEBHOOK_URL"
	APIVariable      = "SLACK_API_URL"
)

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// addEnvironment adds the destinations that variables define, and a last route for the destinations that need one. It
// copies the slices that it extends, since the configuration is shared.
func (r *Router) addEnvironment() error {
	r.Slack.APIURL = cmp.Or(r.Slack.APIURL, variable(APIVariable))
	if r.Slack.APIURL != "" && !config.IsHTTP(r.Slack.APIURL) {
		return errors.New(APIVariable + " must start with http:// or https://")
	}
	if r.Slack.TokenFrom.IsZero() && variable(TokenVariable) != "" {
		r.Slack.TokenFrom.Env = TokenVariable
	}
	if r.Slack.AppTokenFrom.IsZero() && variable(AppTokenVariable) != "" {
		r.Slack.AppTokenFrom.Env = AppTokenVariable
	}
	added, err := environmentDestinations()
	if err != nil {
		return err
	}

	last := config.Route{Name: "default"}
	if len(r.Destinations)+len(added) == 0 {
		added = append(added, config.Destination{Name: "terminal", Terminal: &config.Terminal{}})
		r.OnlyTerminal = true
		last.Match.MinSeverity = config.Severity(v1.Severity_SEVERITY_INFO)
	}
	if len(r.Routes) == 0 {
		for _, d := range r.Destinations {
			last.To = append(last.To, d.Name)
		}
	}
	for _, d := range added {
		if slices.ContainsFunc(r.Destinations, func(other config.Destination) bool { return other.Name == d.Name }) {
			continue
		}
		r.Destinations = append(slices.Clip(r.Destinations), d)
		named := func(route config.Route) bool {
			return slices.Contains(slices.Concat(route.To, route.Escalate.To), d.Name)
		}
		if !slices.ContainsFunc(r.Routes, named) {
			last.To = append(last.To, d.Name)
		}
	}
	if len(last.To) > 0 {
		r.Routes = append(slices.Clip(r.Routes), last)
	}
	return nil
}

func environmentDestinations() (destinations []config.Destination, err error) {
	if channel := variable(ChannelVariable); channel != "" {
		if _, err := config.Channel(channel); err != nil {
			return nil, fmt.Errorf("%s: %w", ChannelVariable, err)
		}
		destinations = append(destinations, config.Destination{
			Name: config.SlackDestination, Slack: &config.SlackChannel{Channel: channel},
		})
	}
	if variable(WebhookVariable) != "" {
		destinations = append(destinations, config.Destination{
			Name:         config.SlackWebhookDestination,
			SlackWebhook: &config.SlackWebhook{URLFrom: config.Secret{Env: WebhookVariable}},
		})
	}
	return destinations, nil
}
