package podfailure

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// The messages are those of the kubelet, the scheduler and the controllers' Events, which anyone's workload can shape.
func FuzzExplain(f *testing.F) {
	const image = "registry.example.com:5000/acme/shop@sha256:0123456789abcdef"
	for _, message := range []string{
		`failed to pull and unpack image "` + image + `": not found`,
		"0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had untolerated taint {a: b}. preemption: 0/3 nodes",
		`couldn't find key url in Secret shop/db`, `configmap "a" not found`,
		`pods "a" is forbidden: exceeded quota: small, requested: cpu=1`, `failed calling webhook "a.example.com"`,
		"Readiness probe failed: HTTP probe failed with statuscode: 503",
		`MountVolume.SetUp failed for volume "a" : secret "b" not found`,
	} {
		f.Add(message, image)
	}
	f.Add("", "@sha256:01234567890é")
	f.Fuzz(func(t *testing.T, message, image string) {
		if !utf8.ValidString(message) || !utf8.ValidString(image) {
			return // No event can hold it.
		}
		require.NotContains(t, registryOf(image), "/")
		require.Contains(t, image, shortImage(image))
		for _, cause := range []string{
			imagePull, missingConfig, podsRejected, crashLoop, outOfMemory, livenessProbe, unschedulable, volumePending, "",
		} {
			failure := &Failure{
				Cause:    cause,
				Workload: &v1.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: "api"},
				Problem:  &v1.PodProblem{Message: message, Image: image},
			}
			e := failure.explain()
			require.NotEmpty(t, e.summary, cause)
			require.NotEmpty(t, e.step, cause)
			text := strings.Join([]string{e.summary, e.symptom, e.step, e.sideEffect}, "\n")
			require.True(t, utf8.ValidString(text), "%q", text)
			require.Less(t, len(text), 2000+8*(len(message)+len(image)))
		}
	})
}
