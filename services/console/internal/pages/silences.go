package pages

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

var silenceLengths = []choice{
	{"1h", "1 hour"}, {"", "4 hours"}, {"1d", "1 day"}, {"3d", "3 days"}, {"7d", "1 week"}, {"30d", "30 days"},
}

func (v *view) silences() error {
	set, err := v.reader.Silences(v.ctx)
	if err != nil {
		return err
	}
	body := v.silencesPage(set)
	return v.show(page{Title: "Silences", Section: consoleurl.Silences, Changes: query.SilencesChanged, Body: body})
}

// matchers splits the form's field at spaces and lines. It drops the quotes that a shell would.
func (v *view) matchers() []string {
	return strings.Fields(strings.NewReplacer("'", "", `"`, "").Replace(v.param("matchers")))
}

// silenceForm is a silence that is not in force yet.
type silenceForm struct {
	// Preview is nil while there are no matchers, or Problem says what is wrong with them.
	Preview *actions.Preview
	Problem string
}

func (v *view) newSilence() error {
	var form silenceForm
	if matchers := v.matchers(); len(matchers) > 0 {
		if preview, err := v.Actions.PreviewSilence(v.ctx, v.viewer, matchers); err != nil {
			_, _, form.Problem = v.describe(err)
		} else {
			form.Preview = &preview
		}
	}
	return v.show(page{
		Title: "New silence", Section: consoleurl.Silences, Changes: query.FindingsChanged, Body: v.newSilencePage(form),
	})
}

// createSilence stores a silence only if its sender has been shown what these very matchers match.
func (v *view) createSilence() error {
	v.params = url.Values{}
	for _, name := range []string{"matchers", "for", "reason"} {
		v.params.Set(name, v.r.PostFormValue(name))
	}
	if v.r.PostFormValue("previewed") != strings.Join(v.matchers(), " ") {
		v.flash = notice{"busy", "Nothing is silenced yet. Check what these matchers match, and then press Silence again."}
		return v.newSilence()
	}
	var lasts config.Duration
	err := lasts.UnmarshalText([]byte(cmp.Or(v.param("for"), "4h")))
	if err != nil {
		err = fmt.Errorf("%w: %w", query.ErrInvalid, err)
	} else {
		_, err = v.Actions.Silence(v.ctx, v.viewer, v.matchers(), time.Duration(lasts), v.param("reason"))
	}
	if err != nil {
		v.refuse(err)
		return v.newSilence()
	}
	return v.done(consoleurl.Silences, "silenced")
}

func (v *view) endSilence() error {
	v.path = consoleurl.Silences
	if err := v.Actions.EndSilence(v.ctx, v.viewer, v.r.PathValue("id")); err != nil {
		v.refuse(err)
		return v.silences()
	}
	return v.done(v.path, "ended")
}
