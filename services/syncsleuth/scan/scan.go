// Package scan runs the rules once, over a list of what clusters hold now or over kubectl's dump of one.
package scan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/watcher"
)

// Source is one cluster to scan.
type Source struct {
	Name string
	// List passes the cluster's events to emit, and returns a sentence for each thing that it could not read.
	List func(ctx context.Context, emit func(event.Event) error) (unread []string, err error)
}

// Cluster returns the source that lists a running cluster.
func Cluster(name string, access watcher.Access, cfg *config.Config) Source {
	opts := watcher.Options{Partition: config.DefaultPartition, Cluster: name, Access: access, Config: config.Fixed(cfg)}
	list := func(ctx context.Context, emit func(event.Event) error) ([]string, error) {
		return watcher.ListOnce(ctx, opts, emit)
	}
	return Source{Name: name, List: list}
}

// Dump returns the source that reads one cluster from files.
func Dump(paths ...string) Source {
	list := func(ctx context.Context, emit func(event.Event) error) ([]string, error) {
		return nil, watcher.Translate(ctx, watcher.OpenDump(paths...), config.DefaultPartition, config.DefaultCluster, emit)
	}
	return Source{Name: config.DefaultCluster, List: list}
}

// Report is what a scan found.
type Report struct {
	// Findings holds the open findings, the most severe first.
	Findings []*v1.Finding
	Clusters []*Coverage
	// LeftOut counts the findings that are about none of the selected Applications.
	LeftOut int
}

// Run analyzes all the sources together, so that a hub's Applications are joined with the clusters that they deploy
// to. A source that fails does not stop the others. A selector with any key narrows the report, not what is analyzed.
func Run(ctx context.Context, settings config.Analyzer, only config.ApplicationSelector, sources ...Source) *Report {
	return RunEach(ctx, settings, only, sources, func(event.Event) {})
}

// RunEach is Run, and also calls each with every event of the sources and of the analyzer, whatever the selector. The
// analyzer may change an event afterwards, so copy the data that you keep.
func RunEach(
	ctx context.Context, settings config.Analyzer, only config.ApplicationSelector, sources []Source,
	each func(event.Event),
) *Report {
	report := &Report{}
	open := map[string]*v1.Finding{}
	collect := func(output []event.Event) {
		for _, e := range output {
			each(e)
			switch f := e.Finding(); {
			case f == nil:
			case event.IsOpen(f):
				open[f.GetId()] = f
			default:
				delete(open, f.GetId())
			}
		}
	}
	var current *Coverage
	selected := map[*Coverage][]*v1.Application{}
	rules := analyzer.NewOffline(analyzer.OfflineOptions{
		Settings: settings,
		OnPanic:  func(err error) { current.Unread = append(current.Unread, err.Error()) },
	})
	for _, source := range sources {
		seen := newTally()
		current = &Coverage{Name: source.Name}
		unread, err := source.List(ctx, func(e event.Event) error {
			seen.add(e)
			each(e)
			collect(rules.Apply(e))
			return nil
		})
		if err != nil {
			current.Error = err.Error()
		} else {
			selected[current] = seen.selected(only)
			current.Applications, current.Runs = len(selected[current]), len(seen.runs)
			current.Unread = slices.Concat(current.Unread, unread, seen.missing())
		}
		report.Clusters = append(report.Clusters, current)
	}
	collect(rules.Finish())
	apps := slices.Concat(slices.Collect(maps.Values(selected))...)
	report.Findings = slices.DeleteFunc(slices.SortedFunc(maps.Values(open), mostSevereFirst), func(f *v1.Finding) bool {
		// A selector matches the nil Application only if it has no keys.
		return !match.Application(only, nil) && !concerns(f, apps...)
	})
	report.LeftOut = len(open) - len(report.Findings)
	for coverage, apps := range selected {
		coverage.Unexplained = unexplained(apps, report.Findings)
	}
	return report
}

// concerns reports whether a finding blames any of the Applications, or lists it as affected.
func concerns(f *v1.Finding, apps ...*v1.Application) bool {
	named := map[string]bool{}
	for _, app := range event.Applications(f) {
		named[app.GetNamespace()+"/"+app.GetName()] = true
	}
	for _, o := range f.GetAffected() {
		if o.GetKind() == "Application" {
			named[o.GetNamespace()+"/"+o.GetName()] = true
		}
	}
	return slices.ContainsFunc(apps, func(app *v1.Application) bool { return named[nameOf(app)] })
}

// Applications counts those that were scanned and selected.
func (r *Report) Applications() (n int) {
	for _, c := range r.Clusters {
		n += c.Applications
	}
	return n
}

// Gaps has a sentence for each cluster, or part of one, that was not scanned.
func (r *Report) Gaps() (gaps []string) {
	for _, c := range r.Clusters {
		if c.Error != "" {
			gaps = append(gaps, c.Name+" was not scanned: "+c.Error)
		}
		for _, unread := range c.Unread {
			gaps = append(gaps, c.Name+": "+unread)
		}
	}
	return gaps
}

func mostSevereFirst(a, b *v1.Finding) int {
	return cmp.Or(
		cmp.Compare(b.GetSeverity(), a.GetSeverity()),
		cmp.Compare(a.GetRule(), b.GetRule()),
		cmp.Compare(a.GetSummary(), b.GetSummary()),
		cmp.Compare(a.GetId(), b.GetId()),
	)
}

// AtLeast counts the findings of that severity or a higher one.
func (r *Report) AtLeast(severity v1.Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.GetSeverity() >= severity {
			n++
		}
	}
	return n
}
