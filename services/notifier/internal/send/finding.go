package send

import (
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// Resolved reports whether the finding has ended.
func Resolved(f *v1.Finding) bool { return !event.IsOpen(f) }

// Critical reports whether the finding has the highest severity.
func Critical(f *v1.Finding) bool { return f.GetSeverity() == v1.Severity_SEVERITY_CRITICAL }

// LastSent is what a destination was last told of a finding, or zero if nothing. Its JSON is a stored format.
type LastSent struct {
	ID       string `json:"id"`
	Revision uint32 `json:"revision"`
	Rule     string `json:"rule"`
	Cause    string `json:"cause"`
	Reason   string `json:"reason,omitempty"`
	// Project, Application and Namespace are each empty unless the finding has exactly one.
	Project     string        `json:"project,omitempty"`
	Application string        `json:"application,omitempty"`
	Namespace   string        `json:"namespace,omitempty"`
	Severity    v1.Severity   `json:"severity"`
	Confidence  v1.Confidence `json:"confidence"`
	Resolved    bool          `json:"resolved,omitempty"`
	// Acknowledged and Silenced say what a Channel's message showed of the finding's Status. Status is a hash of all that
	// it showed of it.
	Acknowledged bool   `json:"acknowledged,omitempty"`
	Silenced     bool   `json:"silenced,omitempty"`
	Status       string `json:"status,omitempty"`
	// Commit is the revision of the commit that the message showed.
	Commit string `json:"commit,omitempty"`
}

// AsSent returns what a destination knows once it has been sent the finding.
func AsSent(f *v1.Finding) LastSent {
	return LastSent{
		ID: f.GetId(), Revision: f.GetRevision(), Rule: f.GetRule(), Cause: f.GetCause(), Reason: f.GetReason(),
		Project: event.Project(f), Application: onlyApplication(f), Namespace: onlyNamespace(f),
		Severity: f.GetSeverity(), Confidence: f.GetConfidence(), Resolved: Resolved(f),
	}
}

// NewCause reports whether the diagnosis has changed. A reason that appears or disappears only refines the same cause.
func (s LastSent) NewCause(before LastSent) bool {
	newReason := s.Reason != before.Reason && s.Reason != "" && before.Reason != ""
	return s.Rule != before.Rule || s.Cause != before.Cause || newReason
}

func onlyApplication(f *v1.Finding) string {
	if applications := event.Applications(f); len(applications) == 1 {
		return applications[0].GetName()
	}
	return ""
}

// onlyNamespace returns the one namespace of the affected objects or, if they have none, of the Applications.
func onlyNamespace(f *v1.Finding) string {
	namespaces := slices.DeleteFunc(event.Namespaces(f), func(name string) bool { return name == "" })
	if len(namespaces) == 0 {
		for _, app := range event.Applications(f) {
			namespaces = append(namespaces, app.GetNamespace())
		}
	}
	namespaces = slices.Compact(namespaces)
	if len(namespaces) != 1 {
		return ""
	}
	return namespaces[0]
}
