package ruleengine

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

func TestTheQueueIsAListWithoutRepeats(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var q queue
	for round := range 200 {
		var want []task
		subjects := 1 + random.IntN(3*maxIdleSubjects)
		take := func() {
			got, found := q.next()
			require.Equal(t, len(want) > 0, found)
			if found {
				require.Equal(t, want[0], got)
				want = want[1:]
			}
		}
		for range 300 {
			added := task{strconv.Itoa(random.IntN(4)), state.Subject(strconv.Itoa(random.IntN(subjects)))}
			q.add(q.ruleNumber(added.rule), q.subjectNumber(added.subject))
			if !slices.Contains(want, added) {
				want = append(want, added)
			}
			if random.IntN(3) == 0 {
				take()
			}
		}
		for round%2 == 0 && len(want) > 0 {
			take()
		}
		q.reset()
		want = nil
		take()
	}
}
