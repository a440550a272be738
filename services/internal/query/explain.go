package query

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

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
	if _, err := b.JS.KeyValue(ctx, event.OpenFindingsBucket); errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, fmt.Errorf("read the open findings: %w", ErrNoAnalyzer)
	}
	return ExplainFrom(ctx, streams{b}, query, since)
}

// hexadecimal matches what can begin the id of a finding.
var hexadecimal = regexp.MustCompile(`^[0-9a-f]+$`)

// ExplainFrom is Explain for any Store.
func ExplainFrom(ctx context.Context, store Store, query string, since time.Time) (*History, error) {
	s := &search{store: store, since: since, name: strings.ToLower(strings.TrimSpace(query))}
	kinds, sought := []string{"finding", "run", "application", "commit"}, "finding, run, Application or commit"
	if kind, name, ok := strings.Cut(s.name, "/"); ok && slices.Contains(kinds, kind) {
		kinds, sought, s.name = []string{kind}, kind, name
	} else if !hexadecimal.MatchString(s.name) {
		kinds = kinds[1:]
	}
	if s.name == "" {
		return nil, NotFoundError{Sought: sought, Query: query}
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
		return matches[0].read(ctx, store)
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
	store Store
	name  string
	since time.Time
}

func (s *search) isID(id string) bool {
	id = strings.ToLower(id)
	return id == s.name || len(s.name) >= minPrefix && strings.HasPrefix(id, s.name)
}

func (s *search) isNamed(namespace, name string) bool {
	// A run that is reported over HTTP can have capitals in its name.
	return strings.EqualFold(s.name, name) || strings.EqualFold(s.name, namespace+"/"+name)
}

func (s *search) idTopic() Topic {
	return Topic{Kind: IDTopic, Name: s.name, Prefix: len(s.name) >= minPrefix}
}

// nameTopic leaves out the namespace, if the query has one.
func (s *search) nameTopic(kind TopicKind) Topic {
	return NewTopic(kind, ParseApplication(s.name).Name)
}

func (s *search) matchFindings(ctx context.Context) (matches []*scope, _ error) {
	findings, err := s.store.Findings(ctx, []Topic{s.idTopic()}, time.Time{})
	for _, e := range findings {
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
	return matches, err
}

// matchRuns matches only the latest of several runs that had the same name.
func (s *search) matchRuns(ctx context.Context) (matches []*scope, err error) {
	type identity struct{ partition, cluster, namespace, name string }
	last := map[identity]event.Event{}
	topics := []Topic{s.idTopic(), s.nameTopic(RunNameTopic), NewTopic(RunNameTopic, s.name)}
	err = s.store.Read(ctx, Selection{Stream: event.RunsStream, Topics: topics}, func(e event.Event) error {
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
		sc.run = run.GetObject()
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
	topics := []Topic{s.nameTopic(ApplicationTopic)}
	read := func(sel Selection) error {
		return s.store.Read(ctx, sel, func(e event.Event) error {
			_, app := revisionsOf(e)
			consider(e, app.namespace, app.name)
			return nil
		})
	}
	if err := read(Selection{Stream: event.ActivityStream, Type: event.ApplicationObserved, Topics: topics}); err != nil {
		return nil, err
	}
	// Old findings, and deploys, are read only for an Application that is no longer in the activity.
	since := s.since.Add(-storedSkew)
	if len(found) == 0 {
		since = time.Time{}
		if err := read(Selection{Stream: event.DeploysStream, Topics: topics}); err != nil {
			return nil, err
		}
	}
	findings, err := s.store.Findings(ctx, topics, since)
	for _, e := range findings {
		for _, app := range event.Applications(e.Finding()) {
			consider(e, app.GetNamespace(), app.GetName())
		}
	}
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
		sc.addFindings(findings, func(f *v1.Finding) bool {
			recent := f.GetResolvedAt() == nil || f.GetResolvedAt().AsTime().After(s.since)
			return recent && slices.Contains(applicationsOf(f), app)
		})
		matches = append(matches, sc)
	}
	return matches, err
}
