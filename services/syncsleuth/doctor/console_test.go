package doctor

import (
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

func TestTheConsolesSettings(t *testing.T) {
	provider, err := mockoidc.Run()
	require.NoError(t, err)
	defer func() { assert.NoError(t, provider.Shutdown()) }()
	statuses := func(cfg config.Console) (statuses []Status) {
		ch := &checker{Options: Options{Config: &config.Config{Console: cfg}}}
		for _, check := range ch.checkConsole(t.Context()) {
			statuses = append(statuses, check.Status)
		}
		return statuses
	}
	assert.Empty(t, statuses(config.Console{}))

	cfg := config.Console{URL: "https://syncsleuth.example.com", OIDC: &config.OIDC{Issuer: provider.Issuer() + "/"}}
	t.Setenv("SYNCSLEUTH_OIDC_CLIENT_SECRET", provider.ClientSecret)
	t.Setenv("SYNCSLEUTH_SESSION_KEY", "short")
	assert.Equal(t, []Status{Failure, Failure, Warning}, statuses(cfg))

	t.Setenv("SYNCSLEUTH_SESSION_KEY", strings.Repeat("k", 32))
	cfg.OIDC.Issuer, cfg.Access = provider.Issuer(), []config.Grant{{Groups: []string{"a"}, Projects: []string{"a"}}}
	assert.Equal(t, []Status{OK, OK}, statuses(cfg))
}
