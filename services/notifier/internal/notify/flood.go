package notify

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// These limits protect the readers of a channel, and so are the same for every sender.
const (
	// A channel gets singleBurst messages of one finding each at once, and then one in each singleInterval. The last
	// criticalReserve of them are kept for critical findings.
	singleBurst     = 7
	singleInterval  = 15 * time.Second
	criticalReserve = 2

	// stormQuiet is how long a storm's digest must get no entry for the storm to be over.
	stormQuiet = time.Minute
	// digestInterval spaces the digests of a channel that cannot edit.
	digestInterval = 30 * time.Second
)

// singleBudget limits the findings that get a message of their own.
type singleBudget struct {
	messages *messageIndex
	reuse    reuseStage
	clock    clock.Clock
	limiter  *rate.Limiter
}

func newSingleBudget(messages *messageIndex, reuse reuseStage, c clock.Clock) singleBudget {
	return singleBudget{messages, reuse, c, rate.NewLimiter(rate.Every(singleInterval), singleBurst)}
}

func (b singleBudget) remaining() float64 { return b.limiter.TokensAt(b.clock.Now()) }

// spend plans a message for one finding. It reports false if the budget is used up.
func (b singleBudget) spend(tx delivery.Tx, d *delivery.Delivery) bool {
	allowed := b.limiter.AllowN(b.clock.Now(), 1)
	if allowed {
		b.messages.addEntry(b.messages.create(tx, single), d)
	}
	return allowed
}

// criticalStage gives each critical finding a message of its own, for as long as the budget lasts.
type criticalStage struct{ budget singleBudget }

func (s criticalStage) Exec(tx delivery.Tx, waiting []*delivery.Delivery) (rest []*delivery.Delivery) {
	for _, d := range waiting {
		// A message that was planned a moment ago may be one that this finding can reuse.
		done := s.budget.reuse.try(tx, d)
		if !done && send.Critical(d.Finding()) {
			done = s.budget.spend(tx, d)
		}
		if !done {
			rest = append(rest, d)
		}
	}
	return rest
}

// floodStage gives each finding a message of its own if the budget allows that for all, and otherwise puts them in a
// digest. While a storm lasts, later findings join its digest.
type floodStage struct {
	budget  singleBudget
	digests digester
	pacer   *pacer
}

func (s floodStage) Exec(tx delivery.Tx, waiting []*delivery.Delivery) []*delivery.Delivery {
	// While an earlier message waits to be posted, more findings may arrive, so it is too early to decide.
	backlog := slices.ContainsFunc(s.digests.messages.unposted, func(m *message) bool {
		return m.Kind != reply && m.Kind != summary && needsPost(tx, m)
	})
	if backlog {
		return nil
	}
	last := s.digests.latest(stormDigest)
	inStorm := last != nil && s.digests.clock.Since(last.Extended) < stormQuiet
	switch {
	case !inStorm && float64(len(waiting)+criticalReserve) <= s.budget.remaining():
		for _, d := range waiting {
			reused := s.budget.reuse.try(tx, d)
			if !reused {
				s.budget.spend(tx, d)
			}
		}
	case !inStorm:
		s.digests.add(tx, stormDigest, nil, waiting)
	case s.digests.canEdit || s.pacer.due(last.Created.Add(digestInterval)):
		s.digests.add(tx, stormDigest, last, waiting)
	}
	return nil
}
