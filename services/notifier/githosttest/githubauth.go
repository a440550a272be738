package githosttest

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// AppID is the id of the GitHub App, which is installed on every repository.
	AppID = 4711
	// AppUser is the account under which the App writes.
	AppUser = appSlug + "[bot]"

	appSlug        = "sleuth"
	installationID = 42
)

var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// AppKey returns the App's private key, in PEM.
func AppKey() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())}))
}

func credential(r *http.Request) string {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token
}

// signedByApp reports whether a token is the App's own: signed with its key, and good for ten minutes at most.
func signedByApp(token string) bool {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return false
	}
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	var claims struct {
		Iss      string
		Iat, Exp int64
	}
	now := time.Now().Unix()
	return rsa.VerifyPKCS1v15(&appKey().PublicKey, crypto.SHA256, digest[:], signature) == nil &&
		json.Unmarshal(payload, &claims) == nil && claims.Iss == strconv.Itoa(AppID) &&
		claims.Iat <= now && now < claims.Exp && claims.Exp <= now+600
}

func (s *Server) routeGitHubApp() {
	asApp := func(pattern string, handle http.HandlerFunc) {
		s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if signedByApp(credential(r)) {
				handle(w, r)
			} else {
				refuse(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
			}
		})
	}
	asApp("GET /api/v3/app", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"id": AppID, "slug": appSlug})
	})
	asApp("GET /api/v3/repos/{owner}/{name}/installation", func(w http.ResponseWriter, r *http.Request) {
		repo := s.gitHubRepository(r)
		if repo == nil {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		access := "write"
		if repo.ReadOnly {
			access = "read"
		}
		reply(w, http.StatusOK, object{
			"id": installationID, "permissions": object{"contents": "read", "statuses": access, "pull_requests": access},
		})
	})
	asApp("POST /api/v3/app/installations/{id}/access_tokens", func(w http.ResponseWriter, r *http.Request) {
		if number(r, "id") != installationID {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		token, expiry := "ghs_"+rand.Text(), time.Now().Add(cmp.Or(s.TokenLifetime, time.Hour))
		s.appTokens[token] = expiry
		reply(w, http.StatusCreated, object{"token": token, "expires_at": expiry.UTC().Format(time.RFC3339)})
	})
}

// admitToGitHub returns whose request it is. It answers, and returns "", if the token or a rate limit rules it out.
func (s *Server) admitToGitHub(w http.ResponseWriter, r *http.Request) (account string) {
	switch token := credential(r); {
	case token == s.token:
		account = User
	case time.Now().Before(s.appTokens[token]):
		account = AppUser
	default:
		refuse(w, http.StatusUnauthorized, "Bad credentials")
		return ""
	}
	if wait := s.spend("requests", 1, 5000, time.Hour); wait > 0 {
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(s.Now().Add(wait).Unix()+1, 10))
		refuse(w, http.StatusForbidden, "API rate limit exceeded")
		return ""
	}
	var wait time.Duration
	if r.Method == http.MethodGet {
		wait = s.spend("points", 1, 900, time.Minute)
	} else {
		wait = max(s.spend("points", 5, 900, time.Minute), s.spend("content a minute", 1, 80, time.Minute),
			s.spend("content an hour", 1, 500, time.Hour))
	}
	if wait > 0 {
		setRetryAfter(w, wait)
		refuse(w, http.StatusForbidden, "You have exceeded a secondary rate limit.")
		return ""
	}
	return account
}
