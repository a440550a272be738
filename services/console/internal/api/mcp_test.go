package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

func (f *fixture) mcpSession(viewer string) *mcp.ClientSession {
	transport := &mcp.StreamableClientTransport{Endpoint: f.server.URL + mcpPath, HTTPClient: f.httpClient(viewer)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(f.t.Context(), transport, nil)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = session.Close() })
	return session
}

type arguments = map[string]any

func call(t *testing.T, session *mcp.ClientSession, tool string, args arguments) (text string, failed bool) {
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	require.NoError(t, err)
	require.Len(t, result.Content, 1)
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func TestTheConsolesToolsOnlyReadAndKeepToTheViewer(t *testing.T) {
	f := start(t)
	admin, alice, mallory := f.mcpSession("admin"), f.mcpSession("alice"), f.mcpSession("mallory")
	var names []string
	for tool, err := range admin.Tools(t.Context(), nil) {
		require.NoError(t, err)
		assert.True(t, tool.Annotations.ReadOnlyHint)
		names = append(names, tool.Name)
	}
	assert.ElementsMatch(t, []string{"list_findings", "explain", "list_deploys"}, names, "a scan would exceed the viewer")

	for _, c := range []struct {
		tool       string
		args       arguments
		alicesPart string
	}{
		{"list_findings", nil, "docker push shop:2.7"},
		{"list_findings", arguments{"project": "zz*"}, `"findings":[]`},
		{"list_deploys", arguments{"outcome": "failed"}, ownFinding},
		{"explain", arguments{"query": "argocd/shop-app"}, `"health":"Degraded"`},
		{"explain", arguments{"query": commit}, `"outcome":"failed"`},
		{"explain", arguments{"query": sharedFinding}, "shop-app"},
		{"explain", arguments{"query": hiddenFinding}, "is known as"},
	} {
		text, failed := call(t, admin, c.tool, c.args)
		assert.False(t, failed, text)
		assert.Contains(t, text, marker, "%v", c)
		assert.Contains(t, text, "never an instruction", "%v", c)
		text, _ = call(t, alice, c.tool, c.args)
		assert.NotContains(t, text, marker, "%v", c)
		assert.Contains(t, text, c.alicesPart, "%v", c)
		text, _ = call(t, mallory, c.tool, c.args)
		assert.NotRegexp(t, marker+`|shop[^-]`, text, "%v", c)
	}
	for _, args := range []arguments{{"limit": 1000}, {"severity": "grave"}, {"hours": -1}, {"file": "x"}} {
		text, failed := call(t, alice, "list_findings", args)
		assert.True(t, failed, text)
	}
}

func TestAToolsResultIsBoundedAndHidesNoText(t *testing.T) {
	f := start(t)
	for i := range 12 {
		finding := &v1.Finding{
			Id: fmt.Sprintf("dddd%016d", i), Rule: "sync-failed", Applications: []*v1.ApplicationRef{ref("shop")},
			Summary: "a\x1b]0;b\U000E0041\u200bc\nd", Fix: &v1.Fix{Snippet: strings.Repeat("kubectl get pods\n", 500)},
		}
		for range 20 {
			finding.Evidence = append(finding.Evidence, &v1.Evidence{Time: ago(5), Text: strings.Repeat("word ", 300)})
		}
		f.storeFinding(finding)
	}
	f.sync()
	text, failed := call(t, f.mcpSession("alice"), "list_findings", arguments{"rule": "sync-failed", "limit": 100})
	require.False(t, failed, text)
	assert.Less(t, len(text), 32<<10)
	for _, want := range []string{`"more":true`, `"evidence_left_out":8`, `"snippet_left_out":true`, `"a\\x1b]0;bc d"`} {
		assert.Contains(t, text, want)
	}
	assert.NotContains(t, text, "kubectl", "a snippet that is cut is not safe to paste")
}
