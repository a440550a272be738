package index

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
)

// closedPrefix holds the version of the format. Raise it when records, keys or redaction change, and the index is
// rebuilt.
const closedPrefix = "index-3-"

// file is the bbolt database. It is written without fsync, so only one that was closed can be trusted. While it is
// open it has a name of its own, which a later start does not look for, and which lets processes share a directory.
// The name of a closed one holds its checksum, since bbolt checks only its first pages and crashes on other damage.
type file struct {
	*bolt.DB
	path string
	// dir is empty for a temporary file.
	dir     string
	damaged bool
	// queried is set by each query.
	queried atomic.Bool
}

func openFile(dir string, buckets []string) (*file, error) {
	f := &file{dir: dir}
	if dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	empty, err := os.CreateTemp(dir, "index-open-*.db")
	if err != nil {
		return nil, err
	}
	f.path = empty.Name()
	if err := empty.Close(); err != nil {
		return nil, err
	}
	if dir != "" {
		if err := f.takeOver(); err != nil {
			slog.Warn("the console's index is damaged, and will be rebuilt", "error", err)
			_ = os.Remove(f.path) // If it stays, opening it fails below.
		}
	}
	if f.DB == nil {
		if err := f.open(); err != nil {
			return nil, err
		}
	}
	f.removeLeftovers()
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

// takeOver opens the file that an earlier run closed, if there is one.
func (f *file) takeOver() error {
	names, _ := fs.Glob(os.DirFS(f.dir), closedPrefix+"*.db")
	if len(names) == 0 || os.Rename(filepath.Join(f.dir, names[0]), f.path) != nil {
		return nil // There is none, or another process has taken it.
	}
	if name, err := closedName(f.path); err != nil || name != names[0] {
		return errors.Join(err, errors.New("its checksum is wrong"))
	}
	return f.open()
}

func (f *file) open() (err error) {
	f.DB, err = bolt.Open(f.path, 0o600, &bolt.Options{
		NoSync: true, NoGrowSync: true, NoFreelistSync: true, FreelistType: bolt.FreelistMapType, NoStatistics: true,
	})
	return err
}

// removeLeftovers removes what a crash or another release left, or the name of a temporary file. A process that has
// such a file open goes on using it, and Windows refuses to remove it.
func (f *file) removeLeftovers() {
	if f.dir == "" {
		_ = os.Remove(f.path)
		return
	}
	names, _ := fs.Glob(os.DirFS(f.dir), "index-*.db")
	for _, name := range names {
		if name != filepath.Base(f.path) {
			_ = os.Remove(filepath.Join(f.dir, name))
		}
	}
}

func (f *file) close() (err error) {
	if f.dir == "" || f.damaged {
		err = f.Close()
		_ = os.Remove(f.path)
		return err
	}
	// With the list of free pages stored, the next start need not read every page.
	f.NoSync, f.NoFreelistSync = false, false
	if err := errors.Join(f.Update(func(*bolt.Tx) error { return nil }), f.Close()); err != nil {
		return err
	}
	name, err := closedName(f.path)
	if err == nil {
		err = os.Rename(f.path, filepath.Join(f.dir, name))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// closedName returns the name that goes with what a file holds.
func closedName(path string) (string, error) {
	in, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer in.Close()
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	_, err = io.Copy(sum, in)
	return fmt.Sprintf("%s%08x.db", closedPrefix, sum.Sum32()), err
}
