package wording

import (
	"fmt"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

func summaryHeadline(s *send.Summary) string {
	const layout = "2 Jan"
	return fmt.Sprintf("📅 Weekly summary for %s, %s to %s",
		Clip(s.Name, MaxWord), s.From.Format(layout), s.To.Format(layout))
}

// SummaryLines returns what goes between a summary's Headline and its List: the deploys, and the open findings.
func SummaryLines(s *send.Summary) []string {
	deploys := "No deploys"
	switch {
	case s.Failed > 0:
		deploys = fmt.Sprintf("%s, of which %d failed", termtext.Count(s.Deploys, "deploy"), s.Failed)
	case s.Deploys > 0:
		deploys = termtext.Count(s.Deploys, "deploy") + ", and none failed"
	}
	lines := []string{deploys}
	if len(s.Failures) > 0 {
		names := make([]string, len(s.Failures))
		for i, f := range s.Failures {
			names[i] = fmt.Sprintf("%s (%d)", Clip(f.Application, MaxWord), f.Count)
		}
		lines = append(lines, Clip("Failed most: "+strings.Join(names, ", "), MaxSentence))
	}
	if s.Open.Open == 0 {
		return append(lines, "No open findings")
	}
	open := termtext.Count(s.Open.Open, "open finding")
	if s.Open.Critical > 0 {
		open += fmt.Sprintf(" (%d critical)", s.Open.Critical)
	}
	open += fmt.Sprintf("%s%d with nobody on it", separator, s.Open.Open-s.Open.Attended)
	if len(s.Worst) < s.Open.Open {
		open += fmt.Sprintf("%sthe worst %d follow", separator, len(s.Worst))
	}
	return append(lines, open)
}
