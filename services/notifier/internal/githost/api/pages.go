package api

import "errors"

// ErrTooManyPages means that a list is longer than its reader is willing to go.
var ErrTooManyPages = errors.New("the list has too many pages")

// The most pages that are read of a list.
const (
	FilePages    = 10
	CommentPages = 50
)

// Pages calls read with the page numbers from 1, for as long as it says that there is more. It counts for itself, and
// so never goes where a paging link points.
func Pages(limit int, read func(page int) (more bool, err error)) error {
	for page := 1; page <= limit; page++ {
		if more, err := read(page); err != nil || !more {
			return err
		}
	}
	return ErrTooManyPages
}
