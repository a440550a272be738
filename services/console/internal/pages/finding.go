package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/internal/timechart"
)

// findingDetail is a finding with what happened around it.
type findingDetail struct {
	*query.FindingDetail
	F     *v1.Finding
	Chart *timechart.Chart
	// ChartProblem says why the chart has only the evidence.
	ChartProblem string
	Runs         []*v1.Run
	// Note is what the form held when it was refused.
	Note string
}

func (v *view) loadFinding() (*findingDetail, error) {
	detail, err := v.reader.Finding(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	d := &findingDetail{FindingDetail: detail, F: detail.Event.Finding()}
	// The proof and the fix are worth showing even while the events around them cannot be read.
	var lanes []query.Lane
	if history, err := v.reader.Explain(v.ctx, "finding/"+d.F.GetId(), time.Time{}); err != nil {
		_, _, d.ChartProblem = v.describe(err)
	} else {
		lanes, d.Runs = history.Timeline.Lanes(), runsIn(history)
	}
	d.Chart = v.chart(lanes, []*v1.Finding{d.F})
	return d, nil
}

func (v *view) chart(lanes []query.Lane, findings []*v1.Finding) *timechart.Chart {
	return timechart.New(lanes, findings, timechart.Options{Zone: v.zone, FindingLink: findingLink, LaneLink: laneLink})
}

func (v *view) finding() error {
	d, err := v.loadFinding()
	if err != nil {
		return err
	}
	d.Note = v.r.PostFormValue("note")
	changes := query.FindingsChanged | query.SilencesChanged | query.DeliveriesChanged
	return v.show(page{Title: d.F.GetSummary(), Section: consoleurl.Home, Changes: changes, Body: v.findingPage(d)})
}

func (v *view) acknowledge() error {
	_, err := v.Actions.Acknowledge(v.ctx, v.viewer, v.r.PathValue("id"), v.r.PostFormValue("note"))
	return v.backToFinding(err, "acknowledged")
}

func (v *view) unacknowledge() error {
	return v.backToFinding(v.Actions.Unacknowledge(v.ctx, v.viewer, v.r.PathValue("id")), "unacknowledged")
}

func (v *view) backToFinding(err error, confirmation string) error {
	v.path = consoleurl.Finding(v.r.PathValue("id"))
	if err != nil {
		v.refuse(err)
		return v.finding()
	}
	return v.done(v.path, confirmation)
}

func (v *view) evidenceLayout(f *v1.Finding) string {
	from, to := timeOf(f.GetFirstTime()), timeOf(f.GetFirstTime())
	for _, e := range f.GetEvidence() {
		if at := timeOf(e.GetTime()); at.After(to) {
			to = at
		} else if !at.IsZero() && at.Before(from) {
			from = at
		}
	}
	return v.clockLayout(from, to)
}

func snippetOf(fix *v1.Fix) string { return strings.Join(termtext.SnippetLines(fix), "\n") }

// hasFix is false for a finding that was wrong or is part of another, since its fix would mislead.
func hasFix(f *v1.Finding) bool {
	return !termtext.Withdrawn(f) && (len(f.GetFix().GetSteps()) > 0 || f.GetFix().GetSnippet() != "")
}

func (d *findingDetail) commit(source *v1.SourceRevision) commits.Commit {
	return commitOf(d.Commits, source.GetRepository(), source.GetRevision())
}

// argoCDLinkOf returns the link of a finding's Application, if it has just one.
func (v *view) argoCDLinkOf(f *v1.Finding) string {
	if apps := f.GetApplications(); len(apps) == 1 {
		return v.argoCDLink(apps[0].GetLink(), query.KeyOf(apps[0]))
	}
	return ""
}

// silenceLink leads to a silence of this one problem, and of its recurrences.
func silenceLink(f *v1.Finding) string {
	return address(newSilencePath, "matchers", "fingerprint="+f.GetFingerprint())
}

// happening is a line of a finding's history.
type happening struct {
	Time time.Time
	Text string
}

// activity lists how a finding changed and what people did about it, in order of time.
func (d *findingDetail) activity() (list []happening) {
	var before *v1.Finding
	for _, e := range d.History {
		f := e.Finding()
		switch {
		case !event.IsOpen(f):
			list = append(list, happening{timeOf(f.GetResolvedAt()), "Resolved as " + termtext.State(f)})
		case before == nil && e.Type == event.FindingOpened:
			list = append(list, happening{e.Time, "Opened as " + severityOf(f)})
		case before != nil && f.GetSeverity() != before.GetSeverity():
			list = append(list, happening{e.Time, "Became " + severityOf(f)})
		case before != nil && causeOf(f) != causeOf(before):
			list = append(list, happening{e.Time, "The cause became " + causeOf(f)})
		}
		before = f
	}
	if a := d.LastAck; a != nil {
		list = append(list, happening{a.At, "Acknowledged by " + cmp.Or(a.By, "someone")})
		if !a.RemovedAt.IsZero() {
			list = append(list, happening{a.RemovedAt, "Taken back by " + cmp.Or(a.RemovedBy, "someone")})
		}
	}
	for _, s := range d.Silences {
		if !s.Created.IsZero() {
			list = append(list, happening{s.Created, "Silenced by " + cmp.Or(s.Author, "someone")})
		}
	}
	for _, delivery := range d.Deliveries {
		if !delivery.Told.IsZero() {
			list = append(list, happening{delivery.Told, "Sent to " + delivery.Destination})
		}
		if delivery.ResentBy != "" {
			text := fmt.Sprintf("Resent to %s by %s", delivery.Destination, delivery.ResentBy)
			list = append(list, happening{delivery.ResentAt, text})
		}
	}
	slices.SortStableFunc(list, func(a, b happening) int { return a.Time.Compare(b.Time) })
	return list
}
