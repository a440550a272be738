package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// NotFoundError means that a query matches nothing.
type NotFoundError struct {
	// Sought names the kinds of thing that were searched, such as "run".
	Sought string
	Query  string
}

func (e NotFoundError) Error() string { return fmt.Sprintf("no %s is known as %q", e.Sought, e.Query) }

// AmbiguousError means that a query matches several things.
type AmbiguousError struct {
	Query string
	// Choices holds a query for each that matches it alone, sorted.
	Choices []string
}

func (e AmbiguousError) Error() string {
	const shown = 10
	list := strings.Join(e.Choices[:min(len(e.Choices), shown)], ", ")
	return fmt.Sprintf("%q fits %d things; choose one of %s", e.Query, len(e.Choices), list)
}

// minPrefix is the fewest leading characters that may stand for a whole id.
const minPrefix = 4

// Explain returns the history of a finding, by its id; of a run, by its id or [NAMESPACE/]NAME; of an Application, by
// [NAMESPACE/]NAME; or else of a commit. The prefixes finding/, run/, application/ and commit/ say which is meant. An
// Application's history goes back to since.
func Explain(ctx context.Context, b *bus.Bus, query string, since time.Time) (*History, error) {
	findings, err := Findings(ctx, b, time.Time{})
	if err != nil {
		return nil, err
	}
	s := &search{bus: b, findings: findings, since: since, name: strings.ToLower(strings.TrimSpace(query))}
	kinds, sought := []string{"finding", "run", "application", "commit"}, "finding, run, Application or commit"
	if kind, name, ok := strings.Cut(s.name, "/"); ok && slices.Contains(kinds, kind) {
		kinds, sought, s.name = []string{kind}, kind, name
	}
	finders := map[string]func(context.Context) ([]*scope, error){
		"finding":     s.matchFindings,
		"run":         s.matchRuns,
		"application": s.matchApplications,
		"commit":      s.matchCommits,
	}
	var matches []*scope
	for _, kind := range kinds {
		// A commit never makes an id or a name ambiguous.
		if kind == "commit" && len(matches) > 0 {
			break
		}
		found, err := finders[kind](ctx)
		if err != nil {
			return nil, err
		}
		matches = append(matches, found...)
		// Nothing else is named like a finding's whole id, and looking through the other streams takes time.
		if kind == "finding" && len(found) == 1 && found[0].exactQuery == "finding/"+s.name {
			break
		}
	}
	switch len(matches) {
	case 0:
		return nil, NotFoundError{Sought: sought, Query: query}
	case 1:
		return matches[0].read(ctx, b)
	default:
		return nil, ambiguous(query, matches)
	}
}

func ambiguous(query string, matches []*scope) error {
	var choices []string
	for _, m := range matches {
		choices = append(choices, m.exactQuery)
	}
	slices.Sort(choices)
	return AmbiguousError{Query: query, Choices: choices}
}

// search finds what a query may stand for. Each match is a scope.
type search struct {
	bus      *bus.Bus
	findings []event.Event
	name     string
	since    time.Time
}

func (s *search) isID(id string) bool {
	id = strings.ToLower(id)
	return id == s.name || len(s.name) >= minPrefix && strings.HasPrefix(id, s.name)
}

func (s *search) isNamed(namespace, name string) bool {
	// A run that is reported over HTTP can have capitals in its name.
	return strings.EqualFold(s.name, name) || strings.EqualFold(s.name, namespace+"/"+name)
}

func (s *search) matchFindings(context.Context) (matches []*scope, _ error) {
	for _, e := range s.findings {
		if f := e.Finding(); s.isID(f.GetId()) {
			sc := newScope("finding/"+f.GetId(), f.GetSummary(), e.Partition)
			sc.addFinding(e)
			sc.extendTo(f.GetFirstTime(), f.GetLastTime(), f.GetResolvedAt())
			for _, evidence := range f.GetEvidence() {
				sc.extendTo(evidence.GetTime())
			}
			matches = append(matches, sc)
		}
	}
	return matches, nil
}

// matchRuns matches only the latest of several runs that had the same name.
func (s *search) matchRuns(ctx context.Context) (matches []*scope, err error) {
	type identity struct{ partition, cluster, namespace, name string }
	last := map[identity]event.Event{}
	err = s.bus.Read(ctx, event.RunsStream, "", time.Time{}, func(e event.Event) error {
		run, _ := e.Data.(*v1.Run)
		o := run.GetObject()
		id := identity{e.Partition, e.Cluster, o.GetNamespace(), o.GetName()}
		known, _ := last[id].Data.(*v1.Run)
		wanted := s.isID(run.GetId()) || s.isNamed(id.namespace, id.name)
		older := run.GetQueuedAt().AsTime().Before(known.GetQueuedAt().AsTime())
		if wanted && !older {
			last[id] = e
		}
		return nil
	})
	for id, e := range last {
		run, _ := e.Data.(*v1.Run)
		sc := newScope("run/"+run.GetId(), fmt.Sprintf("Run %s/%s", id.namespace, id.name), e.Partition)
		sc.addRun(run)
		sc.addFindings(s.findings, func(f *v1.Finding) bool {
			return containsObject(f.GetAffected(), run.GetObject())
		})
		matches = append(matches, sc)
	}
	return matches, err
}

func (s *search) matchApplications(ctx context.Context) (matches []*scope, err error) {
	type identity struct {
		partition string
		namespacedName
	}
	found := map[identity]bool{}
	consider := func(e event.Event, namespace, name string) {
		if s.isNamed(namespace, name) {
			found[identity{e.Partition, namespacedName{namespace, name}}] = true
		}
	}
	for _, e := range s.findings {
		for _, app := range event.Applications(e.Finding()) {
			consider(e, app.GetNamespace(), app.GetName())
		}
	}
	filter := event.ActivityFilter("", "", event.ApplicationObserved)
	err = s.bus.Read(ctx, event.ActivityStream, filter, time.Time{}, func(e event.Event) error {
		app, _ := e.Data.(*v1.Application)
		consider(e, app.GetObject().GetRef().GetNamespace(), app.GetObject().GetRef().GetName())
		return nil
	})
	// Applications of the same name in several partitions share one history, since no query can tell them apart.
	scopes := map[namespacedName]*scope{}
	for id := range found {
		if sc := scopes[id.namespacedName]; sc != nil {
			sc.partition = ""
			continue
		}
		scopes[id.namespacedName] = newScope("application/"+id.String(), "Application "+id.String(), id.partition)
	}
	for app, sc := range scopes {
		sc.readFrom, sc.application = s.since, app
		sc.applications[app] = true
		sc.includeTargetingRuns = true
		sc.addFindings(s.findings, func(f *v1.Finding) bool {
			recent := f.GetResolvedAt() == nil || f.GetResolvedAt().AsTime().After(s.since)
			return recent && slices.Contains(applicationsOf(f), app)
		})
		matches = append(matches, sc)
	}
	return matches, err
}
