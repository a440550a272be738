package argocd_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/redact/redacttest"
	"github.com/syncsleuth/syncsleuth/services/watcher/internal/argocd"
)

// A webhook may quote a Secret's value with nothing around it that marks it as one.
func FuzzAnErrorAboutASecret(f *testing.F) {
	f.Add(`admission webhook "a.example.com" denied the request: `, " is weak")
	f.Add(`Secret "a" is invalid: data[key]: Invalid value: `, ": Too long")
	f.Add("secret/a created", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, redacttest.Marker) {
			return
		}
		// The signs keep the value from being a part of a name, which may stay.
		safe := argocd.SafeResultMessage("", "Secret", "SyncFailed", "Failed", before+"!"+redacttest.Marker+"!"+after)
		require.NotContains(t, safe, redacttest.Marker)
		require.True(t, utf8.ValidString(safe))
		require.Equal(t, safe, argocd.SafeResultMessage("", "Secret", "SyncFailed", "Failed", safe))
	})
}
