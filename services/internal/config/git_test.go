package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

func TestGitHostsAreChecked(t *testing.T) {
	const token = "tokenFrom: {env: TOKEN}"
	for section, want := range map[string]string{
		"github: [{repositories: [acme/shop, acme/web-*], " + token + "}]":                   "",
		"github: [{repositories: [a/b], app: {id: 7, privateKeyFrom: {file: /key}}}]":        "",
		"gitlab: [{url: 'https://example.com/gitlab', repositories: [a/**], " + token + "}]": "",
		"github: [{repositories: [a/b]}]":                                                    "either tokenFrom or app",
		"github: [{repositories: [a/b], app: {id: 7}}]":                                      "both id and privateKeyFrom",
		"gitlab: [{repositories: [a/b]}]":                                                    "set tokenFrom",
		"gitlab: [{repositories: [], " + token + "}]":                                        "list repositories",
		"github: [{repositories: ['*/*'], " + token + "}]":                                   "no wildcard in the owner",
		"github: [{repositories: ['https://github.com/a/b'], " + token + "}]":                "with no host",
		"github: [{repositories: [github.com/a/b], " + token + "}]":                          "owner/name",
		"github: [{url: 'https://api.github.com', repositories: [a/b], " + token + "}]":      "not the API's",
		"gitlab: [{url: 'https://u:p@example.com', repositories: [a/b], " + token + "}]":     "without a user",
		"gitlab: [{aliases: ['https://example.com'], repositories: [a/b], " + token + "}]":   "without a scheme",
		"name: 'a --> b'": "a short name",
	} {
		_, err := config.Parse("test.yaml", []byte("version: 1\nnotifier: {git: {"+section+"}}"))
		if want == "" {
			assert.NoError(t, err, section)
		} else {
			assert.ErrorContains(t, err, want, section)
		}
	}
}
