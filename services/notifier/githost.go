package notifier

import (
	"context"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/lease"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost"
)

// reportToGitHosts sets commit statuses and writes comments until ctx ends.
func (n *notifier) reportToGitHosts(ctx context.Context, held *lease.Lease) {
	githost.Run(ctx, githost.Options{
		Bus: n.Bus, Config: n.Config, Lease: held, Clock: n.clock, RequestTimeout: n.requestTimeout,
	})
}

// CheckGitHosts signs in to each Git host, and reads each repository that is listed by name. It writes nothing.
func CheckGitHosts(ctx context.Context, settings config.Git) (results []Result) {
	for _, result := range githost.Check(ctx, settings) {
		results = append(results, Result(result))
	}
	return results
}
