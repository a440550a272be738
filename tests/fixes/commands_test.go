package fixes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const program = `(?:kubectl|argocd|git|syncsleuth) `

var (
	commandSnippet = regexp.MustCompile(`(?s)^(` + program + `.*)\n$|^# (` + program + `[^\n]*)`)
	// A step has a command as inline code, or after a colon at its end.
	commandInStep = regexp.MustCompile("`(" + program + "[^`]*)`|: (" + program + "[^`]*)$")
	// annotationInStep matches the annotations that a step spells out.
	annotationInStep = regexp.MustCompile(`(argocd\.argoproj\.io/[a-z-]+): ([\w=,]*\w)`)
)

// commandsOf returns the commands in a fix's snippet and steps.
func commandsOf(fix *v1.Fix) (commands []string) {
	matches := commandSnippet.FindAllStringSubmatch(fix.GetSnippet(), -1)
	for _, step := range fix.GetSteps() {
		matches = append(matches, commandInStep.FindAllStringSubmatch(step, -1)...)
	}
	for _, match := range matches {
		commands = append(commands, match[1]+match[2])
	}
	return commands
}

// printed returns the commands of the finding that have that part. The caller must run them.
func (i *incident) printed(part string) []string {
	i.t.Helper()
	lacksPart := func(command string) bool { return !strings.Contains(command, part) }
	commands := slices.DeleteFunc(commandsOf(i.finding.GetFix()), lacksPart)
	require.NotEmpty(i.t, commands, "the fix has no command with %q", part)
	i.handled = append(i.handled, part)
	return commands
}

// passOver accounts for the command of an alternative, which another variant of the scenario runs.
func (i *incident) passOver(part string) {
	i.t.Helper()
	i.printed(part)
}

// run pastes the finding's commands that have that part. Each must succeed, and print all those words.
func (i *incident) run(part string, words ...string) {
	i.t.Helper()
	i.runExiting(0, part, words...)
}

func (i *incident) runExiting(status int, part string, words ...string) {
	i.t.Helper()
	for _, command := range i.printed(part) {
		output := i.shell(status, command)
		for _, word := range words {
			require.Contains(i.t, output, word, command)
		}
	}
}

// runUntil is run for commands that only read. It repeats each until it prints those words.
func (i *incident) runUntil(part, words string) {
	i.t.Helper()
	for _, command := range i.printed(part) {
		i.eventually(func() error {
			if output := i.shell(0, command); !strings.Contains(output, words) {
				return fmt.Errorf("%s does not say %q:\n%s", command, words, output)
			}
			return nil
		})
	}
}

// shell runs a line in the checkout of the first Application, if there is one, and returns what it prints.
func (i *incident) shell(status int, line string) string {
	i.t.Helper()
	ctx, cancel := context.WithTimeout(i.t.Context(), cluster.WaitTimeout)
	defer cancel()
	shell, err := i.argo.Shell(ctx, line, filepath.Dir(i.binary))
	require.NoError(i.t, err)
	shell.Env = append(shell.Env, "SYNCSLEUTH_NATS_URL="+i.sleuth.nats.ClientURL())
	if i.app != nil {
		shell.Dir = filepath.Join(i.cluster.Git.Dir, i.argo.Namespace+"-"+i.app.Name+".git")
	}
	output, err := shell.CombinedOutput()
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) {
		require.NoError(i.t, err, line)
	}
	require.Equal(i.t, status, shell.ProcessState.ExitCode(), "the exit status of %s\n%s", line, output)
	return string(output)
}

// runWithSnippetAsFile saves the snippet, and runs the command in its first line.
func (i *incident) runWithSnippetAsFile() {
	i.t.Helper()
	const placeholder = "THIS_FILE"
	i.shell(0, strings.Replace(i.printed(placeholder)[0], placeholder, i.save(i.snippet()), 1))
}

func (i *incident) snippet() string { return i.finding.GetFix().GetSnippet() }

func (i *incident) save(text string) (path string) {
	i.t.Helper()
	path = filepath.Join(i.t.TempDir(), "saved.yaml")
	require.NoError(i.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// withSnippet returns a manifest with the finding's snippet merged into it.
func (i *incident) withSnippet(manifest string) string {
	i.t.Helper()
	return i.patched(manifest, i.snippet())
}

// withAdvisedAnnotations returns a manifest with the annotations that the finding's steps name.
func (i *incident) withAdvisedAnnotations(manifest string) string {
	i.t.Helper()
	annotations := map[string]string{}
	for _, match := range annotationInStep.FindAllStringSubmatch(strings.Join(i.finding.GetFix().GetSteps(), "\n"), -1) {
		annotations[match[1]] = match[2]
	}
	require.NotEmpty(i.t, annotations)
	return i.patched(manifest, "metadata: {annotations: "+cluster.JSON(annotations)+"}")
}

// patched returns a manifest with YAML merged into it.
func (i *incident) patched(manifest, patch string) string {
	i.t.Helper()
	document, err := yaml.YAMLToJSON([]byte(manifest))
	require.NoError(i.t, err, manifest)
	changes, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(i.t, err, patch)
	result, err := jsonpatch.MergePatch(document, changes)
	require.NoError(i.t, err)
	text, err := yaml.JSONToYAML(result)
	require.NoError(i.t, err)
	return string(text)
}

// advised returns the first group of a pattern in the finding's steps or side effects.
func (i *incident) advised(pattern string) string {
	i.t.Helper()
	fix := i.finding.GetFix()
	text := strings.Join(slices.Concat(fix.GetSteps(), fix.GetSideEffects()), "\n")
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(i.t, match, "nothing in the fix matches %s", pattern)
	return match[1]
}

func (i *incident) checkCommandsWereRun() {
	for _, command := range commandsOf(i.finding.GetFix()) {
		handled := slices.ContainsFunc(i.handled, func(part string) bool { return strings.Contains(command, part) })
		assert.True(i.t, handled, "the fix prints a command that the scenario does not run: %s", command)
	}
}
