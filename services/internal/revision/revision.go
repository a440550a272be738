// Package revision tells the commits among an Application's revisions from the versions of charts.
package revision

import "regexp"

// ShortLength is how many digits of a commit are printed, and the fewest that may stand for one.
const ShortLength = 7

// Git names a commit by a SHA-1 or a SHA-256.
var commit = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// IsCommit reports whether a revision is a commit in full.
func IsCommit(revision string) bool { return commit.MatchString(revision) }

// Short returns the revisions that are not empty, with commits abbreviated as Git does.
func Short(revisions []string) (short []string) {
	for _, revision := range revisions {
		if IsCommit(revision) {
			revision = revision[:ShortLength]
		}
		if revision != "" {
			short = append(short, revision)
		}
	}
	return short
}
