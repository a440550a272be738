package doctor

import (
	"context"
	"slices"

	"github.com/syncsleuth/syncsleuth/services/notifier"
)

func (ch *checker) checkNotifications(ctx context.Context) (checks []Check) {
	results, err := notifier.Check(ctx, ch.Config.Notifier)
	if err != nil {
		return []Check{{Status: Failure, Text: capitalize(err)}}
	}
	for _, r := range slices.Concat(results, notifier.CheckGitHosts(ctx, ch.Config.Notifier.Git)) {
		if r.Err != nil {
			checks = append(checks, Check{Status: Failure, Text: r.Subject + ": " + r.Err.Error()})
		} else {
			checks = append(checks, Check{Status: OK, Text: r.Subject + ": " + r.Detail})
		}
	}
	if len(results) == 0 {
		checks = append(checks, Check{
			Status: Note, Text: "This environment and configuration name no destination, so findings would only be printed",
			Fix: "Set SLACK_BOT_TOKEN and SLACK_CHANNEL, or pass the notifier's --config.",
		})
	}
	if ch.Config.Notifier.Shadow {
		checks = append(checks, Check{
			Status: Warning,
			Text:   "Shadow mode is on, so nothing is sent",
			Fix:    "Remove notifier.shadow from the configuration.",
		})
	}
	return checks
}
