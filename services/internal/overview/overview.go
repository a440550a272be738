// Package overview words the state of an Application, or the results of a commit, as a few labelled statements.
package overview

import (
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// Overview is the short answer that comes first, in the terminal and on the page.
type Overview struct {
	Title, Subtitle string
	Rows            []Row
}

// Row is a labelled statement. An empty label continues the row before.
type Row struct {
	Label, Text string
	Tone        Tone
}

// Tone says whether a row is good or bad news. Its values are CSS classes.
type Tone string

// The tones.
const (
	Neutral Tone = ""
	Good    Tone = "good"
	Caution Tone = "caution"
	Bad     Tone = "bad"
)

// Color returns the colour that the tone has in a terminal.
func (t Tone) Color() termtext.Color {
	return map[Tone]termtext.Color{
		Neutral: termtext.Dim,
		Good:    termtext.Green,
		Caution: termtext.Yellow,
		Bad:     termtext.Red,
	}[t]
}

// maxRows bounds the rows under one label, so that the overview fits on a screen.
const maxRows = 20

// add appends rows that share a label.
func (o *Overview) add(label string, rows ...Row) {
	if len(rows) > maxRows {
		more := Row{Text: "and " + termtext.Count(len(rows)-maxRows, "other") + "; --output json has them all"}
		rows = append(rows[:maxRows:maxRows], more)
	}
	for _, r := range rows {
		r.Label, label = label, ""
		o.Rows = append(o.Rows, r)
	}
}

func ago(at, now time.Time) string { return termtext.Age(now.Sub(at)) + " ago" }

const separator = " · "
