package auth

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

const grants = `
  access:
    - {groups: [payments], projects: [payments, "pay-*"]}
    - {groups: [platform], projects: ["*"]}
    - {users: [Kim@example.com], projects: [shop]}`

func TestAProxyIsBelievedOnlyWithItsSecret(t *testing.T) {
	t.Setenv("SYNCSLEUTH_PROXY_SECRET", longSecret+"\n")
	s, b := newSite(t, config.Fixed(parse(t, "console:\n  proxy: {}"+grants)), ana), newBrowser(t)
	as := func(user, groups string, more ...string) string {
		return b.get(s.URL, append(more, "X-Forwarded-User", user, "X-Forwarded-Groups", groups)...)
	}
	assert.Equal(t, "200 bo sees [pay-* payments] at /", as("bo", "x, payments", proxySecretHeader, longSecret))
	assert.Equal(t, "200 bo sees [*] at /", as("bo", "payments,platform", proxySecretHeader, longSecret))
	assert.Equal(t, "200 bo sees [] at /", as("bo", "Payments,*", proxySecretHeader, longSecret))
	assert.Equal(t, "200 kim@example.com sees [shop] at /", as("kim@example.com", "", proxySecretHeader, longSecret))
	assert.Contains(t, as("\u212Aim@example.com", "", proxySecretHeader, longSecret), "sees []")

	assert.Contains(t, as("bo", "platform"), "401")
	assert.Contains(t, as("bo", "platform", proxySecretHeader, longSecret[1:]), "401")
	assert.Contains(t, as("", "platform", proxySecretHeader, longSecret), "401")
	assert.Contains(t, as("bo", "", proxySecretHeader, longSecret, "X-Forwarded-User", "kim@example.com"), "401")
	assert.Contains(t, as("bo", "platform", proxySecretHeader, longSecret, "X-Forwarded-Groups", "payments"), "401")
	assert.Contains(t, b.get(s.URL+"/api", "Authorization", "Bearer "+ana.Token), "401", "the local token is off")

	t.Setenv("SYNCSLEUTH_PROXY_SECRET", "")
	assert.Contains(t, as("bo", "platform", proxySecretHeader, ""), "503")
}

func TestAStreamEndsWhenTheGrantsChange(t *testing.T) {
	t.Setenv("SYNCSLEUTH_PROXY_SECRET", longSecret)
	s, b := newSite(t, config.Fixed(parse(t, "console:\n  proxy: {}"+grants)), ana), newBrowser(t)
	headers := []string{proxySecretHeader, longSecret, "X-Forwarded-User", "bo", "X-Forwarded-Groups", "platform"}
	stream := b.open(http.MethodGet, s.URL+"/stream", headers...)
	s.config.Set(parse(t, "console:\n  proxy: {}"))
	assert.Equal(t, "200 bo sees [*] at /stream", b.read(stream))
	assert.Equal(t, "200 bo sees [] at /", b.get(s.URL, headers...))
}

func TestArgoCDIsAnsweredOnlyForTheApplicationThatItNames(t *testing.T) {
	t.Setenv("SYNCSLEUTH_EXTENSION_SECRET", longSecret)
	s, b := newSite(t, config.Fixed(nil), ana), newBrowser(t)
	ask := func(path, secret, app, project string) string {
		return b.get(s.URL+path, extensionSecretHeader, secret, "Argocd-Application-Name", app,
			"Argocd-Project-Name", project, "Argocd-User-Groups", "platform", "Argocd-Target-Cluster-Name", "other")
	}
	assert.Contains(t, ask("/argocd", longSecret, "argocd:cart", "shop"), "404")

	s.config.Set(parse(t, "console:\n  extension: {cluster: hub}"+grants))
	assert.Contains(t, ask("/argocd", longSecret, "argocd:cart", "shop"), "sees [shop] at /argocd, only {hub argocd cart}")
	assert.Contains(t, ask("/argocd", "", "argocd:cart", "shop"), "403")
	for _, bad := range [][2]string{{"cart", "shop"}, {":cart", "shop"}, {"argocd:", "shop"}, {"a:b", ""}, {"a:b", "*"}} {
		assert.Contains(t, ask("/argocd", longSecret, bad[0], bad[1]), "400", bad)
	}
	// Argo CD adds the secret whatever path its user asks for.
	assert.Contains(t, ask("/", longSecret, "argocd:cart", "shop"), "401")
	assert.Contains(t, ask("/api", longSecret, "argocd:cart", "shop"), "401")
}

func TestShortSecretsAreRefusedWithoutBeingShown(t *testing.T) {
	t.Setenv("SYNCSLEUTH_PROXY_SECRET", "hunter2")
	t.Setenv("SYNCSLEUTH_EXTENSION_SECRET", "")
	err := CheckSecrets(parse(t, "console: {proxy: {}, extension: {}}").Console)
	assert.ErrorContains(t, err, "SYNCSLEUTH_PROXY_SECRET holds fewer than 32 characters")
	assert.ErrorContains(t, err, "SYNCSLEUTH_EXTENSION_SECRET is empty or not set")
	assert.NotContains(t, err.Error(), "hunter2")
}
