package slack

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

const (
	// lookupTimeout is the most that a lookup may delay a message.
	lookupTimeout = time.Second
	// membersLifetime is how long the answers to lookups are kept, and maxMembers how many.
	membersLifetime = time.Hour
	maxMembers      = 5000
	// lookupPause is how long no lookup is made after one has failed.
	lookupPause = time.Minute
)

// members caches the member IDs of e-mail addresses. An empty ID says that nobody has the address.
type members struct {
	mu          sync.Mutex
	byEmail     map[string]string
	since       time.Time
	pausedUntil time.Time
}

// author returns the member ID of a commit's author, or "" if there is nobody to mention.
func (b *Bot) author(ctx context.Context, c *commits.Commit) string {
	if c == nil {
		return ""
	}
	for _, known := range []string{c.AuthorLogin, c.AuthorEmail} {
		for name, id := range b.mentions.Users {
			if known != "" && strings.EqualFold(name, known) {
				return id
			}
		}
	}
	if !b.mentions.ByEmail || !strings.Contains(c.AuthorEmail, "@") {
		return ""
	}
	return b.memberByEmail(ctx, strings.ToLower(c.AuthorEmail))
}

func (b *Bot) memberByEmail(ctx context.Context, email string) string {
	cache := &b.members
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Since(cache.since) > membersLifetime || len(cache.byEmail) >= maxMembers {
		cache.byEmail, cache.since = map[string]string{}, time.Now()
	}
	id, cached := cache.byEmail[email]
	if cached || time.Now().Before(cache.pausedUntil) {
		return id
	}
	id, err := b.lookUpMember(ctx, email)
	if err != nil {
		cache.pausedUntil = time.Now().Add(lookupPause)
		slog.WarnContext(ctx, "cannot look up a commit's author in Slack, so nobody is mentioned", "error", classify(err))
		return ""
	}
	cache.byEmail[email] = id
	return id
}

func (b *Bot) lookUpMember(ctx context.Context, email string) (string, error) {
	api, err := b.api()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	user, err := api.GetUserByEmailContext(ctx, email)
	if err != nil && code(err) != "users_not_found" {
		return "", err
	}
	if err != nil || user.Deleted || !config.IsSlackUser(user.ID) {
		return "", nil
	}
	return user.ID, nil
}
