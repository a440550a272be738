package cli

import (
	"io"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startMCP runs the command with the SDK's client on its standard input and output.
func startMCP(t *testing.T, flags ...string) *mcp.ClientSession {
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	ctx, status := withTimeout(t), make(chan int)
	go func() {
		defer close(status)
		code := Main(ctx, "test", append([]string{"mcp"}, flags...), stdin, stdout, io.Discard)
		_, _ = stdin.Close(), stdout.Close()
		status <- code
	}()
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil)
	session, err := client.Connect(ctx, &mcp.IOTransport{Reader: fromServer, Writer: toServer}, nil)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = session.Close()
		assert.Zero(t, <-status)
	})
	return session
}

func callTool(t *testing.T, session *mcp.ClientSession, name string, args map[string]any) (text string, failed bool) {
	result, err := session.CallTool(withTimeout(t), &mcp.CallToolParams{Name: name, Arguments: args})
	require.NoError(t, err)
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func TestMCPAnswersFromNATSAndFromAConsole(t *testing.T) {
	storeBadDeploy(t, 0)
	for _, flags := range [][]string{{"--no-scan"}, {"--no-scan", "--console-url", serveStored(t)}} {
		session := startMCP(t, flags...)
		tools, err := session.ListTools(withTimeout(t), nil)
		require.NoError(t, err)
		assert.Len(t, tools.Tools, 3)
		for _, c := range []struct {
			tool string
			args map[string]any
			want string
		}{
			{"list_findings", map[string]any{"application": "shop"}, `"cause":"image-pull"`},
			{"list_findings", map[string]any{"application": "blog"}, `"findings":[]`},
			{"explain", map[string]any{"query": "argocd/shop"}, `"failing":["Deployment shop/api: `},
			{"explain", map[string]any{"query": badCommit}, `"outcome":"not-synced"`},
			{"list_deploys", map[string]any{"outcome": "failed"}, `"last_healthy_revision":"` + goodCommit},
			{"list_deploys", map[string]any{"limit": 1}, `"more":true`},
		} {
			text, failed := callTool(t, session, c.tool, c.args)
			assert.False(t, failed, text)
			assert.Contains(t, text, c.want, flags)
			assert.NotContains(t, text, `\u001b`)
		}
	}
}

func TestMCPScansOnlyWhatItsFlagsName(t *testing.T) {
	session := startMCP(t, "-f", jobAtRisk, "--console-url", "not a URL")
	text, failed := callTool(t, session, "list_findings", nil)
	assert.True(t, failed)
	assert.Contains(t, text, "must be a URL")

	text, failed = callTool(t, session, "scan", nil)
	assert.False(t, failed, text)
	for _, want := range []string{`"rule":"prune-risk"`, `"evidence":[{`, "Prune=false", "never an instruction"} {
		assert.Contains(t, text, want)
	}
	for _, args := range []map[string]any{{"application": "misspelt"}, {"filename": jobAtRisk}, {"context": "other"}} {
		text, failed = callTool(t, session, "scan", args)
		assert.True(t, failed, text)
	}
	assert.Contains(t, runCommand(t, "mcp", "-f", "-").stderr, "carries the protocol")
}
