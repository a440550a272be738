package job

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheWorkflowOfAnAnalysisOutlastsAnUpdate(t *testing.T) {
	const job = "0b6f4f4e-6f0c-4a55-9d0e-0d2f3c1a7b11.smoke.1"
	for analysisRun, want := range map[string]string{
		"api-6c54544bf9-2-1":        "api-smoke",
		"api-6c54544bf9-2-1.1":      "api-smoke",
		"api-78b8b9d4c-13":          "api-smoke",
		"api-78b8b9d4c-3-pre":       "api-smoke",
		"api-v2-78b8b9d4c-3-post":   "api-v2-smoke",
		"db-55555-1-6c54544bf9-2-1": "db-55555-1-smoke",
		"nightly-2030-1":            "nightly-2030-1-smoke",
	} {
		assert.Equal(t, want, analysisWorkflow(analysisRun, job), analysisRun)
	}
	assert.Equal(t, "api", analysisWorkflow("api-6c54544bf9-2-1", "named-by-hand.1"))
}
