package recording

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// The limits of a recording's line and of an object in a dump.
const (
	MaxLine    = 16 << 20
	MaxNesting = 200
)

// scanner cuts text into JSON objects, and enforces the limits before anything is decoded. It does not mind what
// separates them, so it also reads a recording that jq has indented or gathered into an array.
type scanner struct {
	r     *bufio.Reader
	limit int
	// line is where the last object began, and next where the reader stands.
	line, next int
	object     []byte
}

func newScanner(r io.Reader, limit int) *scanner {
	return &scanner{r: bufio.NewReader(r), limit: limit, line: 1, next: 1}
}

var errCutShort = errors.New("the JSON is cut short")

// scan returns the next object, which is valid until the next call, or io.EOF.
func (s *scanner) scan() ([]byte, error) {
	if err := s.skipToObject(); err != nil {
		return nil, err
	}
	s.object = s.object[:0]
	depth, quoted, escaped := 0, false, false
	for {
		if _, err := s.r.Peek(1); errors.Is(err, io.EOF) {
			return nil, errCutShort
		} else if err != nil {
			return nil, err
		}
		chunk, _ := s.r.Peek(s.r.Buffered())
		for i, c := range chunk {
			switch {
			case c == '\n' && quoted:
				return nil, errCutShort
			case c == '\n':
				s.next++
			case escaped:
				escaped = false
			case c == '"':
				quoted = !quoted
			case quoted:
				escaped = c == '\\'
			case c == '{' || c == '[':
				if depth++; depth > MaxNesting {
					return nil, fmt.Errorf("nested deeper than the limit of %d levels", MaxNesting)
				}
			case c == '}' || c == ']':
				depth--
			}
			if depth == 0 {
				chunk = chunk[:i+1]
				break
			}
		}
		if len(s.object)+len(chunk) > s.limit {
			return nil, fmt.Errorf("longer than the limit of %d MiB", s.limit>>20)
		}
		if size := len(s.object) + len(chunk); size > cap(s.object) {
			// append grows a large slice by a quarter at a time, which leaves four times its size as garbage.
			s.object = append(make([]byte, 0, min(2*size, s.limit)), s.object...)
		}
		s.object = append(s.object, chunk...)
		_, _ = s.r.Discard(len(chunk)) // They are in the buffer.
		if depth == 0 {
			return s.object, nil
		}
	}
}

func (s *scanner) skipToObject() error {
	for {
		c, _, err := s.r.ReadRune()
		s.line = s.next
		switch {
		case err != nil:
			return err
		case c == '{':
			return s.r.UnreadRune()
		case c == '\n':
			s.next++
		// Files that were joined with cat have a byte order mark in the middle, and DOS tools end one with ^Z.
		case c == ' ', c == '\t', c == '\r', c == ',', c == '[', c == ']', c == '\uFEFF', c == '\x1a':
		default:
			return fmt.Errorf("expected a JSON object, found %q", c)
		}
	}
}
