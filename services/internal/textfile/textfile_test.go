package textfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/textfile"
)

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saved")
	for form, saved := range map[string]string{
		"UTF-8":          "aé",
		"UTF-8 with BOM": "\xef\xbb\xbfaé",
		"UTF-16 LE":      "\xff\xfea\x00\xe9\x00",
		"UTF-16 BE":      "\xfe\xff\x00a\x00\xe9",
	} {
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		text, err := textfile.Read(path, 3)
		require.NoError(t, err, form)
		assert.Equal(t, "aé", string(text), form)

		_, err = textfile.Read(path, 2)
		assert.ErrorContains(t, err, "saved is larger than the limit", form)
	}
}
