// Package doctor checks what syncsleuth depends on, and says which rules are blind and how to fix that. It changes
// nothing, and sends no message.
package doctor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/syncsleuth/syncsleuth/services/analyzer"
	"github.com/syncsleuth/syncsleuth/services/internal/argocdapi"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/watcher"
)

// Status is how a check went.
type Status string

// The statuses. A note is a choice that was left open, a warning limits what is seen, and a failure stops it.
const (
	OK      Status = "ok"
	Note    Status = "note"
	Warning Status = "warning"
	Failure Status = "failure"
)

// Check is the result of one check.
type Check struct {
	Status Status `json:"status"`
	Text   string `json:"text"`
	Fix    string `json:"fix,omitempty"`
	// Snippet belongs to the fix, and is there to be pasted.
	Snippet string `json:"snippet,omitempty"`
	// Blinds lists the rules that see nothing because of this, and Limits those that see less.
	Blinds []string `json:"blinds,omitempty"`
	Limits []string `json:"limits,omitempty"`
}

// Section is the checks of one part.
type Section struct {
	// Name is cluster, permissions, argocd, destinations, nats, notifications, console or rules.
	Name   string  `json:"name"`
	Checks []Check `json:"checks"`
}

// Report is the result of all checks.
type Report struct {
	Sections []Section `json:"sections"`
}

// Count returns the number of checks with a status. The section on rules only repeats what the others found.
func (r Report) Count(status Status) (n int) {
	for _, section := range r.Sections {
		for _, check := range section.Checks {
			if check.Status == status && section.Name != "rules" {
				n++
			}
		}
	}
	return n
}

// Options describes the installation to check.
type Options struct {
	Config             *config.Config
	Rules              []*analyzer.Rule
	Partition, Cluster string
	// Access says how the watcher reaches its cluster. Its error is a failed check.
	Access func() (watcher.Access, error)
	// ArgoCD returns the client for diffs, or nil if none was asked for. Its error is a failed check.
	ArgoCD func() (*argocdapi.Client, error)
	// Connect reaches NATS. NATSGiven says that someone named it, so that it is expected to run.
	Connect   func(context.Context) (*bus.Bus, error)
	NATSGiven bool
}

// timeout bounds all checks, which run at the same time. Listing a large cluster is what takes longest.
const timeout = 2 * time.Minute

// checker runs the checks of one call of Run.
type checker struct {
	Options
	// ruleNames holds the names of all rules.
	ruleNames []string
}

// Run makes every check. It skips one only if what it depends on, such as the cluster, cannot be reached.
func Run(ctx context.Context, opts Options) Report {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ch := &checker{Options: opts}
	for _, r := range opts.Rules {
		ch.ruleNames = append(ch.ruleNames, r.Name)
	}
	var (
		parts         sync.WaitGroup
		cluster       clusterChecks
		pipeline      pipelineChecks
		notifications []Check
		console       []Check
	)
	parts.Go(func() { cluster = ch.checkCluster(ctx) })
	parts.Go(func() { pipeline = ch.checkPipeline(ctx) })
	parts.Go(func() { notifications = ch.checkNotifications(ctx) })
	parts.Go(func() { console = ch.checkConsole(ctx) })
	parts.Wait()
	sections := []Section{
		{"cluster", cluster.server},
		{"permissions", cluster.permissions},
		{"argocd", cluster.argocd},
		{"destinations", ch.checkDestinations(cluster.inventory, pipeline.watched)},
		{"nats", pipeline.checks},
		{"notifications", notifications},
		{"console", console},
	}
	sections = append(sections, Section{"rules", ch.checkRules(sections)})
	return Report{slices.DeleteFunc(sections, func(s Section) bool { return len(s.Checks) == 0 })}
}
