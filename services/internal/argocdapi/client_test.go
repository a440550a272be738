package argocdapi

import (
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATokenIsRefusedAfterTwoRefusalsInARow(t *testing.T) {
	// An Application's name is the status that it gets.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(path.Base(path.Dir(r.URL.Path)))
		w.WriteHeader(status)
	}))
	defer server.Close()
	client, err := New(server.URL, "token", "")
	require.NoError(t, err)
	var got []bool
	for _, status := range []string{"401", "403", "401", "401", "503", "200"} {
		_, _ = client.Diff(t.Context(), Application{Name: status})
		got = append(got, client.TokenRefused())
	}
	assert.Equal(t, []bool{false, false, false, true, true, false}, got)
}
