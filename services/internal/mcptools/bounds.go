package mcptools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// The bounds of a result.
const (
	// maxListBytes bounds the JSON of each long list, apart from its first item.
	maxListBytes = 24 << 10
	// maxText bounds each string but a snippet, in characters.
	maxText = 1000
	// maxSnippetBytes is the size past which a snippet is left out. One that was cut would not be safe to paste.
	maxSnippetBytes = 6 << 10
	// maxNames bounds each list of names or warnings.
	maxNames = 10
	maxLimit = 100
	maxHours = 366 * 24
)

// text makes one bounded line, without the invisible characters in which words can be hidden from a person.
func text(s string) string {
	runes := []rune(visible(termtext.Clean(s)))
	if len(runes) > maxText {
		return string(runes[:maxText]) + "…"
	}
	return string(runes)
}

func visible(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector) {
			return -1
		}
		return r
	}, s)
}

// texts cleans the first few of a list, and ends with the number of the rest.
func texts(list []string) (cleaned []string) {
	for _, s := range list[:min(len(list), maxNames)] {
		cleaned = append(cleaned, text(s))
	}
	if more := len(list) - maxNames; more > 0 {
		cleaned = append(cleaned, fmt.Sprintf("and %d more", more))
	}
	return cleaned
}

func cleanError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(text(err.Error()))
}

// fit converts as many of the first items as the limit and maxListBytes allow, and says whether any are left.
func fit[From, To any](items []From, limit int, convert func(From) To) (fitted []To, more bool) {
	fitted, size := []To{}, 0
	for _, item := range items[:min(len(items), limit)] {
		converted := convert(item)
		encoded, _ := json.Marshal(converted) // The results hold only strings, numbers and lists of those.
		if size += len(encoded); size > maxListBytes && len(fitted) > 0 {
			break
		}
		fitted = append(fitted, converted)
	}
	return fitted, len(fitted) < len(items)
}

func limitOf(asked, otherwise int) (int, error) {
	if asked < 0 || asked > maxLimit {
		return 0, fmt.Errorf("limit must be from 1 to %d", maxLimit)
	}
	return cmp.Or(asked, otherwise), nil
}

// hoursAgo gives the zero time if both numbers are zero.
func hoursAgo(asked, otherwise int) (time.Time, error) {
	switch hours := cmp.Or(asked, otherwise); {
	case hours < 0 || hours > maxHours:
		return time.Time{}, fmt.Errorf("hours must be from 1 to %d", maxHours)
	case hours == 0:
		return time.Time{}, nil
	default:
		return time.Now().Add(-time.Duration(hours) * time.Hour), nil
	}
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func stamp(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return instant(t.AsTime())
}
