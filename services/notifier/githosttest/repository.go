package githosttest

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// Repository is a repository, or a project on GitLab.
type Repository struct {
	// Path is as in acme/shop.
	Path string
	// Visibility is private, internal or public. If it is empty, the host's answer leaves it out.
	Visibility string
	// ReadOnly lets the token read, and refuses its writes.
	ReadOnly bool
	// Dir is a real Git repository, from which the commits that were not added are read.
	Dir string
}

// Commit is a commit. The one that was added last is the head of the branch main.
type Commit struct {
	SHA, Parent   string
	Message       string
	Author, Email string
	// Files are those that differ from the parent.
	Files []string
}

// PullRequest is a pull request, or a merge request.
type PullRequest struct {
	Number        int64
	Title, Author string
	// Commits are its commits. The last is the head if it is open, and otherwise the one that the merge made.
	Commits []string
	Open    bool
}

// Status is a commit status, in the host's own words.
type Status struct {
	Name, State, Description, URL string
	// Pipeline is set only by GitLab.
	Pipeline int64

	id int64
}

// Comment is a comment on a pull request.
type Comment struct {
	ID           int64
	Author, Body string
	Edits        int

	pull int64
}

type repository struct {
	Repository
	commits  map[string]Commit
	head     string
	pulls    []PullRequest
	comments []*Comment
	// statuses and pipelines are by commit, oldest first.
	statuses  map[string][]*Status
	pipelines map[string][]int64
}

// SetRepository adds a repository, or changes its settings.
func (s *Server) SetRepository(settings Repository) {
	s.in(settings.Path, func(r *repository) { r.Repository = settings })
}

func (s *Server) in(path string, use func(*repository)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := strings.ToLower(path)
	if s.repositories[key] == nil {
		s.repositories[key] = &repository{
			Repository: Repository{Path: path}, commits: map[string]Commit{}, statuses: map[string][]*Status{},
			pipelines: map[string][]int64{},
		}
	}
	use(s.repositories[key])
}

func (s *Server) newID() int64 {
	s.lastID++
	return s.lastID
}

// AddCommit adds a commit.
func (s *Server) AddCommit(path string, c Commit) {
	s.in(path, func(r *repository) { r.commits[c.SHA], r.head = c, c.SHA })
}

// AddPullRequest adds a pull request.
func (s *Server) AddPullRequest(path string, pull PullRequest) {
	s.in(path, func(r *repository) { r.pulls = append(r.pulls, pull) })
}

// AddPipeline starts another pipeline for a commit on GitLab.
func (s *Server) AddPipeline(path, sha string) {
	s.in(path, func(r *repository) { r.pipelines[sha] = append(r.pipelines[sha], s.newID()) })
}

// AddComment adds someone's comment to a pull request.
func (s *Server) AddComment(path string, pull int64, author, body string) {
	s.in(path, func(r *repository) {
		r.comments = append(r.comments, &Comment{ID: s.newID(), Author: author, Body: body, pull: pull})
	})
}

// DeleteComment deletes a comment.
func (s *Server) DeleteComment(path string, id int64) {
	s.in(path, func(r *repository) {
		r.comments = slices.DeleteFunc(r.comments, func(c *Comment) bool { return c.ID == id })
	})
}

// Comments returns a pull request's comments, oldest first.
func (s *Server) Comments(path string, pull int64) (comments []Comment) {
	s.in(path, func(r *repository) {
		for _, c := range r.commentsOn(pull) {
			comments = append(comments, *c)
		}
	})
	return comments
}

// Statuses returns what a commit shows: the latest status of each name, and on GitLab of each pipeline.
func (s *Server) Statuses(path, sha string) (statuses []Status) {
	s.in(path, func(r *repository) {
		for _, status := range r.latestStatuses(sha) {
			statuses = append(statuses, *status)
		}
	})
	return statuses
}

func (r *repository) latestStatuses(sha string) (latest []*Status) {
	for _, status := range r.statuses[sha] {
		same := func(s *Status) bool { return s.Name == status.Name && s.Pipeline == status.Pipeline }
		latest = append(slices.DeleteFunc(latest, same), status)
	}
	return latest
}

func (r *repository) commentsOn(pull int64) []*Comment {
	return slices.DeleteFunc(slices.Clone(r.comments), func(c *Comment) bool { return c.pull != pull })
}

func (r *repository) comment(id int64) *Comment {
	if i := slices.IndexFunc(r.comments, func(c *Comment) bool { return c.ID == id }); i >= 0 {
		return r.comments[i]
	}
	return nil
}

func (r *repository) hasPull(number int64) bool {
	return slices.ContainsFunc(r.pulls, func(p PullRequest) bool { return p.Number == number })
}

func (r *repository) pullsWith(sha string) []PullRequest {
	return slices.DeleteFunc(slices.Clone(r.pulls), func(p PullRequest) bool { return !slices.Contains(p.Commits, sha) })
}

func (r *repository) commit(ref string) (Commit, bool) {
	if r.head != "" && (ref == "HEAD" || ref == "main") {
		ref = r.head
	}
	if c, ok := r.commits[ref]; ok || r.Dir == "" {
		return c, ok
	}
	out, err := exec.Command("git", "-C", r.Dir, "log", "-1", "--first-parent", "-m", "--name-only",
		"--format=%H%n%P%n%an%n%ae%n%s", "--end-of-options", ref, "--").Output()
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(lines) < 5 {
		return Commit{}, false
	}
	parent, _, _ := strings.Cut(lines[1], " ")
	return Commit{
		SHA: lines[0], Parent: parent, Author: lines[2], Email: lines[3], Message: lines[4],
		Files: lines[min(6, len(lines)):],
	}, true
}

var (
	htmlComment = regexp.MustCompile(`\A<!--[^>\n]*-->`)
	// An indented code block follows an empty line. Seven spaces are enough within a numbered list too.
	codeBlock = regexp.MustCompile(`\n(\n {7}[^\n\r]*)+`)
	// A span of more than one backtick is not understood, so that what it holds is reported.
	codeSpan = regexp.MustCompile("(^|[^`\\\\])`[^`\n\r]+`")
	active   = regexp.MustCompile(`(?i)\B@\w[\w/-]*|[#!]\d+|(https?://|www\.)[^\s>)]+|\]\([^<][^)]*|<[a-z]+[\s>]|` + "`")
	// quickAction is looked for in the raw text, as GitLab did before it parsed the Markdown for it.
	quickAction = regexp.MustCompile(`(?m)^/[a-z_]+`)
)

// Effects lists what the comments that were written through the API set off: each mention, reference to an issue, link,
// HTML tag and stray backtick outside code, and each quick action.
func (s *Server) Effects() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.effects)
}

func (s *Server) noteEffects(body string) {
	s.effects = append(s.effects, quickAction.FindAllString(strings.ReplaceAll(body, "\r", "\n"), -1)...)
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(htmlComment.ReplaceAllString(body, ""), ""), "$1")
	s.effects = append(s.effects, active.FindAllString(prose, -1)...)
}
