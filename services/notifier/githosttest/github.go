package githosttest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// NewGitHub starts a stand-in for GitHub Enterprise Server, with the rate limits of github.com. Close it after use.
func NewGitHub(opts Options) *Server { return newServer(opts, (*Server).routeGitHub) }

// request is an admitted request about a repository.
type request struct {
	*http.Request
	repo    *repository
	account string
}

func (s *Server) gitHubRepository(r *http.Request) *repository {
	return s.repositories[strings.ToLower(r.PathValue("owner")+"/"+r.PathValue("name"))]
}

func (s *Server) routeGitHub() {
	s.routeGitHubApp()
	s.routes.HandleFunc("GET /api/v3/user", func(w http.ResponseWriter, r *http.Request) {
		switch s.admitToGitHub(w, r) {
		case User:
			reply(w, http.StatusOK, object{"login": User})
		case AppUser:
			refuse(w, http.StatusForbidden, "Resource not accessible by integration")
		}
	})
	route := func(method, path string, handle func(http.ResponseWriter, request)) {
		s.routes.HandleFunc(method+" /api/v3/repos/{owner}/{name}"+path, func(w http.ResponseWriter, r *http.Request) {
			switch account, repo := s.admitToGitHub(w, r), s.gitHubRepository(r); {
			case account == "":
			case repo == nil || r.PathValue("pull") != "" && !repo.hasPull(number(r, "pull")):
				refuse(w, http.StatusNotFound, "Not Found")
			case repo.ReadOnly && method != http.MethodGet:
				refuse(w, http.StatusForbidden, "Resource not accessible by integration")
			default:
				handle(w, request{r, repo, account})
			}
		})
	}
	route("GET", "", func(w http.ResponseWriter, r request) {
		answer := object{"full_name": r.repo.Path, "permissions": object{"pull": true, "push": !r.repo.ReadOnly}}
		if r.repo.Visibility != "" {
			answer["visibility"], answer["private"] = r.repo.Visibility, r.repo.Visibility != "public"
		}
		reply(w, http.StatusOK, answer)
	})
	route("GET", "/commits/{ref}", s.gitHubCommit)
	route("GET", "/commits/{ref}/pulls", s.gitHubPulls)
	route("POST", "/statuses/{ref}", s.gitHubStatus)
	route("GET", "/issues/{pull}/comments", func(w http.ResponseWriter, r request) {
		var comments []object
		for _, c := range r.repo.commentsOn(number(r.Request, "pull")) {
			comments = append(comments, gitHubComment(c))
		}
		reply(w, http.StatusOK, page(s, w, r.Request, comments, 30))
	})
	route("POST", "/issues/{pull}/comments", func(w http.ResponseWriter, r request) {
		if body, ok := s.gitHubBody(w, r); ok {
			c := &Comment{ID: s.newID(), Author: r.account, Body: body, pull: number(r.Request, "pull")}
			r.repo.comments = append(r.repo.comments, c)
			reply(w, http.StatusCreated, gitHubComment(c))
		}
	})
	// Whoever can write to a repository can edit anyone's comment.
	route("PATCH", "/issues/comments/{id}", func(w http.ResponseWriter, r request) {
		if c := r.repo.comment(number(r.Request, "id")); c == nil {
			refuse(w, http.StatusNotFound, "Not Found")
		} else if body, ok := s.gitHubBody(w, r); ok {
			c.Body, c.Edits = body, c.Edits+1
			reply(w, http.StatusOK, gitHubComment(c))
		}
	})
}

func invalid(w http.ResponseWriter, message string) {
	reply(w, http.StatusUnprocessableEntity, object{
		"message": "Validation Failed", "errors": []object{{"code": "custom", "message": message}},
	})
}

func gitHubCommitOf(w http.ResponseWriter, r request) (Commit, bool) {
	c, ok := r.repo.commit(r.PathValue("ref"))
	if !ok {
		refuse(w, http.StatusUnprocessableEntity, "No commit found for SHA: "+r.PathValue("ref"))
	}
	return c, ok
}

func (s *Server) gitHubCommit(w http.ResponseWriter, r request) {
	c, ok := gitHubCommitOf(w, r)
	if !ok {
		return
	}
	files, parents := []object{}, []object{}
	for _, file := range page(s, w, r.Request, c.Files[:min(len(c.Files), 3000)], 300) {
		files = append(files, object{"filename": file})
	}
	if c.Parent != "" {
		parents = append(parents, object{"sha": c.Parent})
	}
	reply(w, http.StatusOK, object{
		"sha": c.SHA, "parents": parents, "files": files, "author": nil,
		"commit": object{"message": c.Message, "author": object{"name": c.Author, "email": c.Email}},
	})
}

func (s *Server) gitHubPulls(w http.ResponseWriter, r request) {
	c, ok := gitHubCommitOf(w, r)
	if !ok {
		return
	}
	var pulls []object
	for _, p := range r.repo.pullsWith(c.SHA) {
		last := p.Commits[len(p.Commits)-1]
		pull := object{
			"number": p.Number, "title": p.Title, "user": object{"login": p.Author}, "state": "open",
			"head": object{"sha": last}, "base": object{"repo": object{"full_name": r.repo.Path}},
		}
		if !p.Open {
			pull["state"], pull["merged_at"], pull["merge_commit_sha"] = "closed", "2026-01-01T00:00:00Z", last
		}
		pulls = append(pulls, pull)
	}
	reply(w, http.StatusOK, page(s, w, r.Request, pulls, 30))
}

func (s *Server) gitHubStatus(w http.ResponseWriter, r request) {
	var given struct {
		State, Context, Description string
		URL                         *string `json:"target_url"`
	}
	if json.NewDecoder(r.Body).Decode(&given) != nil {
		refuse(w, http.StatusBadRequest, "Problems parsing JSON")
		return
	}
	c, ok := gitHubCommitOf(w, r)
	if !ok {
		return
	}
	same := 0
	for _, status := range r.repo.statuses[c.SHA] {
		if strings.EqualFold(status.Name, given.Context) {
			same++
		}
	}
	switch {
	case !slices.Contains([]string{"error", "failure", "pending", "success"}, given.State):
		invalid(w, "state is not included in the list")
	case utf8.RuneCountInString(given.Description) > 140:
		invalid(w, "description is too long (maximum is 140 characters)")
	case utf8.RuneCountInString(given.Context) > 255:
		invalid(w, "context is too long (maximum is 255 characters)")
	case strings.ContainsFunc(given.Description+given.Context, func(r rune) bool { return r > 0xFFFF }):
		invalid(w, "description doesn't accept 4-byte Unicode")
	case given.URL != nil && !strings.HasPrefix(*given.URL, "http"):
		invalid(w, "target_url must use http(s) scheme")
	case same >= 1000:
		invalid(w, "This SHA and context has reached the maximum number of statuses.")
	default:
		status := &Status{id: s.newID(), Name: given.Context, State: given.State, Description: given.Description}
		if given.URL != nil {
			status.URL = *given.URL
		}
		r.repo.statuses[c.SHA] = append(r.repo.statuses[c.SHA], status)
		reply(w, http.StatusCreated, object{"id": status.id, "state": status.State})
	}
}

func (s *Server) gitHubBody(w http.ResponseWriter, r request) (string, bool) {
	var given struct{ Body string }
	switch err := json.NewDecoder(r.Body).Decode(&given); {
	case err != nil || strings.TrimSpace(given.Body) == "":
		invalid(w, "Body cannot be blank")
	case utf8.RuneCountInString(given.Body) > 65536:
		invalid(w, "Body is too long (maximum is 65536 characters)")
	default:
		s.noteEffects(given.Body)
		return given.Body, true
	}
	return "", false
}

func gitHubComment(c *Comment) object {
	return object{"id": c.ID, "body": c.Body, "user": object{"login": c.Author}}
}
