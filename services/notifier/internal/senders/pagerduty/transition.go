package pagerduty

import "github.com/syncsleuth/syncsleuth/services/notifier/internal/send"

type action string

const (
	trigger     action = "trigger"
	acknowledge action = "acknowledge"
	resolve     action = "resolve"
)

// state is that of an alert.
type state int

const (
	unknown state = iota
	triggered
	acknowledged
	resolved
)

func stateOf(open, attended bool) state {
	switch {
	case !open:
		return resolved
	case attended:
		return acknowledged
	}
	return triggered
}

func digestState(t send.Totals) state { return stateOf(t.Open > 0, t.Attended == t.Open) }

// wanted returns the state that a message asks for. It is unknown for a message that is no alert, such as a reply.
func wanted(m send.Message) state {
	switch {
	case m.Finding != nil:
		return stateOf(!send.Resolved(m.Finding), m.Attended())
	case m.Digest != nil && m.Digest.Page == 1:
		return digestState(m.Digest.Totals())
	}
	return unknown
}

// shown returns the state that a message asked for when it was last sent.
func shown(m send.Message) state {
	if m.Digest != nil {
		return digestState(m.Digest.Shown)
	}
	return stateOf(!m.Shown.Resolved, m.Shown.Acknowledged || m.Shown.Silenced)
}

// transition returns the events that bring an alert from a state to the one that its message asks for.
func transition(from state, m send.Message) []action {
	switch to := wanted(m); {
	case to == unknown, to == from && (to != triggered || !hasNews(m)):
		return nil
	case to == resolved:
		return []action{resolve}
	case to == acknowledged:
		return []action{acknowledge}
	case from == acknowledged:
		// No event takes an acknowledgement back. Only a new alert pages again.
		return []action{resolve, trigger}
	}
	return []action{trigger}
}

// hasNews reports whether an open alert is worth another trigger. That adds to the alert's log, and opens a new alert
// if a person has resolved it in PagerDuty, so a mere repeat of the problem is not.
func hasNews(m send.Message) bool {
	if d := m.Digest; d != nil {
		now := d.Totals()
		return now.Findings > d.Shown.Findings || now.Critical > d.Shown.Critical
	}
	now := send.AsSent(m.Finding)
	return now.ID != m.Shown.ID || now.Severity > m.Shown.Severity || now.NewCause(m.Shown)
}
