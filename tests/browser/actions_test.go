//go:build e2e

package browser

import (
	"errors"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

func (in *installation) acknowledging(t *testing.T) {
	colleague, b := in.newTab(t), in.newTab(t)
	colleague.open("/")
	b.openFirst(failedDeploy)
	b.typeInto("#note", "Pushing the missing tag")
	b.follow("#acknowledge button")
	b.expect("#flash", "You are on it")
	b.expect("#acknowledgement", "Pushing the missing tag")
	assert.NotContains(t, b.address(), "done", "the address is one to share")
	b.check("acknowledged")
	name := b.text("#acknowledgement b")
	colleague.expect("#list", name+" is on it")
	in.expectInSlack(t, "Pushing the missing tag")

	b.follow("#take-back")
	b.expect("#ack", "Nobody yet")
	b.expect("#history", "Taken back by "+name)
	colleague.until("!document.querySelector('#list').innerText.includes('is on it')")
}

func (in *installation) silencing(t *testing.T) {
	b := in.newTab(t)
	b.open("/silences/new")
	b.typeInto("#matchers", "rul=run-killed")
	b.expect("#preview", `annot match on "rul"`)

	finding := b.openFirst(killedRuns)
	b.follow("#silence")
	b.expect("#preview", "It matches 1 open finding")
	b.expect("#preview", "killed 3 runs")
	b.typeInto("#reason", "Moving to annotation tracking")
	b.check("new-silence")
	b.follow("#new-silence button")
	b.expect("#list", "Moving to annotation tracking")
	b.check("silences")

	b.open(finding)
	b.expect("#ack", "Moving to annotation tracking")
	b.follow(`#ack a[href^="/silences#"]`)
	b.follow("#list button")
	b.expect("#list", "Nothing is silenced")
}

func (in *installation) resending(t *testing.T) {
	b := in.newTab(t)
	b.open("/deliveries")
	b.until("document.querySelectorAll('#list .resend').length >= 2")
	b.expect("#list", "400")
	b.check("deliveries")

	in.accepting.Store(true)
	b.follow("#list .resend button")
	b.expect("#flash", "send it again")
	cluster.Eventually(t, func() error {
		if in.accepted.Load() == 0 {
			return errors.New("the webhook has had nothing")
		}
		return nil
	})
	b.open("/deliveries?show=all")
	b.expect("#list", "Resent by")
}

func (in *installation) withoutScript(t *testing.T) {
	b := in.newTab(t)
	call(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	b.do(chromedp.Navigate(in.site + "/"))
	assert.Zero(t, b.count(".scripted"))
	b.typeInto("#q", "nectar")
	b.follow("#filters button")
	assert.NotContains(t, b.text("#list"), "killed")

	b.follow("a.primary-link")
	narrow := evaluate[int](b, element(".sheet")+".offsetWidth")
	b.click("#zoom4")
	assert.Greater(t, evaluate[int](b, element(".sheet")+".offsetWidth"), 3*narrow)
	b.follow("#acknowledge button")
	b.follow("#take-back")
	b.expect("#flash", "taken back")

	// Nobody makes a silence without having seen what it matches.
	b.do(chromedp.Navigate(in.site + "/silences/new"))
	b.typeInto("#matchers", "application=nectar")
	b.typeInto("#reason", "Planned work")
	b.follow("#new-silence button")
	b.expect("#flash", "Nothing is silenced yet")
	b.expect("#preview", "api:2.7")
	b.follow("#new-silence button")
	b.expect("#list", "Planned work")
	b.follow("#list button")

	b.follow("#theme button[value=dark]")
	assert.Equal(t, 1, b.count("html[data-theme=dark]"))
	b.follow("#theme button[value=auto]")
	b.expect("h1", "Silences")
}
