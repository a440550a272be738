package index

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"iter"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// reader is the query.Reader of one Access.
type reader struct {
	x      *Index
	access query.Access
}

// view is the index as one Access sees it at one time. Every event leaves it through scope.
type view struct {
	viewer
	*transaction
	ctx context.Context
	// only, if it has a name, hides the Applications of the same name in other clusters.
	only query.ApplicationKey
}

func read[T any](ctx context.Context, r reader, fn func(*view) (T, error)) (result T, _ error) {
	r.x.file.queried.Store(true)
	err := r.x.file.View(func(tx *bolt.Tx) (err error) {
		v := &view{viewer: viewer{x: r.x, access: r.access}, transaction: r.x.begin(tx), ctx: ctx}
		result, err = fn(v)
		return cmp.Or(ctx.Err(), v.err, err)
	})
	if err != nil {
		var nothing T
		return nothing, err
	}
	return result, nil
}

// scope returns a record's event with only what is seen of it. The record may be nil, and its data is changed.
func (v *view) scope(r *record) (event.Event, share) {
	if r == nil {
		return event.Event{}, none
	}
	e, seen := r.Event, v.share(r.Event)
	if seen == none || v.isNamesake(e) {
		return event.Event{}, none
	}
	if v.access.All() {
		return e, seen
	}
	isHidden := func(target string) bool { return !v.seesTarget(e, target) }
	switch data := e.Data.(type) {
	case *v1.Finding:
		v.scopeReferences(data)
		if seen == part {
			e = v.partOf(e)
		}
	case *v1.Deploy:
		v.scopeFailure(data.GetFailure())
	case *v1.Run:
		data.Targets = slices.DeleteFunc(data.Targets, isHidden)
	case *v1.RunObservation:
		data.Run, data.LogTail = &v1.Run{Id: data.GetRun().GetId(), Object: data.GetRun().GetObject()}, nil
	}
	return e, seen
}

// partOf makes a new finding of the fields that say nothing of any one Application, and of the Applications that are
// seen. Texts are not edited, since there is no telling what they quote.
func (v *viewer) partOf(e event.Event) event.Event {
	f := e.Finding()
	apps := slices.DeleteFunc(slices.Clone(event.Applications(f)), func(app *v1.ApplicationRef) bool {
		return !v.seesRef(e, app)
	})
	subject := "Application " + apps[0].GetName()
	if len(apps) > 1 {
		subject = fmt.Sprintf("%d of your Applications", len(apps))
	}
	seen := &v1.Finding{
		Id: f.GetId(), Fingerprint: f.GetFingerprint(), Revision: f.GetRevision(), Rule: f.GetRule(), Cause: f.GetCause(),
		Severity: f.GetSeverity(), Confidence: f.GetConfidence(), Standing: f.GetStanding(), Count: uint32(len(apps)),
		FirstTime: f.GetFirstTime(), LastTime: f.GetLastTime(), Resolution: f.GetResolution(), ResolvedAt: f.GetResolvedAt(),
		Supersedes: f.GetSupersedes(), SupersededBy: f.GetSupersededBy(), Cluster: apps[0].GetCluster(),
		Summary: fmt.Sprintf("%s concerns %s, and others that you may not see.", kindOf(f.GetRule(), f.GetCause()), subject),
	}
	event.SetApplications(seen, apps)
	return event.Event{
		ID: e.ID, Type: e.Type, Time: e.Time, Partition: e.Partition, Cluster: seen.GetCluster(), Data: seen,
	}
}

func kindOf(rule, cause string) string {
	if cause == "" {
		return "A problem of the kind " + rule
	}
	return "A problem of the kind " + rule + " (" + cause + ")"
}

// scopeReferences removes what a finding says of other findings that are hidden.
func (v *view) scopeReferences(f *v1.Finding) {
	f.Supersedes = slices.DeleteFunc(f.Supersedes, func(id string) bool { return !v.seesFinding(id) })
	successor := f.GetSupersededBy()
	if successor == "" {
		return
	}
	if !v.quotesWhole(successor, f.GetResolutionReason()) {
		f.ResolutionReason = "Another finding explains it."
	}
	if !v.seesFinding(successor) {
		f.SupersededBy = ""
	}
}

// scopeFailure removes what a deploy repeats of a finding that is not seen whole.
func (v *view) scopeFailure(failure *v1.DeployFailure) {
	id := failure.GetFindingId()
	if id == "" {
		return
	}
	if !v.quotesWhole(id, failure.GetSummary()) {
		failure.Summary = kindOf(failure.GetRule(), failure.GetCause()) + " made it fail."
	}
	if !v.seesFinding(id) {
		failure.FindingId = ""
	}
}

func (v *view) seesFinding(id string) bool {
	r := findingTable.last(v.transaction, keyText(id))
	return r != nil && v.share(r.Event) != none
}

// quotesWhole reports whether a text repeats the summary of an event of a finding that is seen whole.
func (v *view) quotesWhole(id, text string) bool {
	for _, r := range v.findingHistory(id) {
		summary := r.Finding().GetSummary()
		quotes := text == summary || strings.HasSuffix(text, " explains it: "+summary)
		if quotes && v.share(r.Event) == whole {
			return true
		}
	}
	return false
}

// isNamesake reports whether an event is of another Application with the name of the only one that is wanted.
func (v *view) isNamesake(e event.Event) bool {
	if v.only.Name == "" {
		return false
	}
	var keys []query.ApplicationKey
	switch data := e.Data.(type) {
	case *v1.Application:
		keys = append(keys, applicationKey(e))
	case interface{ GetApplication() *v1.ApplicationRef }:
		keys = append(keys, keyOfRef(e, data.GetApplication()))
	case *v1.Finding:
		for _, app := range event.Applications(data) {
			keys = append(keys, keyOfRef(e, app))
		}
	case *v1.Workload:
		for _, app := range v.trackers(e, data.GetObject()) {
			keys = append(keys, app.key)
		}
	}
	anywhere := query.ApplicationKey{Namespace: v.only.Namespace, Name: v.only.Name}
	return slices.ContainsFunc(keys, anywhere.Selects) && !slices.ContainsFunc(keys, v.only.Selects)
}

// wildcards are the characters that make a pattern more than a name.
const wildcards = `*?[\`

// matching yields the terms of a kind whose texts match a pattern.
func (v *view) matching(tb *table, kind string, patterns []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, pattern := range patterns {
			wildcard := strings.IndexAny(pattern, wildcards)
			if wildcard < 0 {
				if !yield(term(kind, pattern)) {
					return
				}
				continue
			}
			for found := range v.terms(tb, kind+pattern[:wildcard]) {
				if match.Value([]string{pattern}, found[len(kind):]) && !yield(found) {
					return
				}
			}
		}
	}
}

// inProjects is what has a term of a kind that names a project of the Access.
func (v *view) inProjects(tb *table, kind string) union {
	return v.postings(tb, slices.Collect(v.matching(tb, kind, v.access.Projects()))...)
}

// ofApplications holds at least the things of a table that belong to Applications that are seen.
func (v *view) ofApplications(tb *table) union {
	if v.access.All() {
		return v.postings(tb, everything)
	}
	if app, narrowed := v.access.Application(); narrowed {
		return v.named(tb, app.Name)
	}
	return v.inProjects(tb, projectKind)
}

// named is what concerns an Application that is given as [NAMESPACE/]NAME, or one of the same name.
func (v *view) named(tb *table, application string) union {
	return v.withTopics(tb, query.NewTopic(query.ApplicationTopic, query.ParseApplication(application).Name))
}

// narrow adds the list of a term, unless its text is empty.
func (v *view) narrow(lists []union, tb *table, kind, text string) []union {
	if text == "" {
		return lists
	}
	return append(lists, v.postings(tb, term(kind, text)))
}

// events yields what is seen of the things in all the lists, with their places.
func (v *view) events(tb *table, from, until string, lists ...union) iter.Seq2[string, event.Event] {
	return func(yield func(string, event.Event) bool) {
		for order := range walk(v.ctx, from, until, lists...) {
			if e, seen := v.scope(tb.at(v.transaction, order)); seen != none && !yield(order, e) {
				return
			}
		}
	}
}

// paginate takes one page of the items that list yields from a place on, and that keep accepts.
func paginate[T any](
	request query.PageRequest, list func(from string) iter.Seq2[string, T], keep func(T) bool,
) (page query.Page[T], _ error) {
	from, err := base64.RawURLEncoding.DecodeString(request.Token)
	if err != nil || len(from) > 2*maxKeyText || len(from) > 0 && from[len(from)-1] != 0 {
		return page, fmt.Errorf("%w: the page token is not one that a list gave", query.ErrInvalid)
	}
	size, err := pageSize(request)
	if err != nil {
		return page, err
	}
	last := ""
	for order, item := range list(string(from)) {
		if !keep(item) {
			continue
		}
		if len(page.Items) == size {
			page.Next = base64.RawURLEncoding.EncodeToString([]byte(after(last)))
			break
		}
		page.Items, last = append(page.Items, item), order
	}
	return page, nil
}

func pageSize(request query.PageRequest) (int, error) {
	if request.Size < 0 {
		return 0, fmt.Errorf("%w: the size of a page cannot be negative", query.ErrInvalid)
	}
	return min(cmp.Or(request.Size, query.DefaultPageSize), query.MaxPageSize), nil
}

// allows reports whether a field of a filter is empty, or has the value.
func allows[T comparable](field, value T) bool {
	var empty T
	return field == empty || field == value
}
