package index

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

func (r reader) Findings(
	ctx context.Context, filter query.FindingFilter, request query.PageRequest,
) (page query.Page[query.Finding], _ error) {
	first, until := "", resolvedUntil(filter.ResolvedSince)
	switch filter.State {
	case query.OpenFindings:
		until = resolvedRank
	case query.ResolvedFindings:
		first = resolvedRank
	case query.AllFindings:
	default:
		return page, fmt.Errorf("%w: the state of a finding is not %q", query.ErrInvalid, filter.State)
	}
	searched, err := searchWords(filter.Search)
	if err != nil {
		return page, err
	}
	r.x.refresh(ctx, r.x.acks, r.x.silences)
	return read(ctx, r, func(v *view) (query.Page[query.Finding], error) {
		lists := v.withWords(v.findingLists(filter), findingTable, searched)
		page, err := paginate(request,
			func(from string) iter.Seq2[string, query.Finding] {
				return v.findings(max(first, from), until, lists...)
			},
			func(f query.Finding) bool { return matchesFilter(filter, f.Finding()) && findingHasWords(f, searched) })
		v.annotate(page.Items)
		return page, err
	})
}

// resolvedUntil returns the place where the findings begin that were resolved before a time.
func resolvedUntil(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return resolvedRank + newestFirst(since.Add(-time.Nanosecond))
}

// findingLists returns lists whose intersection holds at least the findings that are seen and that match.
func (v *view) findingLists(filter query.FindingFilter) []union {
	lists := []union{v.ofApplications(findingTable)}
	if !v.access.All() {
		lists[0] = append(lists[0], v.inNamespaces(findingTable, ofRuns, namespaceKind))
	}
	if filter.Application != "" {
		lists = append(lists, v.named(findingTable, filter.Application))
	}
	if filter.Severity != v1.Severity_SEVERITY_UNSPECIFIED {
		lists = v.narrow(lists, findingTable, severityKind, filter.Severity.String())
	}
	lists = v.narrow(lists, findingTable, projectKind, filter.Project)
	lists = v.narrow(lists, findingTable, clusterKind, filter.Cluster)
	lists = v.narrow(lists, findingTable, ruleKind, filter.Rule)
	return append(lists, v.matcherLists(filter.Match)...)
}

// matcherLists returns a list for each key of a matcher, except for labels and for patterns that select very much.
func (v *view) matcherLists(m config.Match) (lists []union) {
	var severities []string
	for _, severity := range m.Severities {
		severities = append(severities, v1.Severity(severity).String())
	}
	for kind, patterns := range map[string][]string{
		projectKind: m.Projects, clusterKind: m.Clusters, ruleKind: m.Rules, causeKind: m.Causes,
		fingerprintKind: m.Fingerprints, matchedNamespaceKind: m.Namespaces, severityKind: severities,
	} {
		if terms, few := atMost(maxCompletions, v.matching(findingTable, kind, patterns)); few && patterns != nil {
			lists = append(lists, v.postings(findingTable, terms...))
		}
	}
	var named union
	for _, pattern := range m.Applications {
		if strings.ContainsAny(pattern, wildcards) {
			return lists
		}
		named = append(named, v.named(findingTable, pattern))
	}
	if named != nil {
		lists = append(lists, named)
	}
	return lists
}

func matchesFilter(filter query.FindingFilter, f *v1.Finding) bool {
	wanted := query.ParseApplication(filter.Application)
	isWanted := func(app *v1.ApplicationRef) bool {
		return allows(filter.Project, app.GetProject()) && (filter.Application == "" || wanted.Selects(query.KeyOf(app)))
	}
	return allows(filter.Cluster, f.GetCluster()) && allows(filter.Rule, f.GetRule()) &&
		allows(filter.Severity, f.GetSeverity()) && match.Finding(filter.Match, f) &&
		(filter.Project+filter.Application == "" || slices.ContainsFunc(event.Applications(f), isWanted))
}

// findings yields what is seen of the findings in all the lists, with their places.
func (v *view) findings(from, until string, lists ...union) iter.Seq2[string, query.Finding] {
	return func(yield func(string, query.Finding) bool) {
		for order := range walk(v.ctx, from, until, lists...) {
			e, seen := v.scope(findingTable.at(v.transaction, order))
			if seen != none && !yield(order, query.Finding{Event: e, Partial: seen == part}) {
				return
			}
		}
	}
}

// annotate adds what people have done about some findings, and their commits.
func (v *view) annotate(findings []query.Finding) {
	silences := slices.DeleteFunc(v.silences(), func(s silence.Silence) bool { return !s.InForce() })
	for i := range findings {
		f, data := &findings[i], findings[i].Finding()
		if last := v.lastAck(*f); last != nil && last.Active() {
			f.Ack = last
		}
		for _, source := range data.GetSources() {
			f.Commits = v.addCommit(f.Commits, source.GetRepository(), source.GetRevision())
		}
		if !event.IsOpen(data) {
			continue
		}
		for _, s := range silences {
			if match.Finding(s.Match(), data) {
				f.Silences = append(f.Silences, s)
			}
		}
		f.Silenced = f.Silences.Covering(data, match.Whole(data)) != ""
		for i, s := range f.Silences {
			if !v.access.Covers(s.Match()) {
				f.Silences[i] = silence.Silence{ID: s.ID, Until: s.Until}
			}
		}
	}
}

// someoneElse stands for a name that may be that of another project's member.
const someoneElse = "someone"

func (v *view) lastAck(f query.Finding) *ack.Ack {
	last := valueOf[ack.Ack](v.keyed(v.x.acks, event.Token(f.Finding().GetId())))
	if last == nil || !f.Partial {
		return last
	}
	seen := &ack.Ack{Finding: last.Finding, By: someoneElse, At: last.At, RemovedAt: last.RemovedAt}
	if last.RemovedBy != "" {
		seen.RemovedBy = someoneElse
	}
	return seen
}

// addCommit adds what the Git host has said of a commit, unless the list has that already.
func (v *view) addCommit(list []commits.Commit, repoURL, commit string) []commits.Commit {
	key := commits.Key(repoURL, commit)
	if key == "" {
		return list
	}
	found := valueOf[commits.Commit](v.keyed(v.x.commits, key))
	if found == nil {
		return list
	}
	// Another project may spell the repository differently, and the address is only for the notifier.
	found.RepoURL, found.AuthorEmail = repoURL, ""
	isListed := func(c commits.Commit) bool { return c.Revision == found.Revision && c.Key() == key }
	if slices.ContainsFunc(list, isListed) {
		return list
	}
	return append(list, *found)
}

func (r reader) Finding(ctx context.Context, id string) (*query.FindingDetail, error) {
	r.x.refresh(ctx, r.x.acks, r.x.silences, r.x.deliveries)
	return read(ctx, r, func(v *view) (*query.FindingDetail, error) {
		var found []query.Finding
		for _, f := range v.findings("", "", v.withID(findingTable, id)) {
			found = append(found, f)
		}
		f, err := theOne(found, "finding", id, func(f query.Finding) string { return f.Finding().GetId() })
		if err != nil {
			return nil, err
		}
		found = []query.Finding{f}
		v.annotate(found)
		detail := &query.FindingDetail{Finding: found[0], LastAck: v.lastAck(f), History: v.scopedHistory(f)}
		if f.Partial {
			return detail, nil
		}
		prefix := event.Token(f.Finding().GetId()) + "."
		for destination := range v.withPrefix(r.x.deliveries.keys, prefix) {
			if entry := v.delivery(prefix+string(destination), f.Event); entry != nil {
				detail.Deliveries = append(detail.Deliveries, *entry)
			}
		}
		return detail, nil
	})
}

// withID is what has an id, or one that begins with it.
func (v *view) withID(tb *table, id string) union {
	topic := query.NewTopic(query.IDTopic, strings.TrimSpace(id))
	topic.Prefix = len(topic.Name) >= minID
	return v.withTopics(tb, topic)
}

// theOne returns the first thing that has an id, or else the only one whose id begins with it.
func theOne[T any](found []T, kind, id string, idOf func(T) string) (one T, _ error) {
	var choices []string
	for _, candidate := range found {
		if strings.EqualFold(idOf(candidate), strings.TrimSpace(id)) || len(found) == 1 {
			return candidate, nil
		}
		choices = append(choices, kind+"/"+idOf(candidate))
	}
	if len(found) == 0 {
		return one, query.NotFoundError{Sought: kind, Query: id}
	}
	slices.Sort(choices)
	return one, query.AmbiguousError{Query: id, Choices: choices}
}

// findingHistory returns the last events of a finding, the last first.
func (v *view) findingHistory(id string) (records []*record) {
	var previous []byte
	for version := range findingTable.history(v.transaction, keyText(id)) {
		// The stream and the bucket of open findings have the same event.
		if number := version[:8]; !bytes.Equal(number, previous) {
			previous = number
			if r := findingTable.load(v.transaction, string(version)); r != nil {
				records = append(records, r)
			}
		}
		if len(records) == query.MaxHistory {
			break
		}
	}
	return records
}

// scopedHistory leaves out the events that changed only what is hidden.
func (v *view) scopedHistory(f query.Finding) (history []event.Event) {
	var previous *v1.Finding
	for _, r := range slices.Backward(v.findingHistory(f.Finding().GetId())) {
		e, seen := v.scope(r)
		if seen == none {
			continue
		}
		state := proto.CloneOf(e.Finding())
		state.Revision, state.LastTime = 0, nil
		if seen == whole || !proto.Equal(state, previous) {
			history = append(history, e)
		}
		previous = state
	}
	return history
}
