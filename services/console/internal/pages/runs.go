package pages

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

var runStatuses = []choice{
	{"", "Any status"}, {"failed", "Failed"}, {"aborted", "Aborted"}, {"running", "Running"}, {"queued", "Queued"},
	{"paused", "Paused"}, {"passed", "Passed"},
}

func (v *view) runs() error {
	status, err := v.chosen("status", runStatuses)
	if err != nil {
		return err
	}
	filter := query.RunFilter{
		Cluster: v.param("cluster"), Namespaces: strings.Fields(v.param("namespace")),
		Status: v1.RunStatus(v1.RunStatus_value["RUN_STATUS_"+strings.ToUpper(status)]),
	}
	list, err := v.reader.Runs(v.ctx, filter, v.pageRequest())
	if err != nil {
		return err
	}
	clusters, err := v.clusters()
	if err != nil {
		return err
	}
	runs := make([]*v1.Run, len(list.Items))
	for i, e := range list.Items {
		runs[i], _ = e.Data.(*v1.Run)
	}
	body := v.runsPage(runs, list.Next, clusters)
	return v.show(page{Title: "Runs", Section: runsPath, Changes: query.RunsChanged, Body: body})
}

// runsIn returns the last state of a history's latest runs, the latest first.
func runsIn(h *query.History) []*v1.Run {
	const most = 20
	last := map[string]*v1.Run{}
	for _, e := range h.Events {
		if run, ok := e.Data.(*v1.Run); ok && run.GetRevision() >= last[run.GetId()].GetRevision() {
			last[run.GetId()] = run
		}
	}
	runs, _ := first(slices.SortedFunc(maps.Values(last), func(a, b *v1.Run) int {
		return cmp.Or(timeOf(b.GetQueuedAt()).Compare(timeOf(a.GetQueuedAt())), cmp.Compare(a.GetId(), b.GetId()))
	}), most)
	return runs
}

type runDetail struct {
	*query.RunDetail
	Logs query.Logs
	// LogProblem says why the log could not be read.
	LogProblem string
}

func (v *view) run() error {
	after, err := strconv.ParseUint(cmp.Or(v.param("after"), "0"), 10, 64)
	if err != nil {
		return fmt.Errorf("%w: the place in the log must be a number", query.ErrInvalid)
	}
	detail, err := v.reader.Run(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	d := runDetail{RunDetail: detail}
	if d.Logs, err = v.reader.Logs(v.ctx, query.LogRequest{Run: d.Run.GetId(), After: after}); err != nil {
		_, _, d.LogProblem = v.describe(err)
	}
	// The last lines of a log can arrive a little after the result.
	finished := timeOf(d.Run.GetFinishedAt())
	growing := (finished.IsZero() || v.now.Sub(finished) < time.Minute) && !d.Logs.More && v.RecordedUntil.IsZero()
	return v.show(page{
		Title: runName(d.Run), Section: runsPath, Changes: query.RunsChanged | query.FindingsChanged, Poll: growing,
		Body: v.runPage(d),
	})
}

func runName(run *v1.Run) string {
	return cmp.Or(run.GetWorkflow(), run.GetObject().GetName(), run.GetId())
}

func runStatus(run *v1.Run) string { return event.EnumName(run.GetStatus(), "RUN_STATUS_") }

// failureOf says in one line what went wrong with a run, if anything did.
func failureOf(run *v1.Run) string {
	failure := run.GetFailure()
	if failure == nil {
		return ""
	}
	text := capital(strings.ReplaceAll(event.EnumName(failure.GetCause(), "FAILURE_CAUSE_"), "-", " "))
	if failure.GetStep() != "" {
		text = fmt.Sprintf("%s in the step “%s”", text, event.StepName(run, failure.GetStep()))
	}
	return strings.Replace(text, "Step failed in", "Failed in", 1)
}

// took returns how long something lasted, or has lasted so far.
func (v *view) took(start, end time.Time) string {
	if start.IsZero() {
		return unknown
	}
	return length(cmp.Or(end, v.latest()).Sub(start))
}

// stepRow is a step with its bar. Left and Width are shares of the whole run.
type stepRow struct {
	*v1.Step
	Title, Word, Took string
	Depth             int
	Left, Width       float64
}

func (v *view) stepRows(run *v1.Run) (rows []stepRow) {
	from := cmp.Or(timeOf(run.GetQueuedAt()), timeOf(run.GetStartedAt()))
	to := cmp.Or(timeOf(run.GetFinishedAt()), v.latest())
	share := func(at time.Time) float64 {
		return min(max(at.Sub(from).Seconds()/max(to.Sub(from).Seconds(), 0.001), 0), 1)
	}
	var add func(step *v1.Step, fallback string, depth int)
	add = func(step *v1.Step, fallback string, depth int) {
		start, end := timeOf(step.GetStartedAt()), cmp.Or(timeOf(step.GetFinishedAt()), to)
		row := stepRow{
			Step: step, Title: cmp.Or(step.GetName(), fallback), Took: v.took(start, end), Depth: depth,
			Word: event.EnumName(max(step.GetStatus(), v1.StepStatus_STEP_STATUS_QUEUED), "STEP_STATUS_"),
		}
		if !start.IsZero() {
			row.Left, row.Width = share(start), max(share(end)-share(start), 0.001)
		}
		rows = append(rows, row)
		for _, child := range step.GetChildren() {
			add(child, child.GetRef(), depth+1)
		}
	}
	if run.GetInitialization() != nil {
		add(run.GetInitialization(), "Initialization", 0)
	}
	for _, step := range run.GetSteps() {
		add(step, step.GetRef(), 0)
	}
	return rows
}

// note says what else there is to know of a step.
func (r stepRow) note() string {
	var parts []string
	if r.GetExitCode() != 0 {
		parts = append(parts, fmt.Sprint("Exit code ", r.GetExitCode()))
	}
	if r.GetOptional() {
		parts = append(parts, "Optional")
	}
	if r.GetNegative() {
		parts = append(parts, "Meant to fail")
	}
	if r.GetMessage() != "" {
		parts = append(parts, r.GetMessage())
	}
	return strings.Join(parts, " · ")
}

func stepTitle(run *v1.Run, ref string) string {
	if ref == "" {
		return "Initialization"
	}
	return event.StepName(run, ref)
}
