package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

func saved(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "syncsleuth.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestLoadReadsAFileHoweverItWasSaved(t *testing.T) {
	want, err := Load("testdata/full.yaml")
	require.NoError(t, err)
	assert.Equal(t, Match{
		Projects: []string{"payments"}, Labels: map[string]string{"tier": "1"},
		MinSeverity: Severity(v1.Severity_SEVERITY_CRITICAL),
	}, want.Notifier.Routes[1].Match)
	assert.Equal(t, Heartbeat{Address{URLFrom: Secret{Env: "HEARTBEAT_URL"}}, Duration(90 * time.Second)},
		want.Notifier.Heartbeat)

	raw, err := os.ReadFile("testdata/full.yaml")
	require.NoError(t, err)
	text, windows := string(raw), strings.ReplaceAll(string(raw), "\n", "\r\n")
	little, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	big, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for name, variant := range map[string]string{
		"CRLF": windows, "BOM": "\ufeff" + text, "UTF-16LE": little, "UTF-16BE": big,
		"document markers": "---\n# nothing yet\n---\n" + text + "---\n",
		"upper case":       strings.ReplaceAll(text, "critical", "CRITICAL"),
		"bare number":      strings.ReplaceAll(text, `"1"`, "1"),
	} {
		got, err := Load(saved(t, variant))
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestEmptyFilesAreTheDefault(t *testing.T) {
	for _, text := range []string{"", "\n\n", "# nothing\n", "---\n", "notifier:\n"} {
		got, err := Parse("f", []byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, &Config{}, got)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	const destination = "notifier:\n  destinations:\n    - name: a\n      "
	for text, want := range map[string]string{
		"notifier:\n  shadow: true\n  rotues: []": `f:3: notifier: unknown key "rotues": did you mean "routes"?`,
		"Notifier: {}": `f:1: unknown key "Notifier": did you mean "notifier"?`,
		"notifier:\n  slack: {password: x}": `f:2: notifier.slack: unknown key "password": ` +
			`use one of apiURL, appTokenFrom`,
		"notifier:\n  shadow: true\n  shadow: false":    `f:3: notifier: "shadow" is already set on line 2`,
		"notifier:\n  shadow: maybe":                    `f:2: notifier.shadow: "maybe" is not true or false`,
		"version: 0.5":                                  `f:1: version: "0.5" is not a whole number`,
		"notifier:\n  routes:\n    - to: a":             `f:3: notifier.routes[0].to: expected a list`,
		"notifier:\n  routes:\n    - to:\n      - #ops": `f:4: notifier.routes[0].to[0]: the entry is empty`,
		"notifier:\n  routes:\n    - name: a":           `f:3: notifier.routes[0]: list destinations under to`,
		"notifier:\n  heartbeat:\n    interval: 5":      `f:3: notifier.heartbeat.interval: "5" is not a duration`,
		"notifier:\n  heartbeat:\n    interval: 5s":     `f:3: notifier.heartbeat.interval: must be at least 15s`,
		"notifier:\n  traceURL: https://jaeger":         `f:2: notifier.traceURL: expected a URL such as`,
		"```yaml\nversion: 1\n```":                      `line 1 is a Markdown fence`,
		"version:\u00a01\nnotifier: {}":                 `line 1 has a no-break space`,
		"notifier:\n\tshadow: true":                     `line 2 is indented with a tab`,
		destination + "slack:\n        channel: #ops": `f:5: notifier.destinations[0].slack: ` +
			`channel is empty (a name that starts with # needs quotes)`,
		destination + "slack: {channel: 'https://x'}": `f:4: notifier.destinations[0].slack.channel: ` +
			`expected the name or the ID`,
		destination + "terminal:":                   `f:3: notifier.destinations[0]: set exactly one of`,
		destination + "webhook: {url: example.com}": `f:4: notifier.destinations[0].webhook.url: expected a URL`,
		destination + "terminal: {}\n  routes:\n  - to: [b]": `f:6: notifier.routes[0].to[0]: ` +
			`no destination is named "b": did you mean "a"?`,
		"version: 2\nnewKey: 1":       `f: line 1: version 2 needs a newer syncsleuth`,
		"version: 1\n---\nversion: 1": `f: line 2 starts a second YAML document`,
		"just text":                   `f:1: expected keys with values`,
		"a: &a [*a]":                  `nested deeper than the limit of 32`,
		strings.Repeat("[", 99) + strings.Repeat("]", 99): `nested deeper than the limit of 32`,
		bomb: `more than the limit of 50000 values`,
	} {
		_, err := Parse("f", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	_, err := Parse("f", []byte("analyser: {}\nnotifier:\n  shadow: 2\n"))
	assert.EqualError(t, err, `f:1: unknown key "analyser": did you mean "analyzer"?`+"\n"+
		`f:3: notifier.shadow: "2" is not true or false, written without quotes`)
}

func TestASecretInTheWrongPlaceIsNotRepeated(t *testing.T) {
	for _, text := range []string{
		"notifier: {slack: {tokenFrom: xoxb-s3cr3t}}",
		"notifier: {slack: {tokenFrom: {env: xoxb-s3cr3t}}}",
		"notifier: {slack: {token: xoxb-s3cr3t}}",
		"notifier: {heartbeat: {url: 'https://me:s3cr3t@example.com'}}",
		"notifier: {heartbeat: {urlFrom: {file: 'https://example.com/s3cr3t'}}}",
		"notifier: {destinations: [{name: a, slack: {channel: 'https://hooks.example.com/s3cr3t'}}]}",
	} {
		_, err := Parse("f", []byte(text))
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "s3cr3t")
	}
}

func TestAnOversizedFileIsRefused(t *testing.T) {
	_, err := Load(saved(t, strings.Repeat("#\n", maxBytes)))
	assert.ErrorContains(t, err, "larger than the limit of 1024 KiB")
}

func TestSecretFilesAreTrimmed(t *testing.T) {
	value, err := Secret{File: saved(t, "\ufeffxoxb-1\r\n")}.Read()
	require.NoError(t, err)
	assert.Equal(t, "xoxb-1", value)
	_, err = Secret{Env: "SYNCSLEUTH_TEST_UNSET"}.Read()
	assert.EqualError(t, err, "the environment variable SYNCSLEUTH_TEST_UNSET is empty or not set")
}

func TestChannelHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"ops": "#ops", " #Ops ": "#ops", "GENERALCHAT": "#generalchat", "C0123ABCD": "C0123ABCD", "デプロイ": "#デプロイ",
		"": "", "@someone": "", "https://hooks.slack.com/services/x": "", "a b": "", "<!channel>": "",
	} {
		got, err := Channel(text)
		assert.Equal(t, want, got)
		assert.Equal(t, want == "", err != nil, text)
	}
}

func TestWatchFollowsAConfigMapAndKeepsTheLastGoodFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The kubelet writes a new directory, and then swaps the link to it.
		dir := t.TempDir()
		mount := func(text string) {
			require.NoError(t, os.Symlink(filepath.Dir(saved(t, text)), filepath.Join(dir, "..data_tmp")))
			require.NoError(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		}
		path := filepath.Join(dir, "syncsleuth.yaml")
		require.NoError(t, os.Symlink("..data/syncsleuth.yaml", path))
		mount("notifier: {shadow: false}")
		noPartitions := func(c *Config) error {
			if len(c.Analyzer.Partitions) > 0 {
				return assert.AnError
			}
			return nil
		}
		live, err := Watch(t.Context(), path, noPartitions)
		require.NoError(t, err)
		time.Sleep(pollInterval / 2)
		reloads := func(text string, wait time.Duration) bool {
			changed := live.Changed()
			mount(text)
			select {
			case <-changed:
				time.Sleep(pollInterval / 2)
				return true
			case <-time.After(wait):
				return false
			}
		}

		require.True(t, reloads("notifier: {shadow: true}", time.Minute))
		assert.False(t, reloads("notifier: {shadw: false}", time.Minute))
		assert.ErrorContains(t, live.Err(), `unknown key "shadw"`)
		assert.False(t, reloads("analyzer: {partitions: [a]}", time.Minute))
		assert.ErrorIs(t, live.Err(), assert.AnError)
		assert.False(t, reloads("", pollInterval), "a file caught while it is written")
		assert.True(t, live.Current().Notifier.Shadow)

		require.True(t, reloads("notifier: {shadow: false}", time.Minute))
		assert.False(t, live.Current().Notifier.Shadow)
		assert.NoError(t, live.Err())
	})
}

func FuzzParse(f *testing.F) {
	whole, err := os.ReadFile("testdata/full.yaml")
	require.NoError(f, err)
	f.Add(whole)
	f.Add([]byte("notifier: &a {<<: [*a], ? [x] : y}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if cfg, err := Parse("f", text); err != nil {
			assert.True(t, strings.HasPrefix(err.Error(), "f:"), err.Error())
		} else {
			assert.NotNil(t, cfg)
		}
	})
}

func TestAnEmptyValueNeverMatchesEverything(t *testing.T) {
	for _, match := range []string{
		"", "~", "{}", "{projects: []}", "{projects: }", `{projects: [""]}`, "{projects: [a, ' ']}", "{labels: {}}",
		"{labels: {team: }}", "{projects: [a], namespaces: []}", "{<<: {projects: []}}",
	} {
		for _, file := range []string{
			"notifier:\n  routes:\n    - stop: true\n      match: %s",
			"analyzer:\n  rules:\n    - rule: blind\n      match: %s\n      enabled: false",
		} {
			_, err := Parse("f", fmt.Appendf(nil, file, match))
			assert.Regexp(t, `^f:4: .*match.*: is empty`, err, match)
		}
	}
	_, err := Parse("f", []byte("notifier: {subscriptions: {channels: []}}"))
	assert.ErrorContains(t, err, "notifier.subscriptions.channels: is empty")
	_, err = Parse("f", []byte("notifier: {routes: [{stop: true}], destinations: [], heartbeat: {}}"))
	assert.NoError(t, err)
}

func TestDurationsTakeDays(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7d":    168 * time.Hour,
		"1d12h": 36 * time.Hour,
		"90s":   90 * time.Second,
	} {
		var got Duration
		require.NoError(t, got.UnmarshalText([]byte(text)))
		assert.EqualValues(t, want, got)
	}
	for _, text := range []string{"", "d", "-1d", "1d-1h", "1.5d", "1h1d", "99999d", "65535d2000000h", "-1s"} {
		assert.Error(t, new(Duration).UnmarshalText([]byte(text)), text)
	}
}

func TestAFileThatIsBeingWrittenIsNotTakenUp(t *testing.T) {
	const whole = "# ours\nnotifier:\n  routes:\n    - stop: true\n      match: {projects: [sandbox]}\n"
	synctest.Test(t, func(t *testing.T) {
		path := saved(t, "")
		write := func(text string, wait time.Duration) {
			assert.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			time.Sleep(wait)
		}
		time.AfterFunc(2500*time.Millisecond, func() { write(whole, 0) })
		live, err := Watch(t.Context(), path)
		require.NoError(t, err)
		want := live.Current()
		require.Len(t, want.Notifier.Routes, 1, "the start waits for an empty file")
		time.Sleep(pollInterval / 2)

		for cut := range len(whole) {
			write(whole[:cut], partialWriteWait-pollInterval)
			require.Same(t, want, live.Current(), whole[:cut])
			write(whole, 3*pollInterval)
		}
		write("# ours\n", time.Hour)
		assert.Same(t, want, live.Current())
		assert.ErrorIs(t, live.Err(), errEmptied)

		write("version: 1\n", partialWriteWait+2*pollInterval)
		assert.Empty(t, live.Current().Notifier.Routes)
		assert.NoError(t, live.Err())
	})
}
