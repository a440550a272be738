//go:build e2e

package browser

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// tabTo presses Tab until the focus is on what the selector names.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	for range 80 {
		b.press(kb.Tab)
		if evaluate[bool](b, "document.activeElement.matches("+js(selector)+")") {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

func (in *installation) keyboard(t *testing.T) {
	b := in.newTab(t)
	_, err := chromedp.CallBrowser(b.ctx, browser.SetPermission, browser.SetPermissionParams{
		Permission: &browser.PermissionDescriptor{Name: "clipboard-read"}, Setting: "granted", Origin: in.site,
	})
	require.NoError(t, err)
	b.open("/")
	b.press(kb.Tab + kb.Enter)
	b.until("document.activeElement.id === 'main'")
	// press sends a key's character apart from the key, so a page could not hold it back as it can a keyboard's.
	call(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/",
	})
	b.press("nectar" + kb.Enter)
	b.until("location.search === '?q=nectar' && !document.querySelector('#list').innerText.includes('killed')")
	b.tabTo("a.primary-link")
	b.press("k" + kb.Enter)
	b.expect("#evidence", "api:2.7")

	b.tabTo("#zoom1")
	b.press(kb.ArrowRight)
	b.until("document.querySelector('#zoom4').checked && document.querySelector('.scroll').scrollLeft > 0")
	b.tabTo("#entries summary")
	b.press(kb.Enter)
	b.expect("#entries", "began")
	b.tabTo("#fix button")
	b.press(kb.Enter)
	b.expect("#toast", "Copied")
	assert.Equal(t, b.text("#fix pre"), evaluate[string](b, "navigator.clipboard.readText()"))
}

func (in *installation) zoneAndTheme(t *testing.T) {
	b := in.newTab(t)
	call(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
	b.openFirst(failedDeploy)
	b.expect(".timechart .axis", "JST")
	at, err := time.Parse(time.RFC3339, evaluate[string](b, element("#evidence time")+".dateTime"))
	require.NoError(t, err)
	assert.Contains(t, b.text("#evidence time"), at.Add(9*time.Hour).Format(time.TimeOnly))

	const background = "getComputedStyle(document.body).backgroundColor"
	light := evaluate[string](b, background)
	b.click("#theme button[value=dark]")
	dark := evaluate[string](b, background)
	assert.NotEqual(t, light, dark)
	b.open("/")
	assert.Equal(t, dark, evaluate[string](b, background), "the choice lasts")
	b.click("#theme button[value=auto]")
	assert.Equal(t, light, evaluate[string](b, background))
	b.prefer("dark")
	assert.Equal(t, dark, evaluate[string](b, background))
}

func (in *installation) restart(t *testing.T) {
	colleague, b := in.newTab(t), in.newTab(t)
	b.tolerate("net::ERR_", "503")
	b.do(chromedp.EmulateViewport(1360, 500))
	finding := b.openFirst(failedDeploy)
	b.click("#zoom4")
	b.click("#entries summary")
	b.typeInto("#note", "Half a thou")
	evaluate[bool](b, "document.querySelector('.scroll').scrollLeft = 321, window.same = true")
	const place = `JSON.stringify([window.same, document.activeElement.id, note.value, zoom4.checked, entries.open,
		document.querySelector('.scroll').scrollLeft, scrollY > 0])`
	before, top := evaluate[string](b, place), b.top("ack")
	require.Equal(t, `[true,"note","Half a thou",true,true,321,true]`, before)

	in.console.Kill()
	b.expect("#connection", "The connection is lost")
	b.screenshot("connection-lost")
	in.startConsole()
	b.untilConnection("live")
	assert.Empty(t, b.text("#connection"))

	colleague.open(finding)
	colleague.typeInto("#note", "Mine now")
	colleague.follow("#acknowledge button")
	b.expect("#acknowledgement", "Mine now")
	assert.Equal(t, before, evaluate[string](b, place))
	assert.InDelta(t, top, b.top("ack"), onePixel)
}

// onePixel allows for a page that scrolls by whole pixels, and is laid out in fractions of them.
const onePixel = 1

// top returns how far down the window the element of an expression is.
func (b *tab) top(expression string) float64 {
	return evaluate[float64](b, expression+".getBoundingClientRect().top")
}

func (in *installation) liveLog(t *testing.T) {
	object := &v1.ObjectRef{Cluster: "prod", Kind: "Job", Namespace: "tests", Name: "checkout-e2e-41"}
	started := timestamppb.Now()
	in.publish(t, event.RunUpdated, &v1.Run{
		Id: "checkout41", Revision: 1, Object: object, Engine: "testkube-workflow", Workflow: "checkout-e2e",
		Status: v1.RunStatus_RUN_STATUS_RUNNING, QueuedAt: started, StartedAt: started,
		Steps: []*v1.Step{
			{Ref: "test", Name: "Run the tests", Status: v1.StepStatus_STEP_STATUS_RUNNING, StartedAt: started},
			{Ref: "save", Name: "Save the report"},
		},
	})
	write := func(from, to int) {
		chunk := &v1.RunLog{RunId: "checkout41", Object: object, Step: "test"}
		for i := from; i <= to; i++ {
			chunk.Lines = append(chunk.Lines, &v1.LogLine{Time: timestamppb.Now(), Text: fmt.Sprint("ok: case ", i)})
		}
		in.publish(t, event.RunLogged, chunk)
	}
	b := in.newTab(t)
	b.tolerate("404")
	b.open("/runs/checkout41")
	b.expect("#steps", "Run the tests")
	write(1, 60)
	in.publish(t, event.RunEmitted, &v1.RunOutput{
		RunId: "checkout41", Object: object, Step: "test", Name: "coverage", Value: "87.5",
	})
	b.expect("#outputs", "87.5")
	const atEnd = "lines.scrollTop > 0 && lines.scrollHeight - lines.scrollTop - lines.clientHeight < 2"
	b.until(atEnd)
	write(61, 90)
	b.expect("#lines", "case 90")
	assert.True(t, evaluate[bool](b, atEnd), "the log follows its end")
	b.check("log")

	evaluate[int](b, "lines.scrollTop = 100")
	write(91, 120)
	b.expect("#lines", "case 120")
	assert.Equal(t, 100, evaluate[int](b, "lines.scrollTop"), "unless the reader has scrolled away")
}

func (in *installation) longList(t *testing.T) {
	open := func(name string, severity v1.Severity) {
		in.publish(t, event.FindingOpened, &v1.Finding{
			Id: event.Hash(name), Fingerprint: event.Hash(name, "print"), Revision: 1, Rule: "sync-loop", Cause: "drift",
			Severity: severity, Summary: name + " is synced again and again", Cluster: "prod", FirstTime: timestamppb.Now(),
		})
	}
	for i := range 55 {
		open(fmt.Sprint("shop-", i), v1.Severity_SEVERITY_INFO)
	}
	b := in.newTab(t)
	b.open("/?rule=sync-loop")
	b.expect(".page-head", "55 open findings")
	assert.Equal(t, 50, b.count(".findings > li"))

	b.press("jjjjjjjjjjjjjjjjjjjj")
	const focused = "document.activeElement"
	before, top := evaluate[string](b, focused+".href"), b.top(focused)
	require.Positive(t, evaluate[float64](b, "scrollY"))
	open("newcomer", v1.Severity_SEVERITY_CRITICAL)
	b.expect(".findings > li", "newcomer")
	assert.Equal(t, before, evaluate[string](b, focused+".href"))
	assert.InDelta(t, top, b.top(focused), onePixel, "a row above moves nothing that the reader sees")

	b.follow("a[rel=next]")
	assert.Equal(t, 6, b.count(".findings > li"))
	assert.Contains(t, b.address(), "rule=sync-loop")
}
