// Package datadir guards the directory in which `syncsleuth run` stores its embedded NATS server's data, and
// lets the other commands find that server and its key.
package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	formatFile = "syncsleuth.format"
	lockFile   = "syncsleuth.lock"
	format     = "1"
)

// Lock creates the directory if need be, and keeps other processes out of it until release is called. NATS takes no
// lock of its own, and two servers on one directory would ruin it.
func Lock(dir string) (release func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	// Find holds the lock for an instant, to see whether it is free.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	locked, err := lock.TryLockContext(ctx, 10*time.Millisecond)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another syncsleuth is using the data directory %s: "+
			"stop it, or choose another with --data-dir", dir)
	}
	release = func() { _ = lock.Unlock() }
	// A server that was killed leaves its address, where another server may listen by now.
	_ = os.Remove(filepath.Join(dir, addressFile))
	_ = os.Remove(filepath.Join(dir, consoleFile))
	if err := checkFormat(filepath.Join(dir, formatFile)); err != nil {
		release()
		return nil, fmt.Errorf("data directory %s: %w", dir, err)
	}
	return release, nil
}

func checkFormat(path string) error {
	text, err := os.ReadFile(path)
	found := strings.TrimSpace(string(text))
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case found == "":
		// A full disk can leave the file empty.
		return os.WriteFile(path, []byte(format+"\n"), 0o600)
	case found != format:
		return fmt.Errorf("it has format %.20q and this release reads format %s: upgrade syncsleuth", found, format)
	}
	return nil
}
