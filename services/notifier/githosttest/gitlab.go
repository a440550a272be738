package githosttest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// NewGitLab starts a stand-in for GitLab, with the rate limits of gitlab.com. Close it after use.
func NewGitLab(opts Options) *Server { return newServer(opts, (*Server).routeGitLab) }

// admitToGitLab answers, and returns false, if the token or a rate limit rules a request out.
func (s *Server) admitToGitLab(w http.ResponseWriter, r *http.Request) bool {
	if cmp.Or(r.Header.Get("Private-Token"), credential(r)) != s.token {
		refuse(w, http.StatusUnauthorized, "401 Unauthorized")
		return false
	}
	wait := s.spend("requests", 1, 2000, time.Minute)
	if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/notes") {
		wait = max(wait, s.spend("notes", 1, 60, time.Minute))
	}
	if wait > 0 {
		setRetryAfter(w, wait)
		http.Error(w, "Retry later", http.StatusTooManyRequests)
	}
	return wait == 0
}

func (s *Server) routeGitLab() {
	for path, answer := range map[string]object{
		"user": {"id": 1, "username": User}, "personal_access_tokens/self": {"id": 1, "scopes": []string{"api"}},
	} {
		s.routes.HandleFunc("GET /api/v4/"+path, func(w http.ResponseWriter, r *http.Request) {
			if s.admitToGitLab(w, r) {
				reply(w, http.StatusOK, answer)
			}
		})
	}
	route := func(method, path string, handle func(http.ResponseWriter, request)) {
		s.routes.HandleFunc(method+" /api/v4/projects/{project}"+path, func(w http.ResponseWriter, r *http.Request) {
			switch repo := s.repositories[strings.ToLower(r.PathValue("project"))]; {
			case !s.admitToGitLab(w, r):
			case repo == nil || r.PathValue("pull") != "" && !repo.hasPull(number(r, "pull")):
				refuse(w, http.StatusNotFound, "404 Not Found")
			case repo.ReadOnly && method != http.MethodGet:
				refuse(w, http.StatusForbidden, "403 Forbidden")
			default:
				handle(w, request{r, repo, User})
			}
		})
	}
	onCommit := func(method, path string, handle func(http.ResponseWriter, request, Commit)) {
		route(method, path, func(w http.ResponseWriter, r request) {
			if c, ok := r.repo.commit(r.PathValue("ref")); ok {
				handle(w, r, c)
			} else {
				refuse(w, http.StatusNotFound, "404 Commit Not Found")
			}
		})
	}
	route("GET", "", gitLabProject)
	onCommit("GET", "/repository/commits/{ref}", func(w http.ResponseWriter, _ request, c Commit) {
		title, _, _ := strings.Cut(c.Message, "\n")
		reply(w, http.StatusOK, object{
			"id": c.SHA, "title": title, "message": c.Message, "author_name": c.Author, "author_email": c.Email,
			"parent_ids": strings.Fields(c.Parent),
		})
	})
	onCommit("GET", "/repository/commits/{ref}/diff", func(w http.ResponseWriter, r request, c Commit) {
		var diffs []object
		for _, file := range c.Files[:min(len(c.Files), 1000)] {
			diffs = append(diffs, object{"old_path": file, "new_path": file})
		}
		reply(w, http.StatusOK, page(s, w, r.Request, diffs, 20))
	})
	onCommit("GET", "/repository/commits/{ref}/merge_requests", s.gitLabRequests)
	onCommit("GET", "/repository/commits/{ref}/statuses", func(w http.ResponseWriter, r request, c Commit) {
		var statuses []object
		for _, status := range r.repo.latestStatuses(c.SHA) {
			if name := r.URL.Query().Get("name"); name == "" || name == status.Name {
				statuses = append(statuses, gitLabStatus(status))
			}
		}
		reply(w, http.StatusOK, page(s, w, r.Request, statuses, 20))
	})
	onCommit("POST", "/statuses/{ref}", s.setGitLabStatus)
	route("GET", "/merge_requests/{pull}/notes", func(w http.ResponseWriter, r request) {
		var notes []object
		for _, c := range r.repo.commentsOn(number(r.Request, "pull")) {
			notes = append(notes, gitLabNote(c))
		}
		if r.URL.Query().Get("sort") != "asc" {
			slices.Reverse(notes)
		}
		reply(w, http.StatusOK, page(s, w, r.Request, notes, 20))
	})
	route("POST", "/merge_requests/{pull}/notes", func(w http.ResponseWriter, r request) {
		if body, ok := s.gitLabBody(w, r); ok {
			c := &Comment{ID: s.newID(), Author: r.account, Body: body, pull: number(r.Request, "pull")}
			r.repo.comments = append(r.repo.comments, c)
			reply(w, http.StatusCreated, gitLabNote(c))
		}
	})
	route("PUT", "/merge_requests/{pull}/notes/{id}", s.editGitLabNote)
}

func gitLabProject(w http.ResponseWriter, r request) {
	const reporter, maintainer = 20, 40
	role := maintainer
	if r.repo.ReadOnly {
		role = reporter
	}
	project := object{
		"id": 1, "path_with_namespace": r.repo.Path,
		"permissions": object{"project_access": object{"access_level": role}, "group_access": nil},
	}
	if r.repo.Visibility != "" {
		project["visibility"] = r.repo.Visibility
	}
	reply(w, http.StatusOK, project)
}

func (s *Server) gitLabRequests(w http.ResponseWriter, r request, c Commit) {
	var requests []object
	for _, p := range r.repo.pullsWith(c.SHA) {
		last := p.Commits[len(p.Commits)-1]
		found := object{
			"id": 1000 + p.Number, "iid": p.Number, "title": p.Title, "author": object{"username": p.Author},
			"state": "opened", "sha": last,
		}
		if !p.Open {
			found["state"], found["merge_commit_sha"] = "merged", last
		}
		requests = append(requests, found)
	}
	reply(w, http.StatusOK, page(s, w, r.Request, requests, 20))
}

// setGitLabStatus moves the pipeline's unfinished job of that name on, or else adds a job.
func (s *Server) setGitLabStatus(w http.ResponseWriter, r request, c Commit) {
	var given struct {
		State, Name, Description string
		URL                      string `json:"target_url"`
		Pipeline                 int64  `json:"pipeline_id"`
	}
	states := []string{"pending", "running", "success", "failed", "canceled", "skipped"}
	if json.NewDecoder(r.Body).Decode(&given) != nil || !slices.Contains(states, given.State) {
		refuse(w, http.StatusBadRequest, "state does not have a valid value")
		return
	}
	if max(utf8.RuneCountInString(given.Description), len(given.URL), len(given.Name)) > 255 {
		refuse(w, http.StatusBadRequest, "is too long (maximum is 255 characters)")
		return
	}
	pipelines := r.repo.pipelines[c.SHA]
	if given.Pipeline != 0 && !slices.Contains(pipelines, given.Pipeline) {
		refuse(w, http.StatusNotFound, "404 Pipeline for pipeline_id, sha and ref Not Found")
		return
	}
	if len(pipelines) == 0 {
		pipelines = []int64{s.newID()}
		r.repo.pipelines[c.SHA] = pipelines
	}
	job := &Status{id: s.newID(), Name: given.Name, Pipeline: cmp.Or(given.Pipeline, pipelines[len(pipelines)-1])}
	if i := slices.IndexFunc(r.repo.statuses[c.SHA], func(known *Status) bool {
		return known.Name == job.Name && known.Pipeline == job.Pipeline && slices.Contains(states[:2], known.State)
	}); i >= 0 {
		job = r.repo.statuses[c.SHA][i]
	} else {
		r.repo.statuses[c.SHA] = append(r.repo.statuses[c.SHA], job)
	}
	if job.State == given.State || job.State == "running" && given.State == "pending" {
		refuse(w, http.StatusBadRequest, "Cannot transition status via :enqueue from :"+job.State)
		return
	}
	job.State, job.Description, job.URL = given.State, given.Description, given.URL
	reply(w, http.StatusCreated, gitLabStatus(job))
}

func (s *Server) editGitLabNote(w http.ResponseWriter, r request) {
	switch c := r.repo.comment(number(r.Request, "id")); {
	case c == nil || c.pull != number(r.Request, "pull"):
		refuse(w, http.StatusNotFound, "404 Not found")
	case c.Author != r.account:
		refuse(w, http.StatusForbidden, "403 Forbidden")
	default:
		if body, ok := s.gitLabBody(w, r); ok {
			c.Body, c.Edits = body, c.Edits+1
			reply(w, http.StatusOK, gitLabNote(c))
		}
	}
}

func (s *Server) gitLabBody(w http.ResponseWriter, r request) (string, bool) {
	var given struct{ Body string }
	err := json.NewDecoder(r.Body).Decode(&given)
	body := strings.TrimSpace(given.Body)
	if err != nil || body == "" || utf8.RuneCountInString(body) > 1_000_000 {
		refuse(w, http.StatusBadRequest, "400 Bad request - Note is blank or too long")
		return "", false
	}
	s.noteEffects(body)
	return body, true
}

func gitLabStatus(s *Status) object {
	return object{
		"id": s.id, "name": s.Name, "status": s.State, "description": s.Description, "pipeline_id": s.Pipeline, "ref": "main",
	}
}

func gitLabNote(c *Comment) object {
	return object{"id": c.ID, "body": c.Body, "author": object{"username": c.Author}, "system": false}
}
