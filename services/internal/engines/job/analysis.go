package job

import (
	"cmp"
	"regexp"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

// Argo Rollouts measures a metric with a Job. An AnalysisRun owns that Job, and a Rollout may own the AnalysisRun.
// AnalysisRuns are not watched, so what ties the three together is read from their names.

const analysisRunKind = "AnalysisRun"

// analysisRunName matches the Rollout's name, its pod template's hash and its revision, then the step if there is one,
// and a counter if the analysis was tried before.
var analysisRunName = regexp.MustCompile(`^(.+)-[4-9bcdf]{5,10}-\d+(-\d+|-pre|-post)?(\.\d+)?$`)

// IsAnalysis reports whether an object is the Job of an AnalysisRun.
func IsAnalysis(object *v1.Object) bool {
	return object.GetOwner().GetGroup() == observe.Rollouts.Group && object.GetOwner().GetKind() == analysisRunKind
}

// AnalysedRollout returns the name of the Rollout that a Job analyses, or "" if it analyses none.
func AnalysedRollout(object *v1.Object) string {
	if !IsAnalysis(object) {
		return ""
	}
	return rolloutOf(object.GetOwner().GetName())
}

func rolloutOf(analysisRun string) string {
	if parts := analysisRunName.FindStringSubmatch(analysisRun); parts != nil {
		return parts[1]
	}
	return ""
}

// analysisWorkflow joins the names of the Rollout and of the metric, which stay the same from one update to the next.
// The Job's own name is the AnalysisRun's UID, the metric and a counter, with dots between them.
func analysisWorkflow(analysisRun, job string) string {
	workflow := cmp.Or(rolloutOf(analysisRun), analysisRun)
	if first, last := strings.Index(job, "."), strings.LastIndex(job, "."); first < last {
		workflow += "-" + job[first+1:last]
	}
	return workflow
}
