package reads

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/services/watcher/argocd"
	"github.com/syncsleuth/syncsleuth/services/watcher/observe"
)

const maxDiffReply = 32 << 20

// ArgoCD is a client of Argo CD's API.
type ArgoCD struct {
	base  *url.URL
	token string
	http  *http.Client
}

// NewArgoCD makes no request yet. The file of certificate authorities is optional.
func NewArgoCD(address, token, caFile string) (*ArgoCD, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--argocd-url must be like https://argocd.example.com")
	}
	if token = strings.TrimSpace(token); token == "" {
		return nil, errors.New("--argocd-url needs a token in ARGOCD_AUTH_TOKEN")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--argocd-ca: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--argocd-ca: %s holds no PEM certificate", caFile)
		}
	}
	return &ArgoCD{base: base, token: token, http: &http.Client{
		Transport: transport,
		Timeout:   30 * time.Second,
		// The token goes to the given address and nowhere else.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Diff returns Argo CD's last comparison of an Application, already reduced to the fields that differ.
func (a *ArgoCD) Diff(ctx context.Context, app Application) (*observe.Input, error) {
	address := a.base.JoinPath("api/v1/applications", url.PathEscape(app.Name), "managed-resources")
	address.RawQuery = url.Values{"appNamespace": {app.Namespace}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	response, err := a.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized:
		return nil, errors.New("the token in ARGOCD_AUTH_TOKEN was refused")
	case code == http.StatusForbidden:
		return nil, errors.New("the token may not get this Application, or another Argo CD instance has it")
	case code/100 == 3:
		return nil, errors.New("--argocd-url redirects: give the final address, which is usually https")
	case code != http.StatusOK:
		return nil, fmt.Errorf("the reply of Argo CD is %s", response.Status)
	}
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxDiffReply+1))
	if err != nil {
		return nil, err
	}
	members, ok := bytes.CutSuffix(bytes.TrimSpace(reply), []byte("}"))
	if len(reply) > maxDiffReply || !ok {
		return nil, fmt.Errorf("the reply is not JSON of at most %d MiB", maxDiffReply>>20)
	}
	if !bytes.HasSuffix(bytes.TrimSpace(members), []byte("{")) {
		members = append(members, ',')
	}
	in := &observe.Input{Type: observe.Diff, Raw: fmt.Appendf(members, `"application":%q}`, app.Namespace+"/"+app.Name)}
	in.Raw, err = argocd.ReduceDiff(in)
	return in, err
}
