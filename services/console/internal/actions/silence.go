package actions

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// The limits of a silence. Lengths are in characters.
const (
	MaxReason        = 500
	MaxMatchers      = 50
	MaxMatcherLength = 400
)

// Preview is what a silence would do.
type Preview struct {
	// Matchers are as they would be stored.
	Matchers []string
	// Page holds the first of the open findings that it would match.
	query.Page[query.Finding]
	// Whole and Partial count the open findings of which it would cover all, and a part.
	Whole, Partial int
}

// PreviewSilence says what Silence would do with these matchers.
func (a *Actions) PreviewSilence(ctx context.Context, v auth.Viewer, matchers []string) (Preview, error) {
	matchers, parsed, err := confine(v, matchers)
	if err != nil {
		return Preview{}, err
	}
	preview, reader := Preview{Matchers: matchers}, a.reader(v.Access)
	if preview.Page, err = reader.PreviewSilence(ctx, matchers, query.PageRequest{}); err == nil {
		err = preview.count(ctx, reader, parsed)
	}
	if err != nil {
		return Preview{}, classify(err)
	}
	return preview, nil
}

// Silence adds a silence. That of a viewer who is limited to some projects covers nothing outside them.
func (a *Actions) Silence(
	ctx context.Context, v auth.Viewer, matchers []string, length time.Duration, reason string,
) (silence.Silence, error) {
	matchers, _, err := confine(v, matchers)
	if err != nil {
		return silence.Silence{}, err
	}
	if utf8.RuneCountInString(reason) > MaxReason {
		return silence.Silence{}, refuse(ErrInvalid, "a reason has at most %d characters", MaxReason)
	}
	reason = redact.Line(strings.Join(strings.Fields(reason), " "), utf8.UTFMax*MaxReason)
	s, err := silence.New(matchers, length, reason, v.Name)
	if err != nil {
		return s, refuse(ErrInvalid, "%v", err)
	}
	if err := silence.Add(ctx, a.bus, s); err != nil {
		return silence.Silence{}, err
	}
	record(ctx, v, "added a silence", "silence", s.ID, "matchers", matchers, "until", s.Until)
	return s, nil
}

// EndSilence ends a silence that covers nothing outside the viewer's projects. Any other is ErrNotFound.
func (a *Actions) EndSilence(ctx context.Context, v auth.Viewer, id string) error {
	if err := mayAct(v); err != nil {
		return err
	}
	silences, err := a.reader(v.Access).Silences(ctx)
	if err != nil {
		return classify(err)
	}
	if s, found := silences.Get(id); !found || !CanEnd(v, s) {
		return refuse(ErrNotFound, "%v %q", silence.ErrNotInForce, id)
	}
	err = silence.End(ctx, a.bus, id, v.Name)
	if errors.Is(err, silence.ErrNotInForce) {
		return refuse(ErrNotFound, "%v", err)
	} else if err != nil {
		return err
	}
	record(ctx, v, "ended a silence", "silence", id)
	return nil
}

// CanEnd reports whether EndSilence would let the viewer end a silence.
func CanEnd(v auth.Viewer, s silence.Silence) bool {
	parsed, err := match.Parse(s.Matchers)
	return err == nil && mayAct(v) == nil && v.Access.Covers(parsed)
}

// confine checks the matchers of a silence, and keeps them to the viewer's projects. A silence must meet every one of
// its keys, so once the key project allows only those, no other matcher can widen it.
func confine(v auth.Viewer, matchers []string) ([]string, config.Match, error) {
	if err := mayAct(v); err != nil {
		return nil, config.Match{}, err
	}
	parsed, err := parse(matchers)
	if err != nil || v.Access.Covers(parsed) {
		return matchers, parsed, err
	}
	confined := slices.DeleteFunc(slices.Clone(matchers), func(matcher string) bool {
		return strings.HasPrefix(strings.ToLower(matcher), "project=")
	})
	asked := parsed.Projects
	if asked == nil {
		asked = []string{"*"}
	}
	parsed.Projects = nil
	for _, pattern := range asked {
		allowed := allowedProjects(v.Access, pattern)
		if len(allowed) == 0 {
			return nil, parsed, refuse(ErrForbidden, "you may silence only the projects %s, and not %q",
				strings.Join(v.Access.Projects(), ", "), pattern)
		}
		for _, project := range allowed {
			if !slices.Contains(parsed.Projects, project) {
				parsed.Projects, confined = append(parsed.Projects, project), append(confined, "project="+project)
			}
		}
	}
	return confined, parsed, nil
}

// allowedProjects returns the pattern if the access covers it, and else those of the access's own that lie within it.
func allowedProjects(access query.Access, pattern string) []string {
	if access.Covers(config.Match{Projects: []string{pattern}}) {
		return []string{pattern}
	}
	const wildcards = `*?[\`
	prefix, open := strings.CutSuffix(pattern, "*")
	return slices.DeleteFunc(access.Projects(), func(own string) bool {
		if !strings.ContainsAny(own, wildcards) {
			return !match.Value([]string{pattern}, own)
		}
		return !open || strings.ContainsAny(prefix, wildcards) || !strings.HasPrefix(own, prefix)
	})
}

func parse(matchers []string) (config.Match, error) {
	tooLong := func(matcher string) bool { return utf8.RuneCountInString(matcher) > MaxMatcherLength }
	switch {
	case len(matchers) == 0:
		return config.Match{}, refuse(ErrInvalid,
			"a silence needs a matcher, such as rule=sync-loop; to silence everything, write rule=*")
	case len(matchers) > MaxMatchers || slices.ContainsFunc(matchers, tooLong):
		return config.Match{}, refuse(ErrInvalid,
			"a silence has at most %d matchers, of at most %d characters each", MaxMatchers, MaxMatcherLength)
	}
	parsed, err := match.Parse(matchers)
	if err != nil {
		return parsed, refuse(ErrInvalid, "%v", err)
	}
	return parsed, nil
}
