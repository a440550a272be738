package index

import (
	"context"
	"fmt"
	"slices"

	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// silences returns a copy of all the silences, ended ones included.
func (v *viewer) silences() silence.Set {
	v.x.memory.RLock()
	defer v.x.memory.RUnlock()
	return slices.Clone(v.x.memory.silences)
}

func (r reader) coveredSilences(ctx context.Context, keep func(silence.Silence) bool) silence.Set {
	r.x.refresh(ctx, r.x.silences)
	v := viewer{x: r.x, access: r.access}
	return slices.DeleteFunc(v.silences(), func(s silence.Silence) bool { return !keep(s) || !r.access.Covers(s.Match()) })
}

func (r reader) Silences(ctx context.Context) (silence.Set, error) {
	return r.coveredSilences(ctx, silence.Silence.InForce), ctx.Err()
}

func (r reader) EndedSilences(ctx context.Context) ([]silence.Silence, error) {
	ended := r.coveredSilences(ctx, func(s silence.Silence) bool { return s.EndedBy != "" })
	slices.SortStableFunc(ended, func(a, b silence.Silence) int { return a.Until.Compare(b.Until) })
	return ended, ctx.Err()
}

func (r reader) PreviewSilence(
	ctx context.Context, matchers []string, request query.PageRequest,
) (query.Page[query.Finding], error) {
	m, err := match.Parse(matchers)
	if err != nil {
		return query.Page[query.Finding]{}, fmt.Errorf("%w: %w", query.ErrInvalid, err)
	}
	return r.Findings(ctx, query.FindingFilter{Match: m}, request)
}
