package timeline

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/overview"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/internal/textfile"
	"github.com/syncsleuth/syncsleuth/services/internal/timechart"
)

//go:embed page.html page.css
var files embed.FS

const (
	maxFindings = 100
	maxEntries  = 5000
	clockLayout = "15:04:05.0"
)

type page struct {
	Title, Period string
	Overviews     []overview.Overview
	Chart         *timechart.Chart
	Findings      []*v1.Finding
	Entries       []query.Entry
	// Omitted says what did not fit.
	Omitted []string
}

// WriteHTML writes one page that has no script and loads nothing. Its times are in UTC.
func (t *Timeline) WriteHTML(w io.Writer, title string) error {
	tmpl, err := template.New("page.html").Funcs(template.FuncMap{
		"clean":       termtext.Clean,
		"severity":    event.SeverityName,
		"traits":      termtext.Traits,
		"open":        event.IsOpen,
		"outcome":     termtext.Outcome,
		"snippetStep": termtext.SnippetStep,
		"join":        strings.Join,
		"chartCSS":    func() template.CSS { return template.CSS(timechart.CSS) },
		"draw": func(c *timechart.Chart) (template.HTML, error) {
			return templ.ToGoHTML(context.Background(), c.Drawing())
		},
		"clock": func(at time.Time) string { return at.UTC().Format(clockLayout) },
		"date":  func(at time.Time) string { return at.UTC().Format(time.DateOnly) },
		"stamp": func(at *timestamppb.Timestamp) string {
			if at == nil {
				return ""
			}
			return at.AsTime().Format(time.TimeOnly)
		},
	}).ParseFS(files, "page.html", "page.css")
	if err != nil {
		return err
	}
	var html strings.Builder
	if err := tmpl.Execute(&html, t.page(title)); err != nil {
		return err
	}
	// The template escapes markup, and lets control characters through.
	lines := strings.Split(html.String(), "\n")
	for i, line := range lines {
		lines[i] = termtext.Clean(line)
	}
	_, err = io.WriteString(w, strings.Join(lines, "\n"))
	return err
}

// WriteFile is WriteHTML into a file that only its owner may read. It is left as it was if the page cannot be made.
func (t *Timeline) WriteFile(path, title string) error {
	var html bytes.Buffer
	if err := t.WriteHTML(&html, title); err != nil {
		return err
	}
	file, err := textfile.Create(path)
	if err != nil {
		return err
	}
	_, err = html.WriteTo(file)
	return errors.Join(err, file.Close())
}

func (t *Timeline) page(title string) page {
	p := page{Title: title, Overviews: t.overviews, Findings: t.Findings()}
	limit := func(have, most int, what string) int {
		if have > most {
			p.Omitted = append(p.Omitted, fmt.Sprintf("%d of %d %s", have-most, have, what))
		}
		return min(have, most)
	}
	slices.SortStableFunc(p.Findings, func(a, b *v1.Finding) int { return int(b.GetSeverity() - a.GetSeverity()) })
	p.Findings = p.Findings[:limit(len(p.Findings), maxFindings, "findings")]
	p.Chart = timechart.New(t.Lanes(), p.Findings, timechart.Options{
		Zone:        time.UTC,
		FindingLink: func(f *v1.Finding) string { return "#f-" + f.GetId() },
	})
	p.Omitted, p.Entries = append(p.Omitted, p.Chart.Omitted...), p.Chart.Entries
	p.Entries = p.Entries[len(p.Entries)-limit(len(p.Entries), maxEntries, "lines of the list"):]
	if !p.Chart.Empty() {
		from, to := p.Chart.Period.Start.UTC(), p.Chart.Period.End.UTC()
		end := strings.TrimPrefix(to.Format(time.DateTime), from.Format(time.DateOnly)+" ")
		p.Period = from.Format(time.DateTime) + " to " + end + " UTC"
	}
	return p
}
