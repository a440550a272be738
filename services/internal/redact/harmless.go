package redact

import (
	"regexp"
	"strings"
)

// This file lists what may stay of what a message quotes. Everything else is masked.

var (
	fieldPath = regexp.MustCompile(`(\S+): [A-Z][a-z]+ [a-z]+$`)
	// payloadPath leads to what an application is given, whatever the field's own name.
	payloadPath = regexp.MustCompile(`(?i)(^|[.\[])(data|stringData|binaryData|annotations|args|command|values|` +
		`valuesObject)\b`)
	harmlessField = regexp.MustCompile(`(?i)(name|namespace|kind|version|replicas|port|protocol|policy|type|image|` +
		`seconds|mode|` +
		`threshold|limit|schedule|timeZone|host|mountPath|clusterIPs?|labels|templates|operator|effect|cpu|memory|storage|` +
		`requests|limits|ports|volumes|containers|maxSurge|maxUnavailable|weight|completions|parallelism)(\[[\w./-]+\])?$`)
	shortScalar = regexp.MustCompile(`^"?[\w./:*% -]{0,100}"?$`)
	// A custom resource's errors have the type in place of the value.
	noSecret = regexp.MustCompile(`^(""|null|true|false|"(null|string|integer|number|boolean|object|array)"|\S+\(nil\))$`)
)

// harmlessValue reports whether the value of a field error may stay. The text before it ends in the path and the type.
func harmlessValue(before, value string) bool {
	if noSecret.MatchString(value) {
		return true
	}
	path := fieldPath.FindStringSubmatch(before)
	return path != nil && shortScalar.MatchString(value) && harmlessField.MatchString(path[1]) &&
		!payloadPath.MatchString(path[1])
}

// maxNameLength is not part of nameShape, which would then take a megabyte.
const maxNameLength = 301

var (
	nameShape = regexp.MustCompile(`^[\w./:@*+~<][\w./:@*+~\[\]>-]*$`)
	// selfEvident is harmless in any context: a field path, a file, a command without arguments, a group and kind.
	selfEvident = regexp.MustCompile(`^(\.?(spec|metadata|status)(\.[\w.\[\]*-]+)?|selector|labels|/dev/shm/\d+|` +
		`[\w./-]+\.(ya?ml|json|tpl)|` +
		`[\w./-]+( [a-z]+)? ?\[redacted\]|(helm|kustomize|git) [a-z]+( build)?|[\w./-]+, (Kind|Resource)=\w+|` +
		`(kubectl|argocd) [a-z -]+)$`)
	// nouns are the words that a name follows, in the singular.
	nouns = setOf(`
		application applicationset appproject project cluster server destination namespace repo repository revision branch
		tag commit chart path file directory dir source generator plugin dependency release hook wave
		kind group version apiversion resource object crd field key label annotation finalizer name manager subresource
		pod container image reference node volume claim pvc persistentvolumeclaim storageclass configmap service
		serviceaccount account deployment set replicaset statefulset daemonset job cronjob ingress rollout role clusterrole
		user verb webhook policy validatingadmissionpolicy binding rule constraint podsecurity quota capability port host
		workflow template step task taskrun pipeline pipelinerun run child param parameter result workspace artifact
		metric analysistemplate strategy phase status condition function exec executing resolve patching creating
		validating replacing deleting type certificate authority driver provisioner runtime sandbox`)
	valueHolders     = setOf(`key parameter param result`)
	phraseBeforeName = regexp.MustCompile(`(supported values:|valid values:|sync to|conflicts? with|info for|fields ` +
		`other than|` +
		`\.type to|Kind=\w+ for|failed to|New:|Previous:|capabilities\.\w+=\[|must not include|\(e\.g\.) ?$`)
	phraseAfterName = regexp.MustCompile(`^,? (not found|is invalid|is forbidden|already exists|does not exist|doesn't ` +
		`exist|deleted|` +
		`CRD|exited|has successfully|has timed out|exceeded its|failed to finish|was cancelled|is waiting|is not permitted)`)
	// A URL stays where it is what a request went to. Elsewhere it may be a value, with a secret in its path.
	address       = regexp.MustCompile(`^(https?|ssh|oci)://\S+$`)
	beforeAddress = regexp.MustCompile(`\b(Get|Post|Put|Patch|Delete|Head|for|from|access|like|cluster|server|repo|` +
		`repository) $`)
	lastWord = regexp.MustCompile(`([\w.]+)(?:\(s\))?:?[ =]?\[?$`)
	// duration is how Go prints a time.Duration.
	duration = regexp.MustCompile(`^(\d+h)?(\d+m)?[\d.]+m?s$`)
	// valueWord is a word that may be followed by a value as well as by a name.
	valueWord = regexp.MustCompile(`(?i)^(value|password|token|parsing|got|found)$`)
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// lastWords returns the end of the text, so that an expression anchored at the end has few starts to try.
func lastWords(before string) string { return before[max(len(before)-32, 0):] }

// isName reports whether a quoted string names something, by its shape and the words on either side.
func isName(before, content, after string, listed bool) bool {
	if selfEvident.MatchString(content) || strings.HasSuffix(before, "regex used for validation is ") ||
		strings.HasSuffix(before, "the step ") {
		return true
	}
	if strings.HasSuffix(before, "failed to finish within ") {
		// Tekton quotes the timeout that a run hit.
		return duration.MatchString(content)
	}
	if address.MatchString(content) {
		return beforeAddress.MatchString(before)
	}
	if len(content) > maxNameLength || !nameShape.MatchString(content) {
		return false
	}
	before = lastWords(before)
	var word string
	if match := lastWord.FindStringSubmatch(before); match != nil {
		word = strings.ToLower(match[1])
	}
	switch {
	case valueWord.MatchString(word):
		return false
	case word == "secret" && (strings.HasSuffix(before, "Secret ") || strings.HasSuffix(before, "get secret ")):
		return true
	case valueHolders[word] && !strings.HasSuffix(strings.ToLower(before), word+" "):
		// After such a word and a colon or an equals sign comes a value, not a name.
		return false
	}
	return listed || nouns[word] || nouns[strings.TrimSuffix(word, "s")] ||
		phraseAfterName.MatchString(after) || phraseBeforeName.MatchString(before)
}

var (
	beforeReason = regexp.MustCompile(`(desc = |(Error|BackOff|ErrImagePull): |the server \(|possibly because of )$`)
	// Kyverno writes its reasons as YAML, which quotes those that hold a colon.
	opensReason = regexp.MustCompile(`^(validation (error|failure)|failed to verify image|Validation rule)\b`)
)

// quotesAReason reports whether a quoted string is another program's error, and no value.
func quotesAReason(before, inner string) bool {
	inner = inner[:min(len(inner), contextBytes)]
	first, _, _ := strings.Cut(inner, " ")
	return opensReason.MatchString(inner) ||
		beforeReason.MatchString(lastWords(before)) && !strings.ContainsAny(first, "\"'`")
}

var composites = []struct{ before, literal *regexp.Regexp }{
	{regexp.MustCompile(`taints? $`), regexp.MustCompile(`^\{[\w./-]+: ?[\w.-]*\}`)},
	// The container that an Event is about.
	{regexp.MustCompile(`^spec\.\w*[cC]ontainers$`), regexp.MustCompile(`^\{[a-z0-9-]+\}`)},
	// Gatekeeper's missing labels, and the capabilities of Pod Security.
	{regexp.MustCompile(`(labels:? |annotations:? |capabilities\.\w+=)$`),
		regexp.MustCompile(`^[{\[]("[\w./-]+",? ?)+[}\]]`)},
	// The rights that a role may not grant.
	{regexp.MustCompile(`\n$`), regexp.MustCompile(`^\{APIGroups:[\w\[\]"*.,:/ -]+\}`)},
	// An Application's destination.
	{regexp.MustCompile(`destination $`), regexp.MustCompile(`^\{[\w.:/ -]+\}`)},
}

// harmlessComposite returns the object or list that opens the text, if it holds only names.
func harmlessComposite(before, text string) string {
	for _, c := range composites {
		if literal := c.literal.FindString(text); literal != "" && c.before.MatchString(lastWords(before)) {
			return literal
		}
	}
	return ""
}

// podFailure is what Argo CD and the kubelet say of a pod that failed, in their own words.
var podFailure = regexp.MustCompile(`^(|OOMKilled|container "[a-z0-9-]+" failed with exit code -?\d+|` +
	`(Pod was |The node was low on |[Bb]ack-off |rpc error: |(configmap|secret) ").*)$`)

// PodResult returns the message of a sync's result, less a termination message. Argo CD reports that, which can be the
// end of the log, as the health of a failed Pod, with nothing around it.
func PodResult(kind, status, hookPhase, message string) string {
	if kind == "Pod" && hookPhase == "Failed" && status != "SyncFailed" && !podFailure.MatchString(message) {
		return "a container failed, and its termination message is withheld"
	}
	return message
}
