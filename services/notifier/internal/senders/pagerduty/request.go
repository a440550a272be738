package pagerduty

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/wording"
)

const (
	maxSummary = 1024
	// maxText keeps each of the details readable, and a request far below PagerDuty's 512 KB.
	maxText  = 16_000
	maxLinks = 5
)

// request is an alert event or, without an action, a change event.
type request struct {
	RoutingKey string   `json:"routing_key"`
	Action     action   `json:"event_action,omitempty"`
	DedupKey   string   `json:"dedup_key,omitempty"`
	Payload    *payload `json:"payload,omitempty"`
	Links      []link   `json:"links,omitempty"`
}

type payload struct {
	Summary   string    `json:"summary"`
	Source    string    `json:"source"`
	Severity  string    `json:"severity,omitempty"`
	Timestamp time.Time `json:"timestamp,omitzero"`
	Component string    `json:"component,omitempty"`
	Group     string    `json:"group,omitempty"`
	Class     string    `json:"class,omitempty"`
	Details   details   `json:"custom_details"`
}

type details struct {
	Finding  string `json:"finding,omitempty"`
	Findings string `json:"findings,omitempty"`
	Evidence string `json:"evidence,omitempty"`
	Fix      string `json:"fix,omitempty"`
	Explain  string `json:"explain,omitempty"`

	Deploy  string `json:"deploy,omitempty"`
	Project string `json:"project,omitempty"`
	Sources string `json:"sources,omitempty"`
	User    string `json:"user,omitempty"`
}

type link struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

func (r *request) addLink(address, label string) {
	if config.IsHTTP(address) && len(r.Links) < maxLinks {
		r.Links = append(r.Links, link{address, line(label)})
	}
}

func alertRequest(m send.Message) request {
	var r request
	r.addLink(m.PageURL, wording.PageLabel(m))
	if m.Finding == nil {
		r.Payload = digestPayload(m)
		return r
	}
	f, sent := m.Finding, send.AsSent(m.Finding)
	r.Payload = &payload{
		Summary: line(cmp.Or(wording.Summary(f), f.GetRule())), Source: line(cmp.Or(f.GetCluster(), "syncsleuth")),
		Severity: event.SeverityName(f.GetSeverity()), Timestamp: f.GetFirstTime().AsTime(),
		Component: line(sent.Application), Group: line(sent.Project), Class: line(f.GetRule()),
		Details: details{
			Finding: line(f.GetId()), Evidence: inert(wording.Body(m, maxText)),
			Fix: fix(m), Explain: wording.ExplainCommand(m),
		},
	}
	if commit := m.Commit; commit != nil && commit.PullRequest != nil {
		r.addLink(commit.PullRequest.URL, wording.PullRequestLabel(commit.PullRequest))
	} else if commit != nil {
		r.addLink(commit.URL, wording.CommitLabel(commit))
	}
	r.addLink(m.TraceURL, "Trace")
	for _, app := range f.GetApplications() {
		r.addLink(app.GetLink(), wording.LinkLabel(app))
	}
	return r
}

func digestPayload(m send.Message) *payload {
	worst := slices.MaxFunc(m.Digest.All, wording.ByUrgency)
	return &payload{
		Summary: line(wording.Headline(m) + ": " + wording.Totals(m.Digest)), Source: "syncsleuth", Class: "digest",
		Severity: event.SeverityName(worst.GetSeverity()),
		Details: details{
			Findings: inert(wording.List(m, maxText)), Explain: wording.DigestHint(m.Digest) + wording.ExplainCommand(m),
		},
	}
}

// fix returns the fix as text. It is empty if it would have to be changed or cut, since people paste from it.
func fix(m send.Message) string {
	whole := m.Finding.GetFix()
	lines := wording.Fit(slices.Concat(whole.GetSteps(), whole.GetSideEffects()), maxText)
	for i := range lines {
		lines[i] = inert(lines[i])
	}
	snippet := strings.Join(termtext.SnippetLines(whole), "\n")
	if inert(snippet) != snippet || len(snippet) > maxText {
		return ""
	}
	at := min(termtext.SnippetStep(whole)+1, len(whole.GetSteps()))
	return strings.TrimSpace(strings.Join(slices.Insert(lines, at, snippet), "\n"))
}

// PagerDuty links the addresses that it finds in text, and passes text on to chats.
var (
	address = regexp.MustCompile(`(?i)://|\bwww\.`)
	mention = regexp.MustCompile(`\B@\w|<[!#]`)
)

// inert breaks addresses and mentions visibly, as in https[:]//example.com and [@]here.
func inert(text string) string {
	text = address.ReplaceAllStringFunc(text, strings.NewReplacer(":", "[:]", ".", "[.]").Replace)
	return mention.ReplaceAllStringFunc(text, strings.NewReplacer("@", "[@]", "<", "[<]").Replace)
}

func line(text string) string { return wording.Cut(inert(termtext.Clean(text)), maxSummary) }
