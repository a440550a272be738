package pages

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

func (v *view) download(name, contentType string, content *bytes.Buffer) error {
	v.w.Header().Set("Content-Type", contentType)
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	v.w.Header().Set("Cache-Control", "no-store")
	_, _ = content.WriteTo(v.w) // This fails only if the reader has left.
	return nil
}

// exportJSON gives the finding's last event, as the stream and the webhooks carry it.
func (v *view) exportJSON() error {
	detail, err := v.reader.Finding(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	encoded, err := event.Marshal(detail.Event)
	if err != nil {
		return err
	}
	var b bytes.Buffer
	if err := json.Indent(&b, append(encoded, '\n'), "", "  "); err != nil {
		return err
	}
	return v.download("finding-"+detail.Event.Finding().GetId()+".json", "application/json", &b)
}

// exportMarkdown gives the facts for a post-mortem, with times in UTC.
func (v *view) exportMarkdown() error {
	d, err := v.loadFinding()
	if err != nil {
		return err
	}
	var b bytes.Buffer
	if err := termtext.Markdown(&b, d.F); err != nil {
		return err
	}
	stamp := func(at time.Time) string { return at.UTC().Format(time.DateTime) }
	var concerned, changes, response, timeline [][]string
	for _, app := range event.Applications(d.F) {
		concerned = append(concerned, []string{"Application", app.GetNamespace() + "/" + app.GetName(), app.GetCluster()})
	}
	for _, o := range d.F.GetAffected() {
		concerned = append(concerned, []string{o.GetKind(), objectName(o), o.GetCluster()})
	}
	for _, source := range d.F.GetSources() {
		c, pullRequest := d.commit(source), ""
		if c.PullRequest != nil {
			pullRequest = c.PullRequest.Reference + " " + c.PullRequest.Title
		}
		changes = append(changes, []string{
			c.RepoURL, c.Revision, c.Title, cmp.Or(c.Author, c.AuthorLogin), pullRequest, source.GetLastHealthyRevision(),
		})
	}
	for _, h := range d.activity() {
		response = append(response, []string{stamp(h.Time), h.Text})
	}
	for _, e := range d.Chart.Entries {
		timeline = append(timeline, []string{stamp(e.Time), e.Subject, e.Text})
	}
	markdownTable(&b, "What it concerns", concerned, "Kind", "Name", "Cluster")
	markdownTable(&b, "The change", changes, "Repository", "Revision", "Title", "Author", "Pull request", "Last healthy")
	markdownTable(&b, "History", response, "UTC", "Event")
	if d.Ack != nil && d.Ack.Note != "" {
		fmt.Fprintf(&b, "> **Note by %s:** %s\n\n", termtext.EscapeMarkdown(d.Ack.By), termtext.EscapeMarkdown(d.Ack.Note))
	}
	markdownTable(&b, "Timeline", timeline, "UTC", "Subject", "Event")
	if d.ChartProblem != "" {
		fmt.Fprintf(&b, "The timeline is missing. %s\n", termtext.EscapeMarkdown(d.ChartProblem))
	}
	return v.download("finding-"+d.F.GetId()+".md", "text/markdown; charset=utf-8", &b)
}

// markdownTable writes a section with a table, unless there are no rows.
func markdownTable(b *bytes.Buffer, title string, rows [][]string, headings ...string) {
	if len(rows) == 0 {
		return
	}
	line := func(cells []string) {
		for _, cell := range cells {
			fmt.Fprintf(b, "| %s ", termtext.EscapeMarkdown(cell))
		}
		b.WriteString("|\n")
	}
	fmt.Fprintf(b, "#### %s\n\n", title)
	line(headings)
	fmt.Fprintf(b, "%s|\n", bytes.Repeat([]byte("|---"), len(headings)))
	for _, row := range rows {
		line(row)
	}
	b.WriteByte('\n')
}
