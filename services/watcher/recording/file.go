package recording

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/syncsleuth/syncsleuth/services/internal/textfile"
)

// Stdin is the file name that stands for standard input.
const Stdin = "-"

var errGzipCutShort = errors.New("the gzip file is cut short; gunzip can save what comes before")

// openText opens a file, gzipped or not whatever its name, as UTF-8.
func openText(path string) (io.Reader, io.Closer, error) {
	file := io.NopCloser(os.Stdin)
	if path != Stdin {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, nil, err
		}
	}
	buffered := bufio.NewReader(file)
	if magic, _ := buffered.Peek(2); !bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		return textfile.NewReader(buffered), file, nil
	}
	unzipped, err := gzip.NewReader(buffered)
	if err != nil {
		_ = file.Close()
		return nil, nil, fmt.Errorf("%s: damaged gzip file: %w", path, err)
	}
	return textfile.NewReader(unzipped), file, nil
}
