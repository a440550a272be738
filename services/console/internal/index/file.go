package index

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"
)

// closedName holds the version of the format. Raise it when records, keys or redaction change, and the index is rebuilt.
const closedName = "index-1.db"

// file is the bbolt database. It is written without fsync, so only one that was closed can be trusted. While it is
// open it has a name of its own, which a later start does not look for, and which lets processes share a directory.
type file struct {
	*bolt.DB
	path string
	// keepAs is empty for a temporary file.
	keepAs  string
	damaged bool
}

func openFile(dir string, buckets []string) (*file, error) {
	f := &file{}
	if dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		f.keepAs = filepath.Join(dir, closedName)
	}
	empty, err := os.CreateTemp(dir, "index-open-*.db")
	if err != nil {
		return nil, err
	}
	f.path = empty.Name()
	if err := empty.Close(); err != nil {
		return nil, err
	}
	if dir != "" && os.Rename(f.keepAs, f.path) == nil {
		if err := f.open(); err != nil {
			slog.Warn("the console's index is damaged, and will be rebuilt", "error", err)
			_ = os.Remove(f.path) // If it stays, opening it fails below.
		}
	}
	if f.DB == nil {
		if err := f.open(); err != nil {
			return nil, err
		}
	}
	f.removeLeftovers(dir)
	err = f.Update(func(tx *bolt.Tx) error {
		for _, name := range buckets {
			if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *file) open() (err error) {
	f.DB, err = bolt.Open(f.path, 0o600, &bolt.Options{
		NoSync: true, NoGrowSync: true, NoFreelistSync: true, FreelistType: bolt.FreelistMapType, NoStatistics: true,
	})
	return err
}

// removeLeftovers removes what a crash or another release left, or the name of a temporary file. A process that has
// such a file open goes on using it, and Windows refuses to remove it.
func (f *file) removeLeftovers(dir string) {
	if dir == "" {
		_ = os.Remove(f.path)
		return
	}
	names, _ := fs.Glob(os.DirFS(dir), "index-*.db")
	for _, name := range names {
		if name != filepath.Base(f.path) {
			_ = os.Remove(filepath.Join(dir, name))
		}
	}
}

func (f *file) close() (err error) {
	if f.keepAs == "" || f.damaged {
		err = f.Close()
		_ = os.Remove(f.path)
		return err
	}
	// With the list of free pages stored, the next start need not read every page.
	f.NoSync, f.NoFreelistSync = false, false
	if err := errors.Join(f.Update(func(*bolt.Tx) error { return nil }), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.path, f.keepAs); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
