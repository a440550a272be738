//go:build e2e

package browser

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The steps share one installation and go in order, as a day with the console might.
func TestTheConsoleInChromium(t *testing.T) {
	in := install(t)
	require.True(t, t.Run("signing in, before any cluster is seen", in.signIn))
	in.watch(t)
	require.True(t, t.Run("findings arrive on an open page", in.findingsArrive))
	t.Run("every page", in.everyPage)
	t.Run("filters", in.filters)
	t.Run("keyboard", in.keyboard)
	t.Run("time zone and theme", in.zoneAndTheme)
	t.Run("acknowledging", in.acknowledging)
	t.Run("silencing", in.silencing)
	t.Run("resending", in.resending)
	t.Run("without script", in.withoutScript)
	t.Run("a restart keeps the reader's place", in.restart)
	t.Run("a live log", in.liveLog)
	t.Run("hostile text", in.hostileText)
	t.Run("a long list", in.longList)
}

const (
	failedDeploy = "/?rule=deploy-failed"
	killedRuns   = "/?rule=run-killed"
)

// openFirst opens the first thing in a list, and returns its address.
func (b *tab) openFirst(list string) string {
	b.t.Helper()
	b.open(list)
	b.follow("a.primary-link")
	b.untilConnection("live")
	return b.address()
}

func (in *installation) signIn(t *testing.T) {
	b := in.newTab(t)
	b.tolerate("401")
	link := in.signInPath(t)
	b.do(chromedp.Navigate(in.site))
	b.expect("h1", "Sign in")
	assert.Empty(t, b.violations())
	b.screenshot("sign-in")

	b.open(link)
	b.expect("#list", "no all-clear")
	assert.NotContains(t, b.text("main"), "Nothing is wrong")
	b.screenshot("nothing-seen")
	for path, text := range map[string]string{
		"/applications": "No Applications yet", "/deploys": "No deploys yet", "/runs": "No runs yet",
		"/trends": "No deploys in this period", "/silences": "Nothing is silenced", "/deliveries": "Nothing waits",
	} {
		b.open(path)
		b.expect("main", text)
	}
}

func (in *installation) findingsArrive(t *testing.T) {
	b := in.newTab(t)
	b.open("/")
	b.expect("#list", "api:2.7")
	b.expect("#list", "killed 3 runs")
	b.expect(".tiles", "2 of 2")
	assert.Contains(t, b.text(".findings > li"), "Critical", "the worst comes first")
}

// runTogether lists the places where a word touches a time, a link or a piece of code.
const runTogether = `[...document.querySelectorAll('main :is(time, a, code)')]
	.filter((node) => getComputedStyle(node).display === 'inline')
	.filter((node) => /\w$/.test(node.previousSibling?.data ?? '') || /^\w/.test(node.nextSibling?.data ?? ''))
	.map((node) => node.parentElement.innerText)`

// check holds the open page to axe-core in both themes, and to a phone's width.
func (b *tab) check(name string) {
	b.t.Helper()
	b.untilConnection("live")
	assert.Empty(b.t, b.violations(), name)
	assert.Empty(b.t, evaluate[[]string](b, runTogether), name)
	b.screenshot(name)
	b.prefer("dark")
	assert.Empty(b.t, b.violations("color-contrast", "link-in-text-block"), name+" in the dark")
	b.screenshot(name + "-dark")
	b.prefer("light")
	b.onAPhone(func() { b.screenshot(name + "-phone") })
}

// onAPhone fails if the page scrolls sideways at a phone's width, and calls each function at that width.
func (b *tab) onAPhone(also ...func()) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(360, 740))
	assert.LessOrEqual(b.t, evaluate[int](b, "document.documentElement.scrollWidth"), 360, "%.60s: %s", b.address(),
		evaluate[[]string](b, `[...document.querySelectorAll('main *')].filter((node) =>
			node.getBoundingClientRect().right > 360 && node.parentNode.getBoundingClientRect().right <= 360)
			.map((node) => node.outerHTML.slice(0, 80))`))
	assert.Empty(b.t, evaluate[[]string](b, `[...document.querySelectorAll('.table:not(.figures > *), pre')]
		.filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.ariaLabel)`), b.address())
	for _, fn := range also {
		fn()
	}
	b.do(chromedp.EmulateViewport(1360, 900))
}

func (in *installation) everyPage(t *testing.T) {
	b := in.newTab(t)
	b.open("/")
	b.check("findings")

	finding := b.openFirst(failedDeploy)
	b.expect("#evidence", "not found")
	b.expect("#change", "a4d8928")
	b.expect("#fix", "git revert")
	b.expect("#timechart", "nectar")
	b.expect("#told", "alerts")
	assert.Equal(t, 1, b.count(`a[href="https://argocd.example.com/applications/argocd/nectar"]`))
	b.check("finding")
	for format, text := range map[string]string{"md": "#### Timeline", "json": `"rule": "deploy-failed"`} {
		link := element("a[download][href$='." + format + "']")
		assert.Contains(t, evaluate[string](b, "fetch("+link+".href).then((reply) => reply.text())"), text)
	}

	b.follow(`#change a[href^="/commits/"]`)
	b.expect("#results", "Failed")
	b.expect("#results", "nectar")
	b.check("commit")

	b.follow("#results a.primary-link")
	b.expect("#state", "failing workload")
	b.expect("#deploys", "e67e7fb")
	assert.Equal(t, 1, b.count(`#open a[href="`+finding+`"]`))
	b.check("application")

	b.openFirst(killedRuns)
	b.screenshot("finding-runs")
	b.follow("#runs a.primary-link")
	b.expect(".page-head", "Aborted")
	b.expect("#findings", "killed 3 runs")
	b.check("run")

	for name, text := range map[string]string{
		"applications": "nectar", "deploys": "e67e7fb", "runs": "Aborted", "trends": "image-pull",
		"status": "SYNCSLEUTH_FINDINGS",
	} {
		b.follow(`.menu a[href="/` + name + `"]`)
		b.expect("main", text)
		b.check(name)
	}

	b.tolerate("404")
	b.open("/findings/0000000000")
	b.expect("h1", "Not found")
	b.check("not-found")
}

func (in *installation) filters(t *testing.T) {
	b := in.newTab(t)
	b.open("/")
	b.typeInto("#q", "necta")
	b.until("!document.querySelector('#list').innerText.includes('killed')")
	b.until("location.search === '?q=necta'")
	b.expect("#list", "nectar")
	assert.Equal(t, "q", evaluate[string](b, "document.activeElement.id"))

	b.do(chromedp.Focus(chromedp.CSS("#cluster")))
	b.press("c")
	b.expect("#list", "No findings match")
	shared := b.address()
	params, err := url.ParseQuery(strings.TrimPrefix(shared, "/?"))
	require.NoError(t, err)
	assert.Equal(t, url.Values{"q": {"necta"}, "cluster": {"ci"}}, params)

	b.open(shared)
	assert.Equal(t, "necta ci", evaluate[string](b, element("#q")+".value + ' ' + "+element("#cluster")+".value"))
	b.follow("#list a")
	b.expect("#list", "killed 3 runs")
}
