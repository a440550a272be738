package runfailed

import (
	"strings"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
	"github.com/syncsleuth/syncsleuth/services/internal/engines/job"
)

// analysisEnded reports whether a deleted run is a measurement that Argo Rollouts no longer needed. It deletes the Job
// of an analysis whose update is aborted, replaced or complete. Only the audit log can show that it was someone else.
func analysisEnded(object *state.Object, audit *state.Audit) bool {
	if object.Deletion == nil || !job.IsAnalysis(object.Object) {
		return false
	}
	return audit == nil || strings.HasPrefix(audit.GetUserAgent(), "rollouts-controller") ||
		strings.HasSuffix(audit.GetUsername(), "argo-rollouts")
}
