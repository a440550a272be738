package index

import (
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// resolvedRank begins the place of a resolved finding. That of an open one begins with less.
const resolvedRank = "r"

var findingTable = &table{
	postings: "findings", versions: "finding versions",
	source:   func(x *Index) *source { return x.findings },
	identify: func(r *record) (string, uint64) { return r.Finding().GetId(), uint64(r.Finding().GetRevision()) },
	rank: func(r *record) string {
		f := r.Finding()
		if !event.IsOpen(f) {
			return resolvedRank + newestFirst(r.stored)
		}
		return string([]byte{'9' - byte(min(max(f.GetSeverity(), 0), 9))}) + newestFirst(f.GetLastTime().AsTime())
	},
	rankSize: 9,
	keys:     findingKeys,
	summarize: func(r *record) []byte {
		if !isOfRuns(r.Finding()) {
			return []byte{}
		}
		return []byte(namespaceOf(r.Event, r.Finding().GetAffected()[0]).String())
	},
	changed: func(t *transaction, before, after *record) {
		t.recount(before, after, (*memory).changeFinding)
		t.notice(query.FindingsChanged, before, after)
	},
}

// findingKeys must cover the finding as any Access sees it, since a list is then filtered by what is seen.
func findingKeys(r *record, order string) []string {
	f := r.Finding()
	terms := append(topicTerms(r.Event),
		term(clusterKind, f.GetCluster()), term(ruleKind, f.GetRule()), term(severityKind, f.GetSeverity().String()),
		term(causeKind, f.GetCause()), term(fingerprintKind, f.GetFingerprint()))
	for _, namespace := range event.Namespaces(f) {
		terms = append(terms, term(matchedNamespaceKind, namespace))
	}
	for _, app := range event.Applications(f) {
		terms = append(terms, term(matchedNamespaceKind, app.GetNamespace()))
	}
	var byID []string
	for _, project := range projectsOf(f) {
		terms, byID = append(terms, term(projectKind, project)), append(byID, term(projectByIDKind, project))
	}
	if apps := event.Applications(f); len(apps) > 1 {
		for _, app := range apps {
			terms = append(terms, term(clusterKind, app.GetCluster()))
			for _, word := range words(app.GetCluster()) {
				terms = append(terms, wordKind+word)
			}
		}
	}
	if isOfRuns(f) {
		place := namespaceOf(r.Event, f.GetAffected()[0]).String()
		terms = append(terms, ofRuns, term(namespaceKind, place))
		byID = append(byID, ofRunsByID, term(namespaceByIDKind, place))
	}
	for _, word := range findingWords(f) {
		terms = append(terms, wordKind+word)
	}
	return append(postingsOf(terms, order), postingsOf(byID, keyText(f.GetId()))...)
}

// projectsOf returns the projects of a finding's Applications, sorted.
func projectsOf(f *v1.Finding) (projects []string) {
	for _, app := range event.Applications(f) {
		projects = append(projects, app.GetProject())
	}
	slices.Sort(projects)
	return slices.Compact(projects)
}

// openFinding returns the event in a record of the bucket of open findings, or nil.
func openFinding(r *record) *record {
	if r == nil {
		return nil
	}
	e, ok := query.DecodeOpenFinding(r.value)
	if !ok {
		return nil
	}
	return &record{Event: e, seq: r.seq, stored: r.stored}
}

// separator sorts before any character of a name, so that joined names sort as the names do.
const separator = "\x01"

var deployTable = &table{
	postings: "deploys", versions: "deploy versions",
	source: func(x *Index) *source { return x.deploys },
	identify: func(r *record) (string, uint64) {
		return r.Deploy().GetId() + separator + r.Partition + separator + r.Cluster, uint64(r.Deploy().GetSequence())
	},
	rank:     func(r *record) string { return newestFirst(r.Deploy().GetStartedAt().AsTime()) },
	rankSize: 8,
	keys: func(r *record, order string) []string {
		d := r.Deploy()
		return postingsOf(append(topicTerms(r.Event), term(partitionKind, r.Partition),
			term(projectKind, d.GetApplication().GetProject()), term(stateKind, event.OutcomeName(d.GetOutcome()))), order)
	},
	summarize: func(r *record) []byte { return encodeSummary(query.SummarizeDeploy(r.Event)) },
	changed: func(t *transaction, before, after *record) {
		t.recount(before, after, func(m *memory, r *record, sign int) {
			m.deploys.Change(new(query.SummarizeDeploy(r.Event)), sign)
		})
		t.notice(query.DeploysChanged, before, after)
	},
}

var runTable = &table{
	postings: "runs", versions: "run versions",
	source:   func(x *Index) *source { return x.runs },
	identify: func(r *record) (string, uint64) { return r.Subject(), runOf(r.Event).GetRevision() },
	rank:     func(r *record) string { return newestFirst(runOf(r.Event).GetQueuedAt().AsTime()) },
	rankSize: 8,
	keys: func(r *record, order string) []string {
		run := runOf(r.Event)
		return postingsOf(append(topicTerms(r.Event), term(clusterKind, r.Cluster), term(stateKind, run.GetStatus().String()),
			term(namespaceKind, namespaceOf(r.Event, run.GetObject()).String()), finishedTerm(run.GetFinishedAt())), order)
	},
	summarize: func(r *record) []byte { return []byte(namespaceOf(r.Event, runOf(r.Event).GetObject()).String()) },
	changed:   func(t *transaction, before, after *record) { t.notice(query.RunsChanged, before, after) },
}

func runOf(e event.Event) *v1.Run {
	run, _ := e.Data.(*v1.Run)
	return run
}

var applicationTable = &table{
	postings: "applications", versions: "application versions",
	source: func(x *Index) *source { return x.activity },
	identify: func(r *record) (string, uint64) {
		key := applicationKey(r.Event)
		return strings.Join([]string{key.Name, key.Namespace, key.Cluster, r.Partition}, separator), 0
	},
	rank: func(*record) string { return "" },
	keys: func(r *record, order string) []string {
		app := applicationOf(r.Event)
		terms := []string{
			term(projectKind, app.GetProject()), term(clusterKind, r.Cluster), term(stateKind, app.GetHealth()),
			topicTerm(query.NewTopic(query.ApplicationTopic, app.GetObject().GetRef().GetName())),
		}
		for _, word := range words(app.GetObject().GetRef().GetName()) {
			terms = append(terms, wordKind+word)
		}
		return postingsOf(terms, order)
	},
	changed: func(t *transaction, before, after *record) {
		t.recount(before, after, (*memory).changeApplication)
		t.notice(query.ApplicationsChanged, before, after)
	},
}

func applicationOf(e event.Event) *v1.Application {
	app, _ := e.Data.(*v1.Application)
	return app
}

func applicationKey(e event.Event) query.ApplicationKey {
	ref := applicationOf(e).GetObject().GetRef()
	return query.ApplicationKey{Cluster: e.Cluster, Namespace: ref.GetNamespace(), Name: ref.GetName()}
}

// These two have only postings: the activity by topic, in stored order, and the deliveries by state, in that of keys.
var (
	activityTable = &table{postings: "activity"}
	deliveryTable = &table{postings: "deliveries"}
)

// recount takes one state of a thing out of the memory, with the sign -1, and puts the next in, with 1.
func (t *transaction) recount(before, after *record, change func(m *memory, r *record, sign int)) {
	t.updates = append(t.updates, func(m *memory) {
		if before != nil {
			change(m, before, -1)
		}
		if after != nil {
			change(m, after, 1)
		}
	})
}
