package rundisturbed_test

import (
	"testing"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/ruletest"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

const (
	stepFailed = v1.FailureCause_FAILURE_CAUSE_STEP_FAILED
	onlyFailed = "1m0s opened run-failed/step-failed info proven"
)

// deploy adds a Deployment, and returns a function that syncs a change to it.
func deploy(s *Story, app *App, options ...Option) func(template string) {
	api := s.Object("apps/Deployment", "api", append(options, AppliedBy(app), func(o *Object) { o.State.TemplateHash = "v1" })...)
	app.Declares(api)
	return func(template string) {
		app.Drifts(api)
		sync := s.Sync(app, Automatic)
		api.State.TemplateHash = template
		api.Show()
		sync.Reports(api, "Synced", "deployment.apps/api configured").Succeeds()
		app.Lists()
	}
}

func TestWhatDisturbedTheRun(t *testing.T) {
	t.Parallel()
	story := func(template string, cause v1.FailureCause, options ...Option) func(*Story, *App) {
		return func(s *Story, shop *App) {
			roll := deploy(s, shop)
			job := s.At("10s").Run("e2e", options...)
			s.At("20s")
			roll(template)
			s.At("1m")
			job.Fails(cause)
		}
	}
	elsewhere := func(o *Object) { o.State.Ref.Namespace = "qa" }
	Tell(t, rules.All(), []Case{
		{"a rollout in its namespace", story("v2", stepFailed), []string{"1m0s opened run-disturbed/rollout info suspected"}, "Deployment tests/api"},
		{"a rollout in its target", story("v2", stepFailed, elsewhere, func(o *Object) { o.Run.Targets = []string{"application/argocd/shop"} }),
			[]string{"1m0s opened run-disturbed/rollout warning suspected"}, "names as a target"},
		{"a rollout in the target that the settings give it", func(s *Story, shop *App) {
			s.Configure(config.Analyzer{Targets: []config.Target{{Workflow: "e2*", Targets: []string{"application/argocd/shop"}}}})
			story("v2", stepFailed, elsewhere)(s, shop)
		}, []string{"1m0s opened run-disturbed/rollout warning suspected"}, ""},
		{"look-alike: a rollout in another namespace", story("v2", stepFailed, elsewhere), []string{onlyFailed}, ""},
		{"look-alike: the sync changed no pod", story("v1", stepFailed), []string{onlyFailed}, ""},
		{"look-alike: it ran out of memory", story("v2", v1.FailureCause_FAILURE_CAUSE_OUT_OF_MEMORY), []string{"1m0s opened run-failed/out-of-memory info proven"}, ""},
		{"look-alike: the rollout came before the run, and another after", func(s *Story, shop *App) {
			roll := deploy(s, shop, Unseen)
			roll("v2")
			job := s.At("10s").Run("e2e")
			s.At("1m")
			job.Fails(stepFailed)
			roll("v3")
		}, []string{onlyFailed}, ""},
	})
}
