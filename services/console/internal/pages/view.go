package pages

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
	_ "time/tzdata" // The image has no time zone database.

	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// The script sets the zone's cookie, and either it or the form sets the theme's.
const (
	zoneCookie  = "syncsleuth-zone"
	themeCookie = "syncsleuth-theme"
)

// view is one request. The handlers and the templates are its methods.
type view struct {
	*Options
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	viewer auth.Viewer
	reader query.Reader
	now    time.Time
	zone   *time.Location
	// path and params are the address of the page. After a POST that is the page that holds the form.
	path   string
	params url.Values
	// flash is what the page says of the form that was just sent.
	flash notice
	// code is the HTTP status of the page.
	code int
}

// latest returns the time up to which the clusters are seen.
func (v *view) latest() time.Time { return cmp.Or(v.RecordedUntil, v.now) }

// notice is a sentence, with the CSS class that says whether it is good news.
type notice struct{ Tone, Text string }

func newView(o *Options, w http.ResponseWriter, r *http.Request) *view {
	v := &view{
		Options: o, w: w, r: r, ctx: r.Context(), viewer: auth.FromContext(r.Context()), now: time.Now(),
		zone: time.UTC, path: r.URL.EscapedPath(), params: r.URL.Query(), code: http.StatusOK,
	}
	v.reader = o.Reader(v.viewer.Access)
	if name := cookie(r, zoneCookie); name != "Local" {
		if zone, err := time.LoadLocation(name); err == nil {
			v.zone = zone
		}
	}
	v.flash = notice{"good", confirmations[v.param(doneParam)]}
	v.params.Del(doneParam)
	return v
}

func cookie(r *http.Request, name string) string {
	c, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	return c.Value
}

func (v *view) param(name string) string { return strings.TrimSpace(v.params.Get(name)) }

// address joins a path and pairs of names and values. It leaves out the empty values.
func address(path string, pairs ...string) string { return withParams(path, url.Values{}, pairs) }

func withParams(path string, params url.Values, pairs []string) string {
	params = maps.Clone(params)
	for i := 0; i < len(pairs); i += 2 {
		params.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(params, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(path+"?"+params.Encode(), "?")
}

// here returns the address of this page.
func (v *view) here() string { return withParams(v.path, v.params, nil) }

// with returns the address of this page with other filters, at the start of its list.
func (v *view) with(pairs ...string) string {
	return withParams(v.path, v.params, append([]string{"page", ""}, pairs...))
}

// filtered reports whether the address has any of those parameters.
func (v *view) filtered(names ...string) bool {
	for _, name := range names {
		if v.param(name) != "" {
			return true
		}
	}
	return false
}

func (v *view) pageRequest() query.PageRequest { return query.PageRequest{Token: v.param("page")} }

// choice is an option of a menu.
type choice struct{ Value, Label string }

// chosen returns the value of a parameter, which must be empty or one of the choices in any letter case.
func (v *view) chosen(name string, choices []choice) (string, error) {
	value := v.param(name)
	var known []string
	for _, c := range choices {
		if strings.EqualFold(c.Value, value) {
			v.params.Set(name, c.Value)
			return c.Value, nil
		}
		if c.Value != "" {
			known = append(known, c.Value)
		}
	}
	return "", fmt.Errorf("%w: the %s in the address is %q, and must be one of %s",
		query.ErrInvalid, name, value, strings.Join(known, ", "))
}
