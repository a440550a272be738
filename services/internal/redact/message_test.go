package redact_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
	"github.com/syncsleuth/syncsleuth/services/internal/redact/redacttest"
)

func TestAnErrorKeepsItsReasonAndLosesWhatItQuotes(t *testing.T) {
	for _, e := range redacttest.Errors(redacttest.Marker) {
		clean := redact.Message(e.Text)
		assert.NotContains(t, clean, redacttest.Marker)
		assert.Equal(t, clean, redact.Message(clean))
		assert.Equal(t, clean, redact.Message(e.Text), "an error that comes again is cleaned again")
		for _, phrase := range e.Keep {
			assert.Contains(t, clean, phrase)
		}
	}
}

// Kubernetes cuts an Event's message, and a stored message may have been cut before it was redacted.
func TestNoValueGetsOutOfAnErrorWhereverItIsCut(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		for _, e := range redacttest.Errors(redacttest.Secret(r)) {
			require.NotContains(t, redact.Message(e.Text), redacttest.Marker, "from %s", e.Text)
			cut := e.Text[:r.IntN(len(e.Text))] + "…"
			require.NotContains(t, redact.Message(cut), redacttest.Marker, "from %s", cut)
		}
	}
}

func TestABareNumberIsAValueToo(t *testing.T) {
	for _, text := range []string{
		"spec.pin: Invalid value: 90817263: must be a string",
		"spec.containers[0].env[0].value: Invalid value: 90817263",
		"json: cannot unmarshal number 90817263 into Go struct field",
		".data.pin: expected string, got 90817263",
		".data.pin: expected map, got &{90817263}",
		`failed to finish within "90817263"`,
	} {
		assert.NotContains(t, redact.Message(text), "90817263")
	}
}

func TestNamesAndReasonsStay(t *testing.T) {
	for _, text := range []string{
		`Deployment.apps "api" is invalid: spec.template.spec.containers[0].ports[0].name: Invalid value: ` +
			`"http-metrics-internal": too long`,
		`Service "a" is invalid: spec.type: Unsupported value: "Nodeport": supported values: "ClusterIP", "NodePort"`,
		`metadata.name: Invalid value: "A_b": must be a label (e.g. 'my-name', regex used for validation is ` +
			`'[a-z0-9]([-a-z0-9]*[a-z0-9])?')`,
		`PipelineRun "ci-1" failed to finish within "1h0m0s"`,
		`TaskRun "ci-1-checks" failed to finish within "45s"`,
		`ConfigMap "a" is invalid: []: Too long: may not be more than 1048576 bytes`,
		`deployments.apps is forbidden: User "system:serviceaccount:argocd:app" cannot create resource "deployments" in ` +
			`API group "apps" in the namespace "shop"`,
		`User "system:serviceaccount:external-secret:reader" cannot list resource "pods"`,
		`failed calling webhook "a.example.com": Post "https://a.b.svc:443/check?timeout=10s": no endpoints available for ` +
			`service "a"`,
		`ValidatingAdmissionPolicy 'owner' with binding 'owner-all' denied request: the label owner is required`,
		`admission webhook "validation.gatekeeper.sh" denied the request: [must-have-owner] you must provide labels: ` +
			`{"owner"}`,
		"require-labels:\n  check-team: 'validation error: label team is required. rule check-team failed at path " +
			"/metadata/labels/team/'",
		`violates PodSecurity "restricted:latest": unrestricted capabilities (container "a" must set ` +
			`securityContext.capabilities.drop=["ALL"])`,
		`could not find version "v1beta1" of batch/CronJob for requested resource a/b. Version "v1" of batch/CronJob is ` +
			`installed`,
		`no matches for kind "Pear" in version "fruit.example.com/v1"`,
		`.spec.containers[name="api"].env: duplicate entries for key [name="MODE"]`,
		`Apply failed with 1 conflict: conflict with "kubectl-edit" using apps/v1: .spec.replicas`,
		`application destination server 'https://kubernetes.default.svc' and namespace 'a' do not match any of the ` +
			`allowed destinations in project 'b'`,
		`error getting app project "a": appproject.argoproj.io "a" not found`,
		`Unable to resolve 'release/4' to a commit SHA`,
		`rpc error: code = Unavailable desc = connection error: desc = "transport: Error while dialing: dial tcp ` +
			`10.0.0.1:8081: connect: connection refused"`,
		`template: shop/templates/a.yaml:5:13: executing "shop/templates/a.yaml" at <.Values.db.host>: nil pointer ` +
			`evaluating interface {}.host`,
		`parse error at (shop/templates/a.yaml:3): function "tpll" not defined`,
		`yaml: line 7: did not find expected ',' or '}'`,
		`0/3 nodes are available: 1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }, 2 ` +
			`Insufficient cpu.`,
		`MountVolume.SetUp failed for volume "tls" : secret "api-tls" not found`,
		`Back-off pulling image "registry.example.com/vault-token:1.2-alpine"`,
		`exec: "migrate": executable file not found in $PATH`,
		`Readiness probe failed: HTTP probe failed with statuscode: 404`,
		`"step-build" exited with code 1`,
		`child 'nightly-123' failed`,
		`failed to resolve {{steps.build.outputs.result}}`,
		`couldn't find key password in Secret shop/db, and it's not optional`,
		"`git fetch` failed timeout after 1m30s",
	} {
		assert.Equal(t, text, redact.Message(text))
	}
}

func TestShortKeepsBothEnds(t *testing.T) {
	text := `Deployment.apps "api" is invalid: ` + strings.Repeat(`namespace "shop" and more, `, 100) + "the reason"
	for limit := 120; limit < 200; limit++ {
		short := redact.Short(text, limit)
		require.LessOrEqual(t, len(short), limit)
		require.Regexp(t, `^Deployment.apps "api" .* … .* the reason$`, short)
		require.Equal(t, short, redact.Message(short))
	}
	assert.Equal(t, "é…", redact.Short("éééé", 6))
}

func TestAURLLosesItsCredentials(t *testing.T) {
	for address, want := range map[string]string{
		"https://bob:hun/ter@git.example.com/a.git":  "https://git.example.com/a.git",
		"https://bob:12/h?n@r@git.example.com/a.git": "https://git.example.com/a.git",
		"https://hunter2@git.example.com/a?token=b":  "https://git.example.com/a",
		"bob:hunter2@git.example.com:a.git":          "git.example.com:a.git",
		"git@git.example.com:a.git":                  "git@git.example.com:a.git",
		"ssh://git@git.example.com:22/a.git":         "ssh://git@git.example.com:22/a.git",
		"https://git.example.com:8443/@team/a.git":   "https://git.example.com:8443/@team/a.git",
	} {
		assert.Equal(t, want, redact.URL(address))
	}
}

func TestAnEventIsRedactedInACopy(t *testing.T) {
	const dirty, clean = `bad patch {"a":"hunter2"}`, "bad patch [redacted]"
	build := func(text, hash string) []proto.Message {
		return []proto.Message{
			&v1.Run{Notes: []string{"fine", text}, Steps: []*v1.Step{{Children: []*v1.Step{{Name: text, Message: text}}}}},
			&v1.Condition{Message: "password:" + map[string]string{dirty: "hunter2", clean: redact.Mask}[text]},
			&v1.Object{Labels: map[string]string{"a": text}, TrackingId: "shop:/Secret:shop/db"},
			&v1.RunLog{Lines: []*v1.LogLine{{Text: text, Event: true}, {Text: `{"level":"info"}`}}},
			&v1.Finding{Rule: "sync-failed", Evidence: []*v1.Evidence{{Text: `The step "Run tests" failed: ` + text}}},
			&v1.Finding{Rule: "sync-loop", Evidence: []*v1.Evidence{{Text: `It differs: {"a":1}`}}},
			&v1.FieldDiff{Live: `"[redacted]"`, LiveHash: hash, Desired: "3", DesiredHash: "0123456789"},
		}
	}
	messages, want := build(dirty, "abcdef0123"), build(clean, "ab")
	for i, data := range messages {
		assert.True(t, proto.Equal(want[i], redact.EventData(data)), "%v", redact.EventData(data))
		assert.True(t, proto.Equal(build(dirty, "abcdef0123")[i], data))
		assert.Same(t, want[i], redact.EventData(want[i]))
	}
}

func BenchmarkMessage(b *testing.B) {
	for name, text := range map[string]string{
		"result": "deployment.apps/api configured",
		"error":  redacttest.Errors(redacttest.Marker)[0].Text,
		"quotes": strings.Repeat(`a "b1" {"c":1} `, 1<<12),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				redact.Short(text, 512)
			}
		})
	}
}
