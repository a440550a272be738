package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// A wildcardListener is a file that listens on every address and offers no flag to change it. It is built from a copy,
// in which the address is replaced by one on loopback.
type wildcardListener struct{ file, address, loopback string }

// copyForLoopback copies the modules that have wildcard listeners, makes those bind 127.0.0.1, and returns a go.mod
// that uses the copies.
func (m toolModule) copyForLoopback(ctx context.Context, scratch string) (string, error) {
	if err := os.RemoveAll(scratch); err != nil {
		return "", err
	}
	mod, sum, err := m.readModFiles()
	if err != nil {
		return "", err
	}
	for module, listeners := range m.wildcardListeners {
		_, source, err := m.download(ctx, module)
		if err != nil {
			return "", err
		}
		dir := filepath.Join(scratch, module)
		if err := os.CopyFS(dir, os.DirFS(source)); err != nil {
			return "", err
		}
		for _, listener := range listeners {
			if err := listener.confine(dir); err != nil {
				return "", err
			}
		}
		mod = fmt.Appendf(mod, "\nreplace %s => %q\n", module, dir)
	}
	if err := os.WriteFile(filepath.Join(scratch, "go.sum"), sum, 0o600); err != nil {
		return "", err
	}
	modfile := filepath.Join(scratch, "go.mod")
	return modfile, os.WriteFile(modfile, mod, 0o600)
}

func (l wildcardListener) confine(dir string) error {
	path := filepath.Join(dir, l.file)
	code, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !bytes.Contains(code, []byte(l.address)) {
		return fmt.Errorf("%s does not listen on %s: update wildcardListeners", path, l.address)
	}
	return os.WriteFile(path, bytes.ReplaceAll(code, []byte(l.address), []byte(l.loopback)), 0o600)
}
