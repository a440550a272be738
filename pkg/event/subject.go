package event

import (
	"fmt"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// None is the token of an empty value, such as the project of a finding that blames no Application.
const None = "_"

// maxToken keeps a subject within the length that NATS advises.
const maxToken = 63

// layouts describes the subjects of each stream.
var layouts = map[string]struct{ prefix, values string }{
	ActivityStream: {"syncsleuth.activity", ".{partition}.{cluster}.{noun}.{verb}"},
	FindingsStream: {"syncsleuth.findings", ".{partition}.{project}.{severity}.{rule}"},
	DeploysStream:  {"syncsleuth.deploys", ".{partition}.{project}.{application}"},
	RunsStream:     {"syncsleuth.runs", ".{partition}.{cluster}.{namespace}.{run}"},
	LogsStream:     {"syncsleuth.logs", ".{partition}.{cluster}.{namespace}.{run}"},
}

// Subject returns where the event is published:
//
//	syncsleuth.activity.<partition>.<cluster>.<noun>.<verb>
//	syncsleuth.findings.<partition>.<project>.<severity>.<rule>
//	syncsleuth.deploys.<partition>.<project>.<application>
//	syncsleuth.runs.<partition>.<cluster>.<namespace>.<run id>
//	syncsleuth.logs.<partition>.<cluster>.<namespace>.<run id>
func (e Event) Subject() string {
	switch data := e.Data.(type) {
	case *v1.Finding:
		return subject(FindingsStream, e.Partition, Project(data), SeverityName(data.GetSeverity()), data.GetRule())
	case *v1.Deploy:
		return subject(DeploysStream, e.Partition, data.GetApplication().GetProject(), data.GetApplication().GetName())
	case *v1.Run:
		return subject(RunsStream, e.Partition, e.Cluster, data.GetObject().GetNamespace(), data.GetId())
	case *v1.RunLog:
		return subject(LogsStream, e.Partition, e.Cluster, data.GetObject().GetNamespace(), data.GetRunId())
	case *v1.RunOutput:
		return subject(LogsStream, e.Partition, e.Cluster, data.GetObject().GetNamespace(), data.GetRunId())
	default:
		return subject(ActivityStream, e.Partition, e.Cluster) + "." + e.Type.Short()
	}
}

// Project returns the Argo CD project that a finding's Applications share. It is empty if they have none or several,
// so that a team that may read one project never learns of another's.
func Project(f *v1.Finding) string {
	project := ""
	for i, app := range Applications(f) {
		if i > 0 && app.GetProject() != project {
			return ""
		}
		project = app.GetProject()
	}
	return project
}

// SeverityName returns info, warning or critical.
func SeverityName(s v1.Severity) string { return EnumName(s, "SEVERITY_") }

// EnumName returns an enum's value as people read it. That of INITIATOR_SELF_HEAL, less "INITIATOR_", is self-heal.
func EnumName(value fmt.Stringer, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(value.String(), prefix)), "_", "-")
}

// Token makes one subject token, which is also a valid key-value key, of any text. Letters, digits and "-" stay, and
// any other byte becomes "=" and two hex digits: team.a is team=2Ea. A token past 63 characters ends in a hash.
func Token(text string) string {
	if text == "" {
		return None
	}
	if len(text) <= maxToken && !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var b strings.Builder
	b.Grow(len(text))
	for _, c := range []byte(text) {
		if needsEscape(rune(c)) {
			fmt.Fprintf(&b, "=%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	if b.Len() <= maxToken {
		return b.String()
	}
	hash := "_" + Hash(text)
	return b.String()[:maxToken-len(hash)] + hash
}

func needsEscape(c rune) bool {
	return c != '-' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
}

func subject(stream string, values ...string) string {
	joined := layouts[stream].prefix
	for _, value := range values {
		joined += "." + Token(value)
	}
	return joined
}

// Filter returns a NATS subject filter for a stream. The values are the leading tokens of its subjects, in the order
// that Subject shows. An empty or missing value selects all:
//
//	Filter(RunsStream)                    // syncsleuth.runs.>
//	Filter(RunsStream, "eu", "", "tests") // syncsleuth.runs.eu.*.tests.>
func Filter(stream string, values ...string) string {
	for len(values) > 0 && values[len(values)-1] == "" {
		values = values[:len(values)-1]
	}
	filter := layouts[stream].prefix
	for _, value := range values {
		if value == "" {
			filter += ".*"
		} else {
			filter += "." + Token(value)
		}
	}
	if len(values) < strings.Count(layouts[stream].values, ".") {
		filter += ".>"
	}
	return filter
}

// ActivityFilter returns a NATS subject filter for one type of activity. An empty partition or cluster selects all.
func ActivityFilter(partition, cluster string, t Type) string {
	noun, verb, _ := strings.Cut(t.Short(), ".")
	return Filter(ActivityStream, partition, cluster, noun, verb)
}

// SubjectTemplate returns the form of a stream's subjects, with the name of each value in braces.
func SubjectTemplate(stream string) string { return layouts[stream].prefix + layouts[stream].values }
