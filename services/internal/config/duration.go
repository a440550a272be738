package config

import (
	"fmt"
	"time"
)

// Duration is a span of time, written as 90s, 10m or 1h30m.
type Duration time.Duration

// Or returns the duration, or fallback if none was set.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}

// MarshalText writes the form that UnmarshalText reads.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads a duration that is not negative.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration such as 90s, 10m or 1h30m", text)
	}
	*d = Duration(parsed)
	return nil
}
