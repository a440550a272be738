package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
)

func TestAPreviewCountsWhatIsCoveredWhollyAndInPart(t *testing.T) {
	f := start(t)
	for _, c := range []struct {
		viewer, matchers string
		whole, partial   int
	}{
		{"admin", "rule=deploy-failed", 2, 0},
		{"admin", "cluster=prod severity=warning", 3, 0},
		{"admin", "severity=critical", 0, 0},
		{"admin", "project=shop", 1, 1},
		{"admin", "project=shop project=zz*", 3, 0},
		{"admin", "project=shop rule=shared-resource", 0, 1},
		{"admin", "application=shop-app", 1, 1},
		{"alice", "cluster=prod", 1, 1},
		{"alice", "rule=deploy-failed", 1, 0},
	} {
		// The pattern selects every finding, and has each read where it would else be counted.
		for _, matchers := range []string{c.matchers, c.matchers + " fingerprint=*"} {
			viewer := auth.Viewer{Name: c.viewer, Access: viewers[c.viewer]}
			preview, err := actions.New(f.bus, f.index.Reader).PreviewSilence(t.Context(), viewer, strings.Fields(matchers))
			require.NoError(t, err)
			assert.Equal(t, []int{c.whole, c.partial}, []int{preview.Whole, preview.Partial}, "%s: %s", c.viewer, matchers)
		}
	}
}
