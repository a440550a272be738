package config

import (
	"errors"
	"net"
	"net/url"
	"strings"
	"time"
)

// maxSessionLifetime bounds how long a person keeps the groups that they had when they signed in.
const maxSessionLifetime = 7 * 24 * time.Hour

// Console is the `console` section.
type Console struct {
	// URL is where people reach the console, such as https://syncsleuth.example.com. With it, every message links to
	// its finding's page.
	URL string `yaml:"url" json:"url,omitempty"`
	// ArgoCDURL is the address of Argo CD's UI, for Applications whose instance has no url in argocd-cm.
	ArgoCDURL string `yaml:"argocdURL" json:"argocdURL,omitempty"`
	// OIDC signs people in through an OpenID Connect provider. It needs url.
	OIDC *OIDC `yaml:"oidc" json:"oidc,omitempty"`
	// Proxy trusts a reverse proxy that has signed people in.
	Proxy *AuthProxy `yaml:"proxy" json:"proxy,omitempty"`
	// Extension answers Argo CD's proxy extension.
	Extension *Extension `yaml:"extension" json:"extension,omitempty"`
	// Access says which groups see and act on which projects. Those who match no entry see nothing.
	Access []Grant `yaml:"access" json:"access,omitempty"`
	// RequestsPerSecond is the rate that each person gets, in bursts of up to five times as many. The default is 50.
	RequestsPerSecond int `yaml:"requestsPerSecond" json:"requestsPerSecond,omitempty"`
}

// OIDC is the console's client at an OpenID Connect provider.
type OIDC struct {
	// Issuer is the provider's address, such as https://argocd.example.com/api/dex.
	Issuer string `yaml:"issuer" json:"issuer"`
	// ClientID is the console's id at the provider.
	ClientID string `yaml:"clientID" json:"clientID"`
	// ClientSecretFrom holds the client's secret. The default is the environment variable SYNCSLEUTH_OIDC_CLIENT_SECRET.
	ClientSecretFrom Secret `yaml:"clientSecretFrom" json:"clientSecretFrom,omitzero"`
	// SessionKeyFrom holds 32 or more random characters that protect sessions, the same for all replicas. The default
	// is the environment variable SYNCSLEUTH_SESSION_KEY.
	SessionKeyFrom Secret `yaml:"sessionKeyFrom" json:"sessionKeyFrom,omitzero"`
	// SessionLifetime is the time until a person signs in again, at most 7d. The default is 8h.
	SessionLifetime Duration `yaml:"sessionLifetime" json:"sessionLifetime,omitzero"`
	// Scopes lists what to ask for besides openid. The default is profile, email and groups.
	Scopes []string `yaml:"scopes" json:"scopes,omitempty"`
	// GroupsClaim names the ID token's claim that lists groups. The default is groups.
	GroupsClaim string `yaml:"groupsClaim" json:"groupsClaim,omitempty"`
	// Audiences lists other clients whose ID tokens count as bearer tokens, such as argo-cd-cli.
	Audiences []string `yaml:"audiences" json:"audiences,omitempty"`
	// CAFile holds the authorities that sign the provider's certificate. The default is the system's.
	CAFile string `yaml:"caFile" json:"caFile,omitempty"`
}

// AuthProxy is a reverse proxy that names the user in headers.
type AuthProxy struct {
	// SecretFrom holds 32 or more random characters, which the proxy sends in the header Syncsleuth-Proxy-Secret. The
	// default is the environment variable SYNCSLEUTH_PROXY_SECRET.
	SecretFrom Secret `yaml:"secretFrom" json:"secretFrom,omitzero"`
	// UserHeader names the header with the user. The default is X-Forwarded-User.
	UserHeader string `yaml:"userHeader" json:"userHeader,omitempty"`
	// GroupsHeader names the header with the groups, separated by commas. The default is X-Forwarded-Groups.
	GroupsHeader string `yaml:"groupsHeader" json:"groupsHeader,omitempty"`
}

// Extension is the backend of the status panel and the Application tab in Argo CD.
type Extension struct {
	// SecretFrom holds 32 or more random characters, which Argo CD sends in the header Syncsleuth-Extension-Secret. The
	// default is the environment variable SYNCSLEUTH_EXTENSION_SECRET.
	SecretFrom Secret `yaml:"secretFrom" json:"secretFrom,omitzero"`
	// Cluster names the cluster that this Argo CD runs in, as its watcher does. The default is in-cluster.
	Cluster string `yaml:"cluster" json:"cluster,omitempty"`
}

// Grant lets groups and users see and act on projects.
type Grant struct {
	// Groups lists groups, spelt exactly as the provider or the proxy gives them.
	Groups []string `yaml:"groups" json:"groups,omitempty"`
	// Users lists verified email addresses, or the names that the proxy gives.
	Users []string `yaml:"users" json:"users,omitempty"`
	// Projects lists Argo CD projects, and may hold the wildcards * and ?. A lone * also grants what belongs to no
	// project.
	Projects []string `yaml:"projects" json:"projects"`
}

// IsLocal reports whether the console is for the user who starts it, with no provider or proxy to sign others in.
func (c Console) IsLocal() bool { return c.OIDC == nil && c.Proxy == nil }

func (c Console) validate() error {
	var problems []error
	u, err := url.Parse(c.URL)
	switch {
	case c.URL == "" && c.OIDC != nil:
		problems = append(problems, errorAt(errors.New("needs console.url, where the provider sends people back"), "oidc"))
	case c.URL == "":
	case err != nil || !IsHTTP(c.URL) || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "":
		err := errors.New("expected an address with no path, such as https://syncsleuth.example.com")
		problems = append(problems, errorAt(err, "url"))
	case c.OIDC != nil && !isProtected(c.URL):
		problems = append(problems, errorAt(errNotProtected, "url"))
	}
	if c.ArgoCDURL != "" && !IsHTTP(c.ArgoCDURL) {
		problems = append(problems, errorAt(errNotHTTP, "argocdURL"))
	}
	if c.RequestsPerSecond < 0 || c.RequestsPerSecond > 100_000 {
		problems = append(problems, errorAt(errors.New("must be between 1 and 100000"), "requestsPerSecond"))
	}
	if c.OIDC != nil && c.Proxy != nil {
		problems = append(problems, errors.New("set either oidc or proxy"))
	}
	return errors.Join(problems...)
}

func (o OIDC) validate() error {
	switch {
	case !isProtected(o.Issuer):
		return errorAt(errNotProtected, "issuer")
	case strings.TrimSpace(o.ClientID) == "":
		return errors.New("set clientID")
	case time.Duration(o.SessionLifetime) > maxSessionLifetime:
		return errorAt(errors.New("must be at most 7d"), "sessionLifetime")
	}
	return nil
}

func (g Grant) validate() error {
	if len(g.Groups)+len(g.Users) == 0 || len(g.Projects) == 0 {
		return errors.New("list groups or users, and the projects that they may see")
	}
	return nil
}

var errNotProtected = errors.New("expected a URL that starts with https://, or with http:// on loopback")

// isProtected reports whether what is sent to an address stays off the network or is encrypted.
func isProtected(address string) bool {
	u, err := url.Parse(address)
	return err == nil && IsHTTP(address) && (u.Scheme == "https" || IsLoopback(u.Hostname()))
}

// IsLoopback reports whether a host, without a port, is this machine's loopback interface.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
