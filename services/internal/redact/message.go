package redact

import (
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

// Message returns what an error or a status message says, without what it quotes. Kinds, names, field paths and
// reasons stay. Objects, patches, command lines, a container's output and every value that is not known to be harmless
// become Mask. Cleaning a clean message changes nothing.
func Message(text string) string {
	// In text whose quotes do not pair up, a mask can change how the rest is read.
	for range maxPasses {
		hash := maphash.String(seed, text)
		known := &knownClean[hash%uint64(len(knownClean))]
		if known.Load() == hash {
			return text
		}
		cleaned := cleanMessage(text)
		if cleaned == text {
			known.Store(hash)
			return text
		}
		text = cleaned
	}
	return Mask
}

// maxPasses bounds the work on one text. A real error is clean after one pass.
const maxPasses = 5

// knownClean holds the hashes of recent texts in which Message changed nothing. An event holds a whole state, so the
// same messages come again and again, and the regular expressions are slow.
var (
	knownClean [4096]atomic.Uint64
	seed       = maphash.MakeSeed()
)

func cleanMessage(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	for _, p := range quotedOutputs {
		if strings.Contains(text, p.hint) {
			text = mask(text, p.re, p.keep)
		}
	}
	if strings.Contains(text, "\n") {
		text = diff.ReplaceAllStringFunc(text, changedFields)
	}
	if strings.ContainsAny(text, "\"'`{[:") {
		text = dropLiterals(text)
	}
	for _, p := range bareValues {
		if strings.Contains(text, p.hint) {
			text = mask(text, p.re, p.keep)
		}
	}
	return Text(text)
}

// quotedOutput is a place where a program prints text from elsewhere, without quotes that reliably end it. The last
// group of the expression is that text. The expression runs only on text that holds the hint. keep, if set, exempts a
// match by its groups.
type quotedOutput struct {
	hint string
	re   *regexp.Regexp
	keep func(groups []string) bool
}

func matches(expression string) func([]string) bool {
	re := regexp.MustCompile(expression)
	return func(groups []string) bool { return re.MatchString(groups[len(groups)-1]) }
}

var quotedOutputs = []quotedOutput{
	// Argo Workflows appends the termination message, which is the end of the log.
	{hint: "(exit code ", re: regexp.MustCompile(`(?s)\(exit code -?\d+\): (.+)`)},
	// The kubelet appends the output of a probe or a lifecycle hook, and names the hook's command.
	{
		hint: " probe ", re: regexp.MustCompile(`(?s)(?:Liveness|Readiness|Startup) probe (?:failed|warning): (.+)`),
		keep: matches(`^(HTTP probe failed with statuscode: \d+|(Get "|dial tcp |timeout: |service unhealthy ).*)$`),
	},
	{hint: "lifecycle hook (", re: regexp.MustCompile(`(?s)lifecycle hook \((.+)`)},
	// Argo CD names the command that failed. Its arguments hold Helm's parameters.
	{hint: "` failed", re: regexp.MustCompile("(?s)`(?:helm dependency build|[\\w./-]+(?: [a-z]+\\b)?) ?(.*?)` failed")},
	{hint: ellipsis, re: regexp.MustCompile("(?s)`[\\w./-]+ [a-z]+ (.*…)$"), keep: matches("` failed")},
	// The JSON decoder of Kubernetes before 1.23 shows the bytes around a fault.
	{hint: "...|", re: regexp.MustCompile(`(?s)\.\.\.\|(?:(.*bigger context .*)\|\.\.\.|(.*))`),
		keep: matches(`^\[redacted\]\|\.\.\.`)},
	// Helm takes what follows a comma in a parameter's value for another key.
	{hint: "--set", re: regexp.MustCompile(`parsing --set[\w-]* data: key (?:map )?(".*?)(?: has no value|$)`)},
	// Kustomize.
	{hint: "literal source", re: regexp.MustCompile(`(?s)literal sources? (.+?)(?:, expected key=value|$)`)},
	{hint: "patch from [", re: regexp.MustCompile(`(?s)patch from (\[.+)`)},
	{hint: "node contents:", re: regexp.MustCompile(`(?s)node contents:\s*(.+)`)},
	// A manifest in YAML, as Helm prints it with --debug.
	{
		hint: "\n",
		re: regexp.MustCompile(`\n((?:---|(?:apiVersion|kind|metadata|spec|data|stringData):).*(?:\n(?:[ \t#-].*|` +
			`[a-z]\w*:.*|))*)`),
	},
}

// bareValues are looked for once the literals are gone.
var bareValues = []quotedOutput{
	{hint: "unmarshal number ", re: regexp.MustCompile(`unmarshal number ([-\d]\S*)`)},
	{
		hint: " got ", re: regexp.MustCompile(`expected [^,\n]{1,40}, (?:but )?got ([^\s,]+)`),
		keep: matches(`^(["'\[].*|\W*(string|bool|boolean|number|integer|u?int\d*|float\d*|map|list|array|object|null|` +
			`nil)\W*)$`),
	},
	{
		hint: "value", re: regexp.MustCompile(`(\w* ?)\bvalue(?: is| of|:|=)? ([^\s"'\x60\[({][^\s,]*)`),
		keep: func(g []string) bool {
			return slices.Contains([]string{"Invalid ", "Required ", "Unsupported ", "Duplicate "}, g[0]) ||
				plainWord.MatchString(g[1])
		},
	},
	// A variable of the environment.
	{hint: "=", re: regexp.MustCompile(`\b[A-Z][A-Z0-9_]{2,}=([^\s"'\x60]+)`)},
	{hint: "?", re: regexp.MustCompile(`://[^\s"'?]+\?([^\s"']+)`), keep: matches(`^(timeout=\w+|ref=[\w./-]+):?$`)},
}

var (
	// diff is what the API server appends when a Pod or a volume claim may not change: a unified diff from
	// Kubernetes 1.34, and Go syntax before.
	diff        = regexp.MustCompile(`\n(?:@@ |--- |[ \x{a0}]+&?\w+\.\w+\{).*(?:\n[-+@ \t\x{a0}].*)*\n?`)
	changedLine = regexp.MustCompile(`\n[-+][ \t\x{a0}]+"?([A-Z][a-z][A-Za-z]*)"?:`)
)

func changedFields(diff string) string {
	var fields []string
	for _, match := range changedLine.FindAllStringSubmatch(diff, 10) {
		if !slices.Contains(fields, match[1]) {
			fields = append(fields, match[1])
		}
	}
	// The text that follows the diff, such as the count of retries, starts on its last line.
	rest := afterDiff.FindString(diff[strings.LastIndexByte(diff, '\n'):])
	if len(fields) == 0 {
		return " " + Mask + rest
	}
	return " (changed: " + strings.Join(fields, ", ") + ")" + rest
}

var afterDiff = regexp.MustCompile(`( \(retried \d+ times\)\.|\. Retrying attempt #\d+ at [\w:]+\.)$`)
