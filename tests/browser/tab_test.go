//go:build e2e

package browser

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this directory")

// patience is how long a page may take to do anything on a loaded machine.
const patience = time.Minute

func startChromium(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "source .ci/programs.sh")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(patience))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	require.NoError(t, chromedp.Do(ctx))
	return ctx
}

// tab is one test's page. The test fails if it logs an error, or asks another host for anything.
type tab struct {
	t    *testing.T
	ctx  context.Context
	site string

	mu       sync.Mutex
	problems []string
	// tolerated has parts of the errors that the test causes on purpose.
	tolerated []string
}

func (in *installation) newTab(t *testing.T) *tab {
	ctx, closeTab := chromedp.NewContext(in.chromium)
	b := &tab{t: t, ctx: ctx, site: in.site}
	t.Cleanup(func() {
		closeTab()
		b.mu.Lock()
		defer b.mu.Unlock()
		assert.Empty(t, slices.DeleteFunc(b.problems, func(problem string) bool {
			return slices.ContainsFunc(b.tolerated, func(part string) bool { return strings.Contains(problem, part) })
		}))
	})
	require.NoError(t, chromedp.Do(ctx))
	require.NoError(t, chromedp.Listen(ctx, b.observe))
	call(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.do(chromedp.EmulateViewport(1360, 900))
	b.prefer("light")
	return b
}

func (b *tab) observe(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, b.site+"/") {
			b.problems = append(b.problems, "a request for "+e.Request.URL)
		}
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			b.problems = append(b.problems, e.Entry.Text+" at "+e.Entry.URL)
		}
	case *runtime.EventExceptionThrown:
		details, _ := json.Marshal(e.ExceptionDetails)
		b.problems = append(b.problems, string(details))
	}
}

func (b *tab) tolerate(parts ...string) { b.tolerated = append(b.tolerated, parts...) }

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func call[P, R any](b *tab, command cdp.Command[P, R], params P) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, command, params)
	require.NoError(b.t, err)
}

func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, "%.200s", expression)
	return result
}

// js quotes a text for an expression.
func js(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func element(selector string) string { return "document.querySelector(" + js(selector) + ")" }

// until waits for an expression to be true. An error counts as false, since the page may be between two documents.
func (b *tab) until(expression string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for ctx.Err() == nil {
		if holds, _ := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); holds {
			return
		}
		time.Sleep(40 * time.Millisecond)
	}
	b.t.Fatalf("still false at %s: %s\n%s", b.address(), expression, b.text("body"))
}

func (b *tab) expect(selector, text string) {
	b.t.Helper()
	b.until(element(selector) + ".innerText.includes(" + js(text) + ")")
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, element(selector)+".innerText")
}

func (b *tab) address() string { return evaluate[string](b, "location.pathname + location.search") }

func (b *tab) count(selector string) int {
	return evaluate[int](b, "document.querySelectorAll("+js(selector)+").length")
}

func (b *tab) untilConnection(state string) {
	b.t.Helper()
	b.until("document.documentElement.dataset.connection === " + js(state))
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.site + path))
	b.untilConnection("live")
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// follow clicks on what leads to another document, and waits until that has loaded.
func (b *tab) follow(selector string) {
	b.t.Helper()
	evaluate[bool](b, "window.left = true")
	b.click(selector)
	b.until("!window.left && document.readyState === 'complete'")
}

func (b *tab) typeInto(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// prefer sets the colour scheme of the reader's system.
func (b *tab) prefer(scheme string) {
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
}

// violations runs axe-core. With rules, it runs only those.
func (b *tab) violations(rules ...string) []string {
	b.t.Helper()
	if !evaluate[bool](b, "'axe' in window") {
		source, err := os.ReadFile(os.Getenv("AXE_CORE"))
		require.NoError(b.t, err, "source .ci/programs.sh")
		evaluate[bool](b, string(source)+";true")
	}
	only := "rules: {'target-size': {enabled: true}}"
	if len(rules) > 0 {
		only = "runOnly: " + js(strings.Join(rules, " ")) + ".split(' ')"
	}
	return evaluate[[]string](b, fmt.Sprintf(`axe.run({preload: false, resultTypes: ['violations'], %s}).then(
		(result) => result.violations.map((v) => [v.id, v.nodes[0].html, v.nodes[0].failureSummary].join(': ')))`, only))
}

func (b *tab) screenshot(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	require.NoError(b.t, err)
	require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
}
