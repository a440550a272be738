package query

import (
	"cmp"
	"slices"
	"time"
)

// sample holds durations, and finds their exact median without merging them.
type sample struct {
	// sorted holds lists that are each in order. They belong to someone else.
	sorted [][]time.Duration
	loose  []time.Duration
}

func (s *sample) addSorted(list []time.Duration) {
	if len(list) > 0 {
		s.sorted = append(s.sorted, list)
	}
}

// medianSeconds ends the sample. The median of none is nil.
func (s *sample) medianSeconds() (median *float64, count int) {
	slices.Sort(s.loose)
	s.addSorted(s.loose)
	for _, list := range s.sorted {
		count += len(list)
	}
	if count == 0 {
		return nil, 0
	}
	low, high := pairAt(s.sorted, (count-1)/2)
	if count%2 == 1 {
		high = low
	}
	return new(((low + high) / 2).Round(time.Millisecond).Seconds()), count
}

// pairAt returns the values at a rank and at the next, counted from 0 over all the lists. It is quickselect, with a
// search in each list in place of partitioning. The lists must not be empty, and are cut down in place.
func pairAt(lists [][]time.Duration, rank int) (value, next time.Duration) {
	cuts := make([][2]int, len(lists))
	for {
		share := shareOf(lists, rank)
		pivot := pivotOf(lists, share)
		below, through := 0, 0
		for i, list := range lists {
			from := searchNear(list, pivot, int(share*float64(len(list))))
			to := from
			if from < len(list) && list[from] == pivot {
				to = searchNear(list, pivot+1, from)
			}
			cuts[i], below, through = [2]int{from, to}, below+from, through+to
		}
		if below <= rank && rank+1 < through {
			return pivot, pivot
		}
		kept := lists[:0]
		for i, list := range lists {
			if rank < below {
				list = list[:cuts[i][0]]
			} else {
				list = list[cuts[i][1]:]
			}
			if len(list) > 0 {
				kept = append(kept, list)
			}
		}
		switch lists = kept; {
		case rank < below:
			next = pivot
		case rank >= through:
			rank -= through
		default:
			if len(lists) > 0 {
				next = slices.MinFunc(lists, func(a, b []time.Duration) int { return cmp.Compare(a[0], b[0]) })[0]
			}
			return pivot, next
		}
	}
}

// searchNear returns the index of the first value that is not less than a target. It gallops from a guess, and so reads
// less of a long list than a binary search, which matters because few of the lists are in the processor's cache.
func searchNear(list []time.Duration, target time.Duration, guess int) int {
	low, high := guess, guess+1
	for step := 2; low > 0 && list[low] >= target; step *= 2 {
		low, high = max(0, low-step), low
	}
	for step := 2; high < len(list) && list[high] < target; step *= 2 {
		low, high = high, min(len(list), high+step)
	}
	i, _ := slices.BinarySearch(list[low:high], target)
	return low + i
}

// shareOf returns the quantile of a rank, which is less than 1.
func shareOf(lists [][]time.Duration, rank int) float64 {
	count := 0
	for _, list := range lists {
		count += len(list)
	}
	return float64(rank) / float64(count)
}

// pivotOf estimates the value at a quantile. It takes the median of what some of the lists hold there.
func pivotOf(lists [][]time.Duration, share float64) time.Duration {
	var room [32]time.Duration
	estimates := room[:0]
	for i := 0; i < len(lists); i += 1 + len(lists)/len(room) {
		estimates = append(estimates, lists[i][int(share*float64(len(lists[i])))])
	}
	slices.Sort(estimates)
	return estimates[len(estimates)/2]
}
