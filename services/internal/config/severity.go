package config

import (
	"fmt"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// Severity is info, warning or critical, in any letter case. The zero value is none of them.
type Severity v1.Severity

// MarshalText writes the form that UnmarshalText reads.
func (s Severity) MarshalText() ([]byte, error) {
	return []byte(event.SeverityName(v1.Severity(s))), nil
}

// UnmarshalText reads a severity's name.
func (s *Severity) UnmarshalText(text []byte) error {
	value := v1.Severity_value["SEVERITY_"+strings.ToUpper(string(text))]
	if value == 0 {
		return fmt.Errorf("%q is not a severity: use info, warning or critical", text)
	}
	*s = Severity(value)
	return nil
}
