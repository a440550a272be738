package githost

import (
	"context"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// Result is how the check of a host or a repository went.
type Result struct {
	Subject string
	Detail  string
	Err     error
}

// Check signs in to each host and reads each repository that is listed by name. It writes nothing.
func Check(ctx context.Context, settings config.Git) (results []Result) {
	client := send.NewClient(send.DefaultTimeout, nil)
	defer client.Close()
	all, err := newHosts(settings, client.Do, clock.Real{})
	if err != nil {
		return []Result{{Subject: "Git hosts", Err: err}}
	}
	for _, h := range all {
		account, err := h.client.Account(ctx)
		if err != nil {
			results = append(results, Result{Subject: h.web.Host, Err: err})
			continue
		}
		results = append(results, Result{Subject: h.web.Host, Detail: "signed in as " + oneLine(account)})
		for _, path := range h.listed {
			result := Result{Subject: h.web.Host + "/" + path}
			result.Detail, result.Err = h.check(ctx, path)
			results = append(results, result)
		}
	}
	return results
}

func (h *host) check(ctx context.Context, path string) (detail string, err error) {
	if strings.ContainsAny(path, "*?") {
		return "a pattern, so it is not checked", nil
	}
	if err := h.client.Check(ctx, path); err != nil {
		return "", err
	}
	private, err := h.client.Private(ctx, path)
	if private {
		return "private, so it gets names, causes and fixes", err
	}
	return "not private, so it gets only counts", err
}
