package redact_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/redact"
	"github.com/syncsleuth/syncsleuth/services/internal/redact/redacttest"
)

func FuzzMessage(f *testing.F) {
	for _, e := range redacttest.Errors("a\"b") {
		f.Add(e.Text, uint8(80))
	}
	f.Fuzz(func(t *testing.T, text string, room uint8) {
		clean := redact.Message(text)
		require.True(t, utf8.ValidString(clean), "%q", clean)
		require.LessOrEqual(t, len(clean), len(redact.Mask)*(len(text)+1))
		require.Equal(t, clean, redact.Message(clean), "cleaning twice changes it")

		limit := 16 + int(room)
		short := redact.Short(text, limit)
		require.True(t, utf8.ValidString(short), "%q", short)
		require.LessOrEqual(t, len(short), limit)
	})
}

// The secret is whatever the fuzzer puts around the marker, and each kind of error quotes it in its own way.
func FuzzASecretInAnError(f *testing.F) {
	for kind := range redacttest.Errors("") {
		f.Add(uint8(kind), `{"a`, `b": ]`, uint16(0))
	}
	f.Fuzz(func(t *testing.T, kind uint8, before, after string, cut uint16) {
		errors := redacttest.Errors(before + redacttest.Marker + after)
		text := errors[int(kind)%len(errors)].Text
		if cut > 0 && int(cut) < len(text) {
			text = text[:cut] + "…"
		}
		require.NotContains(t, redact.Message(text), redacttest.Marker, "from %q", text)
		require.NotContains(t, redact.Short(text, 120), redacttest.Marker, "from %q", text)
	})
}

func FuzzURL(f *testing.F) {
	f.Add("bob", "p/@:?", "example.com/acme/shop.git")
	f.Add("", "", "git@example.com:acme/shop?a=@b")
	f.Fuzz(func(t *testing.T, user, password, rest string) {
		require.LessOrEqual(t, len(redact.URL(rest)), len(rest))
		if !strings.Contains(rest, redacttest.Marker) {
			address := "https://" + url.UserPassword(user, password+redacttest.Marker).String() + "@" + rest
			require.NotContains(t, redact.URL(address), redacttest.Marker, "from %q", address)
		}
	})
}

// An object in etcd may hold a message of a megabyte. The rate must be the same at both sizes.
func BenchmarkARepetitiveMessage(b *testing.B) {
	for _, piece := range []string{
		`"`, `'`, "`", `\"`, `{`, `[`, `&`, `map[`, `{a} `, `["`, ` "a"`, " '\n' ", "a ", "x: Invalid value: ", "\n@@ ",
		"x: Invalid value: a", "value ", "A_B=", "://", "...|", "`a b ", "\n---", "password=", "\xff",
		`" `, " {a", "x: Invalid value: [", "&{", " '\n", "` failed", "a://a?", "expected a, got ",
	} {
		for _, size := range []int{1 << 14, 1 << 17} {
			text := strings.Repeat(piece, size/len(piece))
			b.Run(fmt.Sprintf("%q/%d", piece, size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					redact.Short(text, 1024)
				}
			})
		}
	}
}
