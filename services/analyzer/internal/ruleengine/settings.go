package ruleengine

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

var turnedOff = rule.Quiet("The rule was turned off.").Immediately()

// SettingsEvent returns the event that puts settings in force from its position in the stream.
func SettingsEvent(partition string, settings config.Analyzer, now time.Time) event.Event {
	settings.Partitions = nil
	text, _ := json.Marshal(settings) // Every field can be marshalled.
	return event.Event{
		ID:        event.Hash(partition, string(text), now.UTC().Format(time.RFC3339Nano)),
		Type:      event.SettingsChanged,
		Time:      now,
		Partition: partition,
		Data:      &v1.Settings{Json: string(text)},
	}
}

// configure puts new settings in force, and checks again every subject that a rule keeps state for.
func (e *Engine) configure(data *v1.Settings) {
	var settings config.Analyzer
	if err := json.Unmarshal([]byte(data.GetJson()), &settings); err != nil {
		// Apply recovers and counts this, and the earlier settings stay in force.
		panic(fmt.Errorf("settings: %w", err))
	}
	if reflect.DeepEqual(settings, e.state.Settings) {
		return
	}
	e.checkpoint.markOutdated()
	e.state.Configure(settings)
	for _, subject := range sortedKeys(e.ruleStates) {
		for _, s := range slices.SortedFunc(slices.Values(e.ruleStates[subject]), compareRuleStates) {
			// A check alone would not end a report that the rule does not repeat, such as one that is only kept open.
			s.Reports = slices.DeleteFunc(s.Reports, func(r *report) bool {
				if e.enabled(s.Rule, r.Applications) {
					return false
				}
				return e.withdraw(r, turnedOff)
			})
			e.enqueue(s.Rule, subject)
		}
	}
	for _, fingerprint := range sortedKeys(e.findings) {
		if f := e.findings[fingerprint]; f.Archived != nil && !e.enabled(f.Rule, f.Archived.Applications) {
			e.endOccurrences(f, turnedOff)
		}
	}
}

func (e *Engine) settings(ruleName string, apps []*v1.ApplicationRef) rule.Settings {
	return e.rules[ruleName].Settings(e.state.Settings, apps)
}

// enabled reports whether a rule is on for any of the Applications, so that one team cannot turn it off for another.
func (e *Engine) enabled(ruleName string, apps []*v1.ApplicationRef) bool {
	if len(apps) == 0 {
		return e.settings(ruleName, nil).Enabled()
	}
	return slices.ContainsFunc(apps, func(app *v1.ApplicationRef) bool {
		return e.settings(ruleName, []*v1.ApplicationRef{app}).Enabled()
	})
}
