package auth

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

const providerTimeout = 10 * time.Second

// provider is an OpenID Connect provider. It is discovered at first use, so that the console starts while it is down.
type provider struct {
	config.OIDC
	now        func() time.Time
	discovered atomic.Pointer[discovery]
}

type discovery struct {
	*oidc.Provider
	client *http.Client
}

// CheckProvider reports whether the provider answers, under the issuer's name.
func CheckProvider(ctx context.Context, cfg config.OIDC) error {
	_, err := (&provider{OIDC: cfg}).discover(ctx)
	return err
}

func (p *provider) discover(ctx context.Context) (*discovery, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	client, err := providerClient(p.CAFile)
	if err != nil {
		return nil, err
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, client), p.Issuer)
	if err != nil {
		client.CloseIdleConnections()
		return nil, fmt.Errorf("discover the OIDC provider %s: %w", p.Issuer, err)
	}
	p.discovered.CompareAndSwap(nil, &discovery{found, client})
	return p.discovered.Load(), nil
}

func providerClient(caFile string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if caFile != "" {
		text, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("console.oidc.caFile: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("console.oidc.caFile: %s holds no PEM certificate", caFile)
		}
	}
	return &http.Client{Transport: transport, Timeout: providerTimeout}, nil
}

// verify checks an ID token's signature, issuer and end, and that it is meant for one of the audiences.
func (p *provider) verify(ctx context.Context, raw string, audiences ...string) (who identity, nonce string, _ error) {
	found, err := p.discover(ctx)
	if err != nil {
		return identity{}, "", err
	}
	token, err := found.Verifier(&oidc.Config{SkipClientIDCheck: true, Now: p.now}).Verify(ctx, raw)
	if err == nil && !slices.ContainsFunc(token.Audience, func(a string) bool { return slices.Contains(audiences, a) }) {
		err = errors.New("the token is for another client")
	}
	if err == nil {
		who, err = p.readClaims(token)
	}
	if err != nil {
		return identity{}, "", fmt.Errorf("%w: %w", errNotSignedIn, err)
	}
	return who, token.Nonce, nil
}

func (p *provider) readClaims(token *oidc.IDToken) (identity, error) {
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return identity{}, err
	}
	// A claim that is missing, or of another type, counts as empty.
	text := func(name string) (value string) {
		_ = json.Unmarshal(claims[name], &value)
		return value
	}
	who := identity{
		Name: cmp.Or(text("preferred_username"), text("name"), token.Subject), Subject: token.Subject, Expires: token.Expiry,
	}
	// Amazon Cognito writes the flag as a string.
	if text("email") != "" && (string(claims["email_verified"]) == "true" || text("email_verified") == "true") {
		who.Name, who.Verified = text("email"), true
	}
	groups := cmp.Or(p.GroupsClaim, "groups")
	if only := text(groups); only != "" {
		who.Groups = []string{only}
	} else if json.Unmarshal(claims[groups], &who.Groups) != nil {
		who.Groups = nil
	}
	if who.Name == "" {
		return identity{}, errors.New("the token names nobody")
	}
	return who, nil
}
