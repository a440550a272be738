package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

func TestAWatchEventIsReadInAnyLayoutAndRefusedIfCutOff(t *testing.T) {
	const object = `{"apiVersion":"batch/v1","kind":"Job","metadata":{"name":"a","resourceVersion":"7"},"spec":{"b":{}}}`
	for _, line := range []string{
		modifiedPrefix + object + `}`,
		modifiedPrefix + object + `,"later":{}}`,
		modifiedPrefix + object + ` }`,
		`{"object":` + object + `,"type":"MODIFIED"}`,
	} {
		buffer := []byte(line)
		version, in, err := Target{}.decodeWatchEvent(buffer)
		require.NoError(t, err, line)
		clear(buffer) // The scanner uses its buffer again.
		assert.Equal(t, "7", version, line)
		assert.Equal(t, observe.Modified, in.Type, line)
		assert.Equal(t, object, string(in.Raw), line)
		for end := range len(line) {
			_, _, err := Target{}.decodeWatchEvent([]byte(line[:end]))
			assert.Error(t, err, line[:end])
		}
	}
}
