package pages

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

func TestLengthsHaveTwoUnitsAtMost(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 42 * time.Second: "42s", 90 * time.Second: "1m 30s", 10 * time.Minute: "10m",
		time.Hour + 10*time.Minute + 40*time.Second: "1h 11m", 50 * time.Hour: "2d 2h",
	} {
		assert.Equal(t, want, length(d))
	}
}

func TestAGridEndsAtOrAboveTheHighestBar(t *testing.T) {
	for highest, want := range map[float64][]float64{0: {0, 1}, 3: {0, 1, 2, 3}, 7: {0, 2, 4, 6, 8}, 30: {0, 10, 20, 30}} {
		p := plot{Steps: []float64{1, 2, 5}, Bars: []bar{{}, {Values: []float64{highest / 2, highest / 2}}}}
		assert.Equal(t, want, p.grid())
	}
}

func TestOnlyPlainWebAddressesAreLinked(t *testing.T) {
	v, app := view{Options: &Options{}}, query.ApplicationKey{Namespace: "argocd", Name: "a/b"}
	for _, address := range []string{"javascript:alert(1)", "//example.com",
		"https://me:pw@example.com", "data:,x", "/a"} {
		assert.Empty(t, v.argoCDLink(address, app), address)
	}
	v.ArgoCDURL = "https://argocd.example.com/"
	assert.Equal(t, "https://argocd.example.com/applications/argocd/a%2Fb", v.argoCDLink("javascript:alert(1)", app))
	assert.Equal(t, "http://own.example.com/a", v.argoCDLink("http://own.example.com/a", app))

	assert.Equal(t, "https://github.com/acme/shop/commit/"+revision,
		commitOf(nil, "git@github.com:acme/shop.git", revision).URL)
	assert.Empty(t, commitOf(nil, "https://github.com.example.com/acme/shop", revision).URL)
	assert.Empty(t, commitOf(nil, "https://github.com/acme/shop", "1.2.3").URL)
}

func TestOnlyPairedBackticksMarkCode(t *testing.T) {
	assert.Equal(t, []span{{"Run ", false}, {"git log", true}, {".", false}}, spansOf("Run `git log`."))
	for _, text := range []string{"No code", "unexpected ` in the name", "an empty `` name"} {
		assert.Equal(t, []span{{Text: text}}, spansOf(text))
	}
}
