package datadir

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
)

// consoleFile says where the directory's console listens. It counts only while the directory is locked.
const consoleFile = "syncsleuth.console"

// Console is a console that this user runs on loopback, and the bearer token that it takes until it stops.
type Console struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// ConsoleDir returns where `syncsleuth run` keeps its console's files.
func ConsoleDir(dataDir string) string { return filepath.Join(dataDir, "console") }

// AnnounceConsole records the locked directory's console, for FindConsole. Call withdraw before the console stops.
func AnnounceConsole(dir string, console Console) (withdraw func(), err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(console)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, consoleFile)
	// A file that is already there would keep its permissions.
	_ = os.Remove(file)
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return nil, fmt.Errorf("cannot write to the data directory: %w", err)
	}
	// A container may have no cache directory. Its commands are told the data directory instead.
	pointer := consolePointer(console.URL)
	if pointer != "" && os.MkdirAll(filepath.Dir(pointer), 0o700) == nil {
		_ = os.WriteFile(pointer, []byte(dir), 0o600)
	}
	return func() {
		_ = os.Remove(pointer)
		_ = os.Remove(file)
	}, nil
}

// FindConsole returns the console that this user runs at address, or nil if there is none. It looks in dir, which is a
// console's directory or that of `syncsleuth run`, and in the one that this user last served at the address. An empty
// address means dir's console, or else the default address.
func FindConsole(dir, address string) (*Console, error) {
	if dir != "" {
		for _, dir := range []string{ConsoleDir(dir), dir} {
			if console, err := runningConsole(dir, address); console != nil || err != nil {
				return console, err
			}
		}
	}
	address = cmp.Or(address, "http://"+consoleurl.DefaultListen)
	last, err := os.ReadFile(consolePointer(address))
	if err != nil {
		return nil, nil
	}
	return runningConsole(string(last), address)
}

func runningConsole(dir, address string) (*Console, error) {
	text, err := os.ReadFile(filepath.Join(dir, consoleFile))
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("only the user who started the console may read its token: %w", err)
	}
	var console Console
	if err != nil || json.Unmarshal(text, &console) != nil ||
		address != "" && consoleOrigin(address) != consoleOrigin(console.URL) {
		return nil, nil
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	defer lock.Close()
	if free, err := lock.TryRLock(); free || err != nil {
		return nil, err
	}
	return &console, nil
}

// consolePointer names the file, in the user's cache, that says which directory's console is at address.
func consolePointer(address string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "syncsleuth", "consoles", event.Hash(consoleOrigin(address)))
}

// consoleOrigin gives one spelling to the ways of writing a console's address on this machine.
func consoleOrigin(address string) string {
	u, err := url.Parse(strings.ToLower(strings.TrimSpace(address)))
	if err != nil {
		return address
	}
	if u.Hostname() == "localhost" {
		u.Host = net.JoinHostPort("127.0.0.1", u.Port())
	}
	return u.Scheme + "://" + u.Host
}
