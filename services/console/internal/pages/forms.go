package pages

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
)

// doneParam names a confirmation in the address to which a form leads. It is a key, so that a link cannot put words
// on a page.
const doneParam = "done"

var confirmations = map[string]string{
	"acknowledged":   "You are on it. Everyone who was told of this finding can see that.",
	"unacknowledged": "The acknowledgement is taken back.",
	"silenced":       "The silence is in force.",
	"ended":          "The silence has ended.",
	"not-parked":     "There is nothing to resend any more.",
	"resent":         "The notifier has been asked to send it again.",
}

// done ends a form that succeeded, so that reloading the next page does not send it again.
func (v *view) done(next, confirmation string) error {
	target, err := url.Parse(next)
	if err != nil {
		return err
	}
	next = withParams(target.EscapedPath(), target.Query(), []string{doneParam, confirmation})
	http.Redirect(v.w, v.r, next, http.StatusSeeOther)
	return nil
}

// refuse makes the next page say why its form failed.
func (v *view) refuse(err error) {
	v.code, _, v.flash.Text = v.describe(err)
	v.flash.Tone = "bad"
}

// ownPath matches an address on this host. Browsers read two slashes, or a slash and a backslash, as another host.
var ownPath = regexp.MustCompile(`^(/[a-z][\w/.~%:@=&+$-]*|/)(\?[\w.~%=&+-]*)?$`)

// back returns the page that a form came from.
func (v *view) back() string {
	back := v.r.PostFormValue("back")
	if _, err := url.Parse(back); err != nil || !ownPath.MatchString(back) {
		return consoleurl.Home
	}
	return back
}

var themes = []string{"auto", "light", "dark"}

func themeOf(r *http.Request) string {
	return themes[max(slices.Index(themes, cookie(r, themeCookie)), 0)]
}

func (v *view) setTheme() error {
	const year = 365 * 24 * 60 * 60
	theme := themes[max(slices.Index(themes, v.r.PostFormValue("theme")), 0)]
	http.SetCookie(v.w, &http.Cookie{
		Name: themeCookie, Value: theme, Path: "/", MaxAge: year, SameSite: http.SameSiteLaxMode,
	})
	return v.done(v.back(), "")
}
