package logs

import (
	"encoding/json"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

// maxKeyLines ends the masking of a private key whose last line never comes.
const maxKeyLines = 120

// keyBlocks masks the lines of a private key, which show nothing of what they are when taken one by one.
type keyBlocks struct{ left int }

func (k *keyBlocks) mask(text string) string {
	marker := strings.Contains(text, "PRIVATE KEY-----")
	switch {
	case marker && !strings.Contains(text, "-----END"):
		k.left = maxKeyLines
	case k.left > 0 && marker:
		k.left = 0
		return redact.Mask
	case k.left > 0:
		k.left--
		return redact.Mask
	}
	return text
}

// redactJSON redacts value by value, so that the result is still JSON.
func redactJSON(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return "null"
	}
	encoded, err := json.Marshal(redactValue(value))
	if err != nil {
		return "null"
	}
	return string(encoded)
}

func redactValue(value any) any {
	switch value := value.(type) {
	case string:
		return redact.Text(value)
	case []any:
		for i := range value {
			value[i] = redactValue(value[i])
		}
	case map[string]any:
		// An environment variable has its name beside its value.
		name, _ := value["name"].(string)
		for key := range value {
			if redact.Sensitive(key) || key == "value" && redact.Sensitive(name) {
				value[key] = redact.Mask
			} else {
				value[key] = redactValue(value[key])
			}
		}
	}
	return value
}
