package pages

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

func capital(text string) string {
	letter, width := utf8.DecodeRuneInString(text)
	if width == 0 {
		return ""
	}
	return string(unicode.ToUpper(letter)) + text[width:]
}

// sentence gives an error's message its capital and its full stop.
func sentence(text string) string { return capital(strings.TrimSuffix(text, ".")) + "." }

// span is a part of a sentence.
type span struct {
	Text   string
	IsCode bool
}

// spansOf splits a text at its backticks, if they come in pairs.
func spansOf(text string) (spans []span) {
	if strings.Count(text, "`")%2 != 0 || strings.Contains(text, "``") {
		return []span{{Text: text}}
	}
	for i, part := range strings.Split(text, "`") {
		spans = append(spans, span{part, i%2 == 1})
	}
	return spans
}

// timeOf returns the zero time for a timestamp that is not set.
func timeOf(stamp *timestamppb.Timestamp) time.Time {
	if stamp == nil {
		return time.Time{}
	}
	return stamp.AsTime()
}

const (
	fullLayout  = "Mon 2 Jan 2006, 15:04:05 MST"
	shortLayout = "2 Jan, 15:04"
)

// relative says "5m ago" or "in 2h".
func (v *view) relative(at time.Time) string {
	switch age := v.now.Sub(at); {
	case age <= -time.Minute:
		return "in " + termtext.Age(-age+time.Minute)
	case age < time.Minute:
		return "just now"
	case age < 2*time.Minute:
		return "1m ago"
	default:
		return termtext.Age(age) + " ago"
	}
}

// clockLayout returns a layout for the times of a period. It has the date only if the period spans several days.
func (v *view) clockLayout(from, to time.Time) string {
	if from.In(v.zone).Format(time.DateOnly) == to.In(v.zone).Format(time.DateOnly) {
		return time.TimeOnly
	}
	return "2 Jan " + time.TimeOnly
}

// unknown stands for a figure that there is nothing to compute from.
const unknown = "–"

func seconds(figure *float64) string {
	if figure == nil {
		return unknown
	}
	return length(time.Duration(*figure * float64(time.Second)))
}

// length writes a duration in at most two units.
func length(d time.Duration) string {
	const day = 24 * time.Hour
	pair := func(large, small time.Duration, largeName, smallName string) string {
		d = d.Round(small)
		return strings.TrimSuffix(fmt.Sprintf("%d%s %d%s", d/large, largeName, d%large/small, smallName), " 0"+smallName)
	}
	switch {
	case d < time.Minute:
		return query.FormatDuration(max(d, 0))
	case d < time.Hour:
		return pair(time.Minute, time.Second, "m", "s")
	case d < 2*day:
		return pair(time.Hour, time.Minute, "h", "m")
	}
	return pair(day, time.Hour, "d", "h")
}

func rate(figure *float64) string {
	if figure == nil {
		return unknown
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", 100**figure), ".0") + "%"
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

func size(bytes uint64) string {
	value, unit := float64(bytes), "B"
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value >= 1024 {
			value, unit = value/1024, next
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + unit
}

// tones has the CSS class for each word that a badge shows, in lower case.
var tones = map[string]string{
	"critical": "bad", "degraded": "bad", "failed": "bad", "aborted": "bad", "timeout": "bad", "silent": "bad",
	"dropped": "bad", "stopped": "bad",
	"warning": "caution", "missing": "caution", "outofsync": "caution", "not-synced": "caution",
	"partly-seen": "caution", "waiting": "caution", "retrying": "caution",
	"info": "busy", "progressing": "busy", "in-progress": "busy", "running": "busy", "starting": "busy",
	"healthy": "good", "synced": "good", "passed": "good", "fixed": "good", "seen": "good", "delivered": "good",
	"working": "good",
}

func toneOf(word string) string { return cmp.Or(tones[strings.ToLower(word)], "neutral") }

func severityOf(f *v1.Finding) string { return event.SeverityName(f.GetSeverity()) }

// causeOf returns a finding's rule, cause and reason.
func causeOf(f *v1.Finding) string {
	traits := termtext.Traits(f)
	return strings.TrimSuffix(traits[len(traits)-1], ": ")
}

func objectName(o *v1.ObjectRef) string {
	return strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
}

func shortRevision(revision string) string { return query.ShortRevisions([]string{revision}) }

// first returns at most n items, and how many are left.
func first[T any](items []T, n int) (shown []T, more int) {
	n = min(n, len(items))
	return items[:n], len(items) - n
}
