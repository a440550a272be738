package cluster

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// GitServer serves repositories over git://.
type GitServer struct {
	// Dir holds a working tree for each repository. Whatever is committed there is served.
	Dir string
	URL string

	env []string
}

// Repository has one branch, main.
type Repository struct {
	URL string

	dir string
	env []string
}

// Files maps a path in a repository to its content. Empty content removes the file.
type Files map[string]string

func (c *Cluster) startGit(ctx context.Context) error {
	// Run the daemon itself: `git daemon` would start it as a grandchild, which does not die with the test.
	helpers, err := output(exec.CommandContext(ctx, "git", "--exec-path"))
	if err != nil {
		return err
	}
	address := FreeAddress()
	c.Git = &GitServer{Dir: c.path("git"), URL: "git://" + address, env: append(c.bareEnv(),
		"GIT_AUTHOR_NAME=Developer", "GIT_AUTHOR_EMAIL=dev@example.com",
		"GIT_COMMITTER_NAME=Developer", "GIT_COMMITTER_EMAIL=dev@example.com")}
	if err := os.Mkdir(c.Git.Dir, 0o700); err != nil {
		return err
	}
	_, err = c.runUntilReady(ctx, Command{Name: "git-daemon", Path: filepath.Join(helpers, "git-daemon"), Args: []string{
		"--listen=127.0.0.1", "--port=" + portOf(address), "--reuseaddr", "--export-all", "--max-connections=0",
		"--base-path=" + c.Git.Dir,
	}}, Listening(address))
	return err
}

// NewRepository creates an empty repository.
func (g *GitServer) NewRepository(ctx context.Context, name string) (*Repository, error) {
	r := &Repository{URL: g.URL + "/" + name + ".git", dir: filepath.Join(g.Dir, name+".git"), env: g.env}
	if err := os.MkdirAll(filepath.Dir(r.dir), 0o700); err != nil {
		return nil, err
	}
	if err := os.Mkdir(r.dir, 0o700); err != nil {
		return nil, err
	}
	_, err := r.git(ctx, "init", "--initial-branch=main")
	return r, err
}

// Commit changes those files, leaves the others, and returns the new revision.
func (r *Repository) Commit(ctx context.Context, files Files) (string, error) {
	for name, content := range files {
		if err := writeOrRemove(filepath.Join(r.dir, name), content); err != nil {
			return "", err
		}
	}
	if _, err := r.git(ctx, "add", "--all"); err != nil {
		return "", err
	}
	if _, err := r.git(ctx, "commit", "--allow-empty", "--message=Change the manifests"); err != nil {
		return "", err
	}
	return r.git(ctx, "rev-parse", "HEAD")
}

func writeOrRemove(path, content string) error {
	if content == "" {
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

func (r *Repository) git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = r.dir, r.env
	return output(cmd)
}
