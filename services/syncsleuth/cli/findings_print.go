package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// shortFindingID leaves room for the rest of a line. explain takes the start of an id.
const shortFindingID = 8

// writeFindings writes a table of one line a finding where lines may be of any length, as in a pipe. No terminal is
// wide enough for that, so there each finding gets a few lines.
func writeFindings(w io.Writer, findings []query.Finding, style termtext.Style, now time.Time) error {
	switch {
	case len(findings) == 0:
		_, err := fmt.Fprintln(w, "No findings.")
		return err
	case style.Width == 0:
		return findingsTable(findings, now).Write(w, style)
	}
	var b bytes.Buffer
	for i, f := range findings {
		if i > 0 {
			b.WriteByte('\n')
		}
		writeFinding(&b, f, style, now)
	}
	_, err := b.WriteTo(w)
	return err
}

func findingsTable(findings []query.Finding, now time.Time) *termtext.Table {
	table := termtext.NewTable("ID", "STATE", "SEVERITY", "RULE", "COUNT", "LAST",
		"AGE", "CAUSE", "APPLICATION", "PROJECT", "CLUSTER", "SILENCE", "SUMMARY")
	for _, listed := range findings {
		f := listed.Finding()
		applications, projects := applicationsAndProjects(f)
		cause := f.GetCause()
		if f.GetReason() != "" {
			cause += "/" + f.GetReason()
		}
		// Scripts count the columns, and only the last may have spaces in it.
		summary := f.GetSummary()
		if listed.Ack != nil {
			summary += " [" + whoIsOnIt(listed, now) + "]"
		}
		table.Add(shortID(f), termtext.State(f), event.SeverityName(f.GetSeverity()), f.GetRule(),
			strconv.Itoa(int(f.GetCount())), termtext.Age(now.Sub(f.GetLastTime().AsTime())),
			termtext.Age(now.Sub(f.GetFirstTime().AsTime())), cause, firstFew(applications, ",", ",+%d"),
			firstFew(projects, ",", ",+%d"), f.GetCluster(), silenceExtent(listed), summary)
	}
	return table
}

func writeFinding(b *bytes.Buffer, l query.Finding, style termtext.Style, now time.Time) {
	f := l.Finding()
	severityInk, summaryInk := termtext.SeverityColor(f.GetSeverity()), termtext.Bold
	state := "open for " + termtext.Age(now.Sub(f.GetFirstTime().AsTime()))
	if !event.IsOpen(f) {
		severityInk, summaryInk = termtext.Dim, termtext.Plain
		resolved := f.GetResolvedAt().AsTime()
		state = fmt.Sprintf("%s %s ago, after %s", termtext.State(f), termtext.Age(now.Sub(resolved)),
			termtext.Age(resolved.Sub(f.GetFirstTime().AsTime())))
	}
	const indent = shortFindingID + 2
	margin := []string{
		fmt.Sprintf("%-*s", indent, termtext.Clean(shortID(f))),
		style.Paint(severityInk, fmt.Sprintf("%-*s", indent, event.SeverityName(f.GetSeverity()))),
	}
	write := func(color termtext.Color, parts ...string) {
		for _, line := range style.Wrap(strings.Join(parts, " · "), indent) {
			margin = append(margin, strings.Repeat(" ", indent))
			b.WriteString(margin[0] + style.Paint(color, line) + "\n")
			margin = margin[1:]
		}
	}
	// The first trait is the confidence, which explain shows.
	traits := append([]string{state}, termtext.Traits(f)[1:]...)
	write(termtext.Plain, whereabouts(f)...)
	write(termtext.Plain, traits...)
	write(summaryInk, f.GetSummary())
	if l.Ack != nil {
		write(termtext.Green, whoIsOnIt(l, now))
	}
	if len(l.Silences) > 0 {
		write(termtext.Cyan, describeSilences(l, now))
	}
}

// whoIsOnIt has no name for a finding that is partly hidden.
func whoIsOnIt(f query.Finding, now time.Time) string {
	text := fmt.Sprintf("Acknowledged by %s %s ago", cmp.Or(f.Ack.By, "someone"), termtext.Age(now.Sub(f.Ack.At)))
	if f.Ack.Note != "" {
		text += ": " + f.Ack.Note
	}
	return text
}

// silenceExtent is whole or partial, or empty if the finding is not silenced.
func silenceExtent(f query.Finding) string {
	switch {
	case f.Silenced:
		return "whole"
	case len(f.Silences) > 0:
		return "partial"
	}
	return ""
}

func describeSilences(f query.Finding, now time.Time) string {
	text := "Partly silenced"
	if f.Silenced {
		text = "Silenced"
	}
	var parts []string
	for _, s := range f.Silences {
		part := fmt.Sprintf(" for %s more (%s)", termtext.Age(s.Until.Sub(now)), s.ID)
		if s.Reason != "" {
			part += ": " + s.Reason
		}
		parts = append(parts, part)
	}
	return text + strings.Join(parts, ";")
}

func whereabouts(f *v1.Finding) (parts []string) {
	applications, projects := applicationsAndProjects(f)
	if len(applications) > 0 {
		parts = append(parts, firstFew(applications, ", ", " and %d more"))
	}
	if len(projects) > 0 {
		parts = append(parts, "project "+firstFew(projects, ", ", " and %d more"))
	}
	return append(parts, "cluster "+cmp.Or(f.GetCluster(), "unknown"))
}

func shortID(f *v1.Finding) string { return f.GetId()[:min(len(f.GetId()), shortFindingID)] }

func applicationsAndProjects(f *v1.Finding) (applications, projects []string) {
	for _, app := range event.Applications(f) {
		applications = append(applications, app.GetNamespace()+"/"+app.GetName())
		if app.GetProject() != "" && !slices.Contains(projects, app.GetProject()) {
			projects = append(projects, app.GetProject())
		}
	}
	return applications, projects
}

// firstFew joins the first two names. more is the format of the number of the rest.
func firstFew(names []string, separator, more string) string {
	const most = 2
	if len(names) <= most {
		return strings.Join(names, separator)
	}
	return strings.Join(names[:most], separator) + fmt.Sprintf(more, len(names)-most)
}
