package demo

import (
	"context"
	"io"
	"os"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier"
)

// Notify runs a notifier whose one destination discards its messages, so that the pages have deliveries to show. It
// removes Slack's variables from this process's environment, where a notifier would find them.
func Notify(ctx context.Context, b *bus.Bus) error {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(strings.ToUpper(name), "SLACK_") {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	everything := config.Match{MinSeverity: config.Severity(v1.Severity_SEVERITY_INFO)}
	cfg := config.Config{Notifier: config.Notifier{
		Destinations:  []config.Destination{{Name: "demo", Terminal: &config.Terminal{}}},
		Routes:        []config.Route{{Match: everything, To: []string{"demo"}, Stop: true}},
		Subscriptions: config.Subscriptions{Enabled: new(false)},
	}}
	return notifier.Run(ctx, notifier.Options{Bus: b, Config: config.Fixed(&cfg), Ready: func() {}, Terminal: io.Discard})
}
