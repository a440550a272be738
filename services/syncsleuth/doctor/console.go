package doctor

import (
	"context"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/console"
)

// checkConsole checks the console's settings. With none, it is for its own user, and there is nothing to check.
func (ch *checker) checkConsole(ctx context.Context) (checks []Check) {
	cfg := ch.Config.Console
	if err := console.CheckSecrets(cfg); err != nil {
		for line := range strings.Lines(err.Error()) {
			checks = append(checks, Check{
				Status: Failure, Text: strings.TrimSpace(line),
				Fix: "The console does not start without it. If it has it, give this command the console's environment.",
			})
		}
	} else if !cfg.IsLocal() || cfg.Extension != nil {
		checks = append(checks, Check{Status: OK, Text: "Its secrets can be read, and are long enough"})
	}
	if cfg.OIDC != nil {
		check := Check{Status: OK, Text: "The OIDC provider answers. It must allow the redirect URI " +
			strings.TrimRight(cfg.URL, "/") + "/auth/callback"}
		if err := console.CheckProvider(ctx, *cfg.OIDC); err != nil {
			check = Check{
				Status: Failure, Text: "Nobody can sign in: " + err.Error(),
				Fix: "Spell console.oidc.issuer as the provider does. For a private authority, set console.oidc.caFile.",
			}
		}
		checks = append(checks, check)
	}
	switch {
	case !cfg.IsLocal() && len(cfg.Access) == 0:
		checks = append(checks, Check{
			Status: Warning, Text: "No group is given a project, so people who sign in see nothing",
			Fix:     "Say who sees what in the configuration:",
			Snippet: "console:\n  access:\n    - groups: [GROUP]\n      projects: [PROJECT]",
		})
	case cfg.IsLocal() && cfg.URL != "":
		checks = append(checks, Check{
			Status: Note, Text: "Messages link to " + cfg.URL + ", and only the user who runs the console can sign in there",
			Fix: "For others, set console.oidc or console.proxy.",
		})
	}
	return checks
}
