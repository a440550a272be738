package commits

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	// A commit's id is SHA-1 or SHA-256.
	commitID = regexp.MustCompile(`^(?i:[0-9a-f]{40}|[0-9a-f]{64})$`)
	// scpForm is how SSH names a repository without a scheme: git@github.com:acme/shop.git.
	scpForm  = regexp.MustCompile(`^((?:[^@/:]+@)?[^@/:]+):/?(.*)$`)
	hostName = regexp.MustCompile(`^[A-Za-z0-9._:-]+$`)
	// segments are what GitHub and GitLab allow in a path. None is only dots, so none leaves the repository.
	segments = regexp.MustCompile(`^(/\.*[\w-][\w.-]*){2,}$`)
)

// IsCommit reports whether a revision is a commit's id in full.
func IsCommit(revision string) bool { return commitID.MatchString(revision) }

// Repository is where a repoURL points, without what its spellings differ in.
type Repository struct {
	// Host is in lower case, and has no port.
	Host string
	// WebPort is the port of an http or https URL, or the default for its scheme. It is empty for SSH and git://.
	WebPort string
	// Path is in lower case, without .git or a slash at either end, as in acme/shop.
	Path string
}

// ParseRepository reads a repoURL in the http, https, ssh, git or scp form. It refuses one whose path has an escape, an
// empty segment or a dot segment, since Git and an API might take that for different repositories.
func ParseRepository(repoURL string) (r Repository, ok bool) {
	repoURL = strings.TrimSpace(repoURL)
	if !strings.Contains(repoURL, "://") {
		repoURL = scpForm.ReplaceAllString(repoURL, "ssh://$1/$2")
	}
	u, err := url.Parse(repoURL)
	if err != nil || !hostName.MatchString(u.Hostname()) || strings.ContainsAny(repoURL, "?#") {
		return r, false
	}
	defaultPort, known := map[string]string{"http": "80", "https": "443", "ssh": "", "git": ""}[u.Scheme]
	path := strings.TrimSuffix(strings.ToLower(strings.TrimSuffix(u.EscapedPath(), "/")), ".git")
	if !known || !segments.MatchString(path) {
		return r, false
	}
	r = Repository{Host: strings.ToLower(u.Hostname()), WebPort: defaultPort, Path: path[1:]}
	if defaultPort != "" && u.Port() != "" {
		r.WebPort = u.Port()
	}
	return r, true
}
