package match

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// pairs lists each Application of a scope with each of its namespaces.
func pairs(s Scope) map[string]bool {
	set := map[string]bool{}
	for _, p := range s {
		for _, app := range p.applications {
			if len(p.namespaces) == 0 {
				set[app.GetName()] = true
			}
			for _, namespace := range p.namespaces {
				set[app.GetName()+" in "+namespace] = true
			}
		}
	}
	return set
}

func TestMatchersSelectExactlyTheirScope(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		f := &v1.Finding{Fingerprint: "abc"}
		var applications []*v1.ApplicationRef
		for i := range []int{0, 1, 5, 200}[random.IntN(4)] {
			applications = append(applications, &v1.ApplicationRef{
				Namespace: "argocd", Name: fmt.Sprint("app-", i), Project: fmt.Sprint("p", random.IntN(2)),
				Labels: map[string]string{"team": fmt.Sprint(random.IntN(2))},
			})
		}
		event.SetApplications(f, applications)
		for i := range random.IntN(4) {
			f.Affected = append(f.Affected, &v1.ObjectRef{Namespace: fmt.Sprint("n", i)})
		}
		var scope Scope
		for range 1 + random.IntN(2) {
			selected, _ := Whole(f).Split([]config.Match{
				{}, {Projects: []string{"p0"}}, {Labels: map[string]string{"team": "1"}}, {Namespaces: []string{"n1"}},
				{Projects: []string{"p1"}, Namespaces: []string{"n0"}},
			}[random.IntN(5)], f)
			scope = append(scope, selected...)
		}

		var covered Scope
		for _, matchers := range scope.Matchers(f) {
			m, err := Parse(matchers)
			require.NoError(t, err)
			selected, _ := Whole(f).Split(m, f)
			covered = append(covered, selected...)
		}
		require.Equal(t, pairs(scope), pairs(covered))
	}
}

func TestMatchersLeaveOutATeamThatTheFindingReachesLater(t *testing.T) {
	f := &v1.Finding{Fingerprint: "abc", Applications: []*v1.ApplicationRef{{Namespace: "argocd", Name: "cart"}}}
	assert.Equal(t, [][]string{{"fingerprint=abc", "application=argocd/cart"}}, Whole(f).Matchers(f))
}
