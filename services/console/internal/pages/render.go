package pages

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// page is what goes into the frame.
type page struct {
	Title string
	// Section is the path of the menu's entry that the page belongs to.
	Section string
	// Changes are those after which the page is fetched again.
	Changes query.Change
	// Poll makes that happen every few seconds too, for a log, of which no Change tells.
	Poll bool
	Body templ.Component
}

func (v *view) show(p page) error {
	status, err := v.reader.Status(v.ctx)
	if err != nil {
		return err
	}
	return write(v.w, v.r, v.code, v.frame(p, status))
}

// write renders the whole page first, so that an error leaves no half of one.
func write(w http.ResponseWriter, r *http.Request, code int, document templ.Component) error {
	var html strings.Builder
	if err := document.Render(r.Context(), &html); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	// The templates escape markup, and let through the characters that control a terminal or reorder a line.
	var clean bytes.Buffer
	for line := range strings.SplitSeq(strings.ReplaceAll(html.String(), "\r\n", "\n"), "\n") {
		clean.WriteString(termtext.Clean(line))
		clean.WriteByte('\n')
	}
	_, _ = clean.WriteTo(w) // This fails only if the reader has left.
	return nil
}

// Problem writes an error page for someone who may not be signed in. It has no menu.
func Problem(w http.ResponseWriter, r *http.Request, code int, title, text string) {
	if err := write(w, r, code, problemDocument(themeOf(r), code, title, text)); err != nil {
		http.Error(w, title+": "+text, code)
	}
}

var errNoSuchPage = errors.New("the console has no page at this address")

func (v *view) noSuchPage() error { return errNoSuchPage }

// fail shows an error in the frame. The page stays live, so it turns into the right one if that appears.
func (v *view) fail(err error) {
	if errors.Is(v.ctx.Err(), context.Canceled) {
		return
	}
	var title, text string
	v.code, title, text = v.describe(err)
	p := page{Title: title, Changes: ^query.Change(0), Body: problem(v.code, title, text)}
	if v.show(p) != nil {
		Problem(v.w, v.r, v.code, title, text)
	}
}

func (v *view) describe(err error) (code int, title, text string) {
	switch {
	case errors.Is(err, errNoSuchPage):
		return http.StatusNotFound, "Not found", sentence(err.Error())
	case errors.As(err, &query.NotFoundError{}), errors.Is(err, actions.ErrNotFound):
		if status, err := v.reader.Status(v.ctx); err == nil && status.CatchingUp {
			return http.StatusServiceUnavailable, "Still loading",
				"The console is reading the stored events, and has not come to this yet. Try again in a moment."
		}
		return http.StatusNotFound, "Not found",
			sentence(err.Error()) + " It may have expired, or belong to a project that you may not see."
	case errors.Is(err, query.ErrInvalid), errors.As(err, &query.AmbiguousError{}), errors.Is(err, actions.ErrInvalid):
		return http.StatusBadRequest, "That cannot be done",
			sentence(strings.TrimPrefix(err.Error(), query.ErrInvalid.Error()+": "))
	case errors.Is(err, actions.ErrForbidden):
		return http.StatusForbidden, "Not allowed", sentence(err.Error())
	case errors.Is(err, query.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable, "NATS does not answer",
			"The console needs NATS for this, and has had no answer. Try again in a moment."
	}
	// A request is canceled when its reader goes to another page.
	if !errors.Is(err, context.Canceled) {
		slog.ErrorContext(v.ctx, "cannot serve a page", "path", v.r.URL.Path, "error", err)
	}
	return http.StatusInternalServerError, "Something went wrong", "The console's log says what. Try again in a moment."
}
