package logs

import (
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
