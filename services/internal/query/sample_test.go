package query

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheMedianOfSortedListsIsThatOfAllTheirValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var s sample
		var all []time.Duration
		for range 1 + random.IntN(50) {
			// The lists differ in length and in range, and some have many equal values.
			list, least, spread := make([]time.Duration, 1+random.IntN(80)), random.IntN(20), 1+random.IntN(200)
			for i := range list {
				list[i] = time.Duration(least+random.IntN(spread)) * time.Second
			}
			slices.Sort(list)
			s.addSorted(list)
			all = append(all, list...)
		}
		slices.Sort(all)
		median, count := s.medianSeconds()
		require.Len(t, all, count)
		require.InDelta(t, (all[(count-1)/2]+all[count/2]).Seconds()/2, *median, 0)
	}
}
