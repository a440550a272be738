package auth

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// minSecretLength puts a random secret beyond guessing.
const minSecretLength = 32

// CheckSecrets reads each secret and file that the settings name, and says which cannot be used.
func CheckSecrets(cfg config.Console) error {
	var problems []error
	check := func(_ string, err error) { problems = append(problems, err) }
	if cfg.OIDC != nil {
		check(clientSecret(*cfg.OIDC))
		check(sessionKey(*cfg.OIDC))
		_, err := providerClient(cfg.OIDC.CAFile)
		problems = append(problems, err)
	}
	if cfg.Proxy != nil {
		check(proxySecret(*cfg.Proxy))
	}
	if cfg.Extension != nil {
		check(extensionSecret(*cfg.Extension))
	}
	return errors.Join(problems...)
}

func clientSecret(cfg config.OIDC) (string, error) {
	secret, err := cmp.Or(cfg.ClientSecretFrom, config.Secret{Env: "SYNCSLEUTH_OIDC_CLIENT_SECRET"}).Read()
	if err != nil {
		return "", fmt.Errorf("console.oidc.clientSecretFrom: %w", err)
	}
	return secret, nil
}

func sessionKey(cfg config.OIDC) (string, error) {
	return readRandom("console.oidc.sessionKeyFrom", cfg.SessionKeyFrom, "SYNCSLEUTH_SESSION_KEY")
}

func proxySecret(cfg config.AuthProxy) (string, error) {
	return readRandom("console.proxy.secretFrom", cfg.SecretFrom, "SYNCSLEUTH_PROXY_SECRET")
}

func extensionSecret(cfg config.Extension) (string, error) {
	return readRandom("console.extension.secretFrom", cfg.SecretFrom, "SYNCSLEUTH_EXTENSION_SECRET")
}

// readRandom reads a secret that the operator makes up, and refuses a short one.
func readRandom(key string, from config.Secret, defaultEnv string) (string, error) {
	from = cmp.Or(from, config.Secret{Env: defaultEnv})
	secret, err := from.Read()
	if err == nil && len(secret) < minSecretLength {
		err = fmt.Errorf("%s holds fewer than %d characters", from, minSecretLength)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w (make one with: openssl rand -hex 32)", key, err)
	}
	return secret, nil
}

// isSecret compares in constant time, whatever the lengths.
func isSecret(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return secret != "" && subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
