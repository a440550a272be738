//go:build e2e

package extension

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var screenshots = flag.String("screenshots", "", "save a picture of the panel and the tab in this directory")

// reactModules maps the names that React's development builds require to their files. No version has them all.
var reactModules = map[string]string{
	"react":                      "react/cjs/react.development.js",
	"react-dom":                  "react-dom/cjs/react-dom.development.js",
	"react-dom/client":           "react-dom/cjs/react-dom-client.development.js",
	"scheduler":                  "scheduler/cjs/scheduler.development.js",
	"scheduler/tracing":          "scheduler/cjs/scheduler-tracing.development.js",
	"object-assign":              "object-assign/index.js",
	"prop-types/checkPropTypes":  "prop-types/checkPropTypes.js",
	"./lib/ReactPropTypesSecret": "prop-types/lib/ReactPropTypesSecret.js",
	"./lib/has":                  "prop-types/lib/has.js",
}

// writePage has argocd-server serve a page with React and the extension, and returns its address.
func (in *installation) writePage(t *testing.T, version string) string {
	var script strings.Builder
	script.WriteString(`const process = {env: {}}, sources = {}, modules = {};
function require(name) {
  if (!modules[name]) sources[name](modules[name] = {exports: {}}, modules[name].exports);
  return modules[name].exports;
}
`)
	modules := filepath.Join(os.Getenv("REACT_DIR"), version, "node_modules")
	require.DirExists(t, modules, "source .ci/programs.sh")
	for name, file := range reactModules {
		if source, err := os.ReadFile(filepath.Join(modules, file)); err == nil {
			fmt.Fprintf(&script, "sources[%q] = (module, exports) => {\n%s\n};\n", name, source)
		}
	}
	host, err := os.ReadFile("testdata/host.js")
	require.NoError(t, err)
	page := fmt.Sprintf(`<!doctype html><meta charset="utf-8"><base href="/">
<div id="panel"></div><div id="tab"></div><div id="flyout"></div>
<script src="react-%s.js"></script><script src="extension.js"></script>`, version)
	script.Write(host)
	for name, text := range map[string]string{"react-" + version + ".js": script.String(), version + ".html": page} {
		require.NoError(t, os.WriteFile(filepath.Join(in.assets, name), []byte(text), 0o600))
	}
	file := filepath.Join(in.assets, "extension.js")
	require.NoError(t, exec.CommandContext(t.Context(), binary, "console", "extension", "--file", file).Run())
	return in.argocd.ServerURL + "/" + version + ".html"
}

func startChromium(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(cluster.WaitTimeout),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1200, 900))
	ctx, cancel := context.WithTimeout(context.Background(), 2*cluster.WaitTimeout)
	t.Cleanup(cancel)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	t.Cleanup(closeBrowser)
	return ctx
}

func (in *installation) render(t *testing.T, version string) {
	ctx := startChromium(t)
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate(in.writePage(t, version))))
	evaluate := func(expression string) string {
		text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
		require.NoError(t, err, expression)
		return text
	}
	show := func(account string, app *cluster.App) {
		evaluate(fmt.Sprintf("document.cookie = 'argocd.token=%s'", in.argocd.TokenOf(account)))
		evaluate("show(" + cluster.JSON(app.Get().Object) + ")")
	}
	expect := func(id string, parts ...string) {
		t.Helper()
		cluster.Eventually(t, func() error {
			text := evaluate("document.getElementById('" + id + "').innerText")
			for _, part := range parts {
				if !strings.Contains(text, part) {
					return fmt.Errorf("no %q in the %s:\n%s\n%s", part, id, text, evaluate("problems"))
				}
			}
			return nil
		})
	}
	require.Equal(t, version, evaluate("React.version"))

	show(admin, in.broken)
	expect("panel", "1 finding")
	expect("tab", "sync-failed", "Evidence", "Fix", markup, "Latest deploys")
	assert.Equal(t, "null", evaluate("document.querySelector('b')"), "a cluster's text stays text")
	assert.Contains(t, evaluate("[...document.links]"), "https://syncsleuth.example.com/findings/")
	if *screenshots != "" {
		picture, err := chromedp.Run(ctx, chromedp.CaptureScreenshot())
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(*screenshots, "react-"+version+".png"), picture, 0o600))
	}
	evaluate("document.querySelector('#panel button').click()")
	expect("flyout", "sync-failed")

	show(developer, in.well)
	expect("panel", "No findings")
	expect("tab", "No findings", "healthy")

	show(developer, in.broken)
	expect("panel", "Unavailable")
	expect("tab", "does not let you")
	assert.Empty(t, evaluate("problems"))
}
