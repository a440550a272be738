package route

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

const labelPrefix = "label."

// Matches reports whether a finding meets every key that is set. An unset MinSeverity lets all severities through.
func Matches(m config.Match, f *v1.Finding) bool {
	severity := config.Severity(f.GetSeverity())
	return severity >= m.MinSeverity && (len(m.Severities) == 0 || slices.Contains(m.Severities, severity)) &&
		allows(m.Rules, f.GetRule()) && allows(m.Causes, f.GetCause()) && allows(m.Fingerprints, f.GetFingerprint()) &&
		allows(m.Clusters, f.GetCluster()) && inNamespace(m.Namespaces, f) && blamesApplication(m, f)
}

func inNamespace(patterns []string, f *v1.Finding) bool {
	return len(patterns) == 0 ||
		slices.ContainsFunc(f.GetAffected(), func(o *v1.ObjectRef) bool { return allows(patterns, o.GetNamespace()) }) ||
		slices.ContainsFunc(f.GetApplications(), func(a *v1.ApplicationRef) bool { return allows(patterns, a.GetNamespace()) })
}

// blamesApplication wants one Application to meet all the keys, not one each.
func blamesApplication(m config.Match, f *v1.Finding) bool {
	if len(m.Projects)+len(m.Applications)+len(m.Labels) == 0 {
		return true
	}
	return slices.ContainsFunc(f.GetApplications(), func(app *v1.ApplicationRef) bool {
		for key, pattern := range m.Labels {
			if value, ok := app.GetLabels()[key]; !ok || !allows([]string{pattern}, value) {
				return false
			}
		}
		return allows(m.Projects, app.GetProject()) &&
			(allows(m.Applications, app.GetName()) || allows(m.Applications, app.GetNamespace()+"/"+app.GetName()))
	})
}

// allows reports whether any pattern matches the value, or there is none.
func allows(patterns []string, value string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, value)
		return matched || pattern == value
	})
}

// ParseMatchers reads matchers as the command line takes them, such as rule=sync-loop and label.team=payments. A key
// that is given twice matches either value.
func ParseMatchers(matchers []string) (config.Match, error) {
	var m config.Match
	lists := map[string]*[]string{
		"cluster": &m.Clusters, "namespace": &m.Namespaces, "project": &m.Projects, "application": &m.Applications,
		"rule": &m.Rules, "cause": &m.Causes, "fingerprint": &m.Fingerprints,
	}
	for _, matcher := range matchers {
		key, value, _ := strings.Cut(matcher, "=")
		label, isLabel := strings.CutPrefix(key, labelPrefix)
		key = strings.ToLower(key)
		switch {
		case value == "":
			return m, fmt.Errorf("%q is not a matcher: write key=value, such as rule=sync-loop", matcher)
		case isLabel && m.Labels[label] != "":
			return m, fmt.Errorf("the label %s is given twice", label)
		case isLabel:
			if m.Labels == nil {
				m.Labels = map[string]string{}
			}
			m.Labels[label] = value
		case key == "severity":
			var severity config.Severity
			if err := severity.UnmarshalText([]byte(value)); err != nil {
				return m, err
			}
			m.Severities = append(m.Severities, severity)
		case lists[key] != nil:
			*lists[key] = append(*lists[key], value)
		default:
			known := append(slices.Sorted(maps.Keys(lists)), "severity", labelPrefix+"NAME")
			return m, fmt.Errorf("cannot match on %q: %s", key, config.Suggest(key, known))
		}
	}
	return m, nil
}
