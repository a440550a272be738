package locate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/syncsleuth/locate"
)

func TestParse(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]locate.Ref{
		"smoke":                      {Namespace: "default", Name: "smoke"},
		"ci/smoke\r\n":               {Namespace: "ci", Name: "smoke"},
		"job.batch/smoke":            {Namespace: "default", Kind: "Job", Name: "smoke"},
		"pipelinerun/ci-9":           {Namespace: "default", Kind: "PipelineRun", Name: "ci-9"},
		"Workflow.argoproj.io/e2e-x": {Namespace: "default", Kind: "Workflow", Name: "e2e-x"},
	} {
		got, err := locate.Parse(text, "default")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "ci/", "/smoke", "ci/job/smoke"} {
		_, err := locate.Parse(text, "default")
		assert.ErrorContains(t, err, "does not name a run", text)
	}
}
