package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	// The container image has no time zone database.
	_ "time/tzdata"
)

const daysPerWeek = 7

// Summary is a weekly message about a team's deploys and open findings.
type Summary struct {
	// Name heads the message, and must be unique.
	Name string `yaml:"name" json:"name"`
	// Match picks the team's findings, and by clusters, namespaces, projects, applications and labels its deploys.
	Match Match `yaml:"match" json:"match,omitzero" narrows:"true"`
	// To lists names of Slack or Teams destinations.
	To []string `yaml:"to" json:"to"`
	// Day is a day of the week. The default is monday.
	Day string `yaml:"day" json:"day,omitempty"`
	// Time is a time of day, by the 24-hour clock. The default is 09:00.
	Time string `yaml:"time" json:"time,omitempty"`
	// TimeZone is a name such as Europe/Berlin. The default is UTC.
	TimeZone string `yaml:"timeZone" json:"timeZone,omitempty"`
}

// Last returns the latest time, up to now, at which the summary was due. It is in the summary's time zone.
func (s Summary) Last(now time.Time) (time.Time, error) {
	day, ok := weekday(cmp.Or(s.Day, "monday"))
	if !ok {
		return time.Time{}, errorAt(fmt.Errorf("%q is not a day such as monday", s.Day), "day")
	}
	at, err := time.Parse("15:04", cmp.Or(s.Time, "09:00"))
	if err != nil {
		return time.Time{}, errorAt(fmt.Errorf("%q is not a time such as 09:00 or 16:30", s.Time), "time")
	}
	zone, err := time.LoadLocation(s.TimeZone)
	if err != nil || zone == time.Local {
		return time.Time{}, errorAt(fmt.Errorf("%q is not a time zone such as Europe/Berlin", s.TimeZone), "timeZone")
	}
	now = now.In(zone)
	for date := now.Day() + int(day-now.Weekday()); ; date -= daysPerWeek {
		if due := time.Date(now.Year(), now.Month(), date, at.Hour(), at.Minute(), 0, 0, zone); !due.After(now) {
			return due, nil
		}
	}
}

// weekday reads a day's name, or its first three letters.
func weekday(name string) (time.Weekday, bool) {
	for day := range time.Weekday(daysPerWeek) {
		if strings.EqualFold(name, day.String()) || strings.EqualFold(name, day.String()[:3]) {
			return day, true
		}
	}
	return 0, false
}

func (s Summary) validate() error {
	if s.Name == "" || len(s.To) == 0 {
		return errors.New("a summary needs a name, and destinations under to")
	}
	_, err := s.Last(time.Now())
	return err
}

// validateSummaries takes the names of all destinations.
func (n Notifier) validateSummaries(destinations []string) error {
	var problems []error
	for i, s := range n.Summaries {
		index := strconv.Itoa(i)
		if slices.ContainsFunc(n.Summaries[:i], func(other Summary) bool { return other.Name == s.Name }) {
			problems = append(problems, errorAt(fmt.Errorf("another summary is named %q", s.Name), "summaries", index, "name"))
		}
		problems = append(problems, allKnown(s.To, destinations, "summaries", index, "to"))
		for _, d := range n.Destinations {
			j := slices.Index(s.To, d.Name)
			if j >= 0 && !slices.Contains([]string{"slack", "slackWebhook", "teams"}, d.Key()) {
				err := fmt.Errorf("a summary goes only to Slack or Teams, and %s is neither", d.Name)
				problems = append(problems, errorAt(err, "summaries", index, "to", strconv.Itoa(j)))
			}
		}
	}
	return errors.Join(problems...)
}
