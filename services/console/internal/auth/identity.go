package auth

import (
	"slices"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// identity is what a method knows of a person. A session's cookie holds it.
type identity struct {
	Name string `json:"name"`
	// Subject is the provider's id of the person.
	Subject string `json:"subject,omitempty"`
	// Verified says that a grant may match Name. A person can often choose their own display name.
	Verified bool     `json:"verified,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	// Expires is zero for credentials that are sent with each request and have no end.
	Expires time.Time `json:"expires"`
	// PeerUID is the operating system's user whose connection began a local session.
	PeerUID string `json:"peerUID,omitempty"`

	// owner is set for the user who started the console, who can read the streams anyway.
	owner      bool
	hasSession bool
}

// viewer applies the grants in force, so a change to them needs no new session.
func (who identity) viewer(grants []config.Grant) Viewer {
	v := Viewer{
		Name: who.Name, Subject: who.Subject, Groups: who.Groups, CanSignOut: who.hasSession, Access: query.AllProjects(),
	}
	if who.owner {
		return v
	}
	var projects []string
	for _, grant := range grants {
		named := who.Verified &&
			slices.ContainsFunc(grant.Users, func(user string) bool { return sameUser(user, who.Name) })
		if named || slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(grant.Groups, group) }) {
			projects = append(projects, grant.Projects...)
		}
	}
	v.Access = query.Projects(projects...)
	return v
}

// sameUser ignores the case of ASCII letters only: Unicode's folding would let a Kelvin sign pass for a k.
func sameUser(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

// grantedGroups returns those of the groups that a grant names.
func grantedGroups(groups []string, grants []config.Grant) []string {
	return slices.DeleteFunc(slices.Clone(groups), func(group string) bool {
		return !slices.ContainsFunc(grants, func(grant config.Grant) bool { return slices.Contains(grant.Groups, group) })
	})
}
