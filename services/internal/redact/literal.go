package redact

import (
	"bytes"
	"regexp"
	"strings"
)

// contextBytes is how much text before and after a literal is used to decide what it is.
const contextBytes = 200

// dropLiterals masks every string, object and list that the text quotes, except those known to be harmless.
// A literal that does not end, because the text was cut, masks the rest of the text.
func dropLiterals(text string) string {
	out := make([]byte, 0, len(text))
	// nameEnd is where the last quoted name ended. A string that follows it in a list counts as a name too.
	nameEnd := -1
	for i := 0; i < len(text); {
		before, rest := text[max(i-contextBytes, 0):i], text[i:]
		length, shown := 1, rest[:1]
		switch c := rest[0]; {
		case c == ':' && fieldErrorType(before) && len(rest) > 2 && rest[1] == ' ':
			length, shown = badValue(before, rest)
		case quoteAt(before, rest) != "":
			var name bool
			listed := nameEnd >= 0 && i-nameEnd <= len(", and ") && conjunction.MatchString(text[nameEnd:i])
			length, shown, name = quotation(before, rest, listed)
			if name {
				nameEnd = i + length
			}
		case c == '{' || c == '[' || c == '&' || c == 'm' && strings.HasPrefix(rest, "map["):
			length, shown = composite(before, rest)
			if shown == Mask {
				out = bytes.TrimSuffix(out, []byte(goTypeAtEnd(before)))
			}
		}
		out = append(out, shown...)
		i += length
	}
	return string(out)
}

var conjunction = regexp.MustCompile(`^,? *(or |and )?$`)

func fieldErrorType(before string) bool {
	for _, name := range [...]string{"Invalid value", "Unsupported value", "Duplicate value", "Not found"} {
		if strings.HasSuffix(before, name) {
			return true
		}
	}
	return false
}

var bareScalar = regexp.MustCompile(`^(?s:.*?)(?:: |, |\]?$|\n)`)

// badValue reads the value in one of the API server's field errors, from the colon before it.
func badValue(before, rest string) (length int, shown string) {
	const colon = ": "
	value := rest[len(colon):]
	switch {
	case strings.HasPrefix(value, Mask):
		return len(colon + Mask), colon + Mask
	case value[0] == '"':
		length = stringEnd(value, `"`)
	case value[0] == '[' && !strings.HasPrefix(value, "[]"):
		length = compositeEnd(value, true)
	case strings.ContainsAny(value[:1], "{&") || typedValue.MatchString(value):
		return len(colon), colon
	default:
		length = len(strings.TrimRight(bareScalar.FindString(value), ":, \n"))
	}
	if harmlessValue(before, value[:length]) {
		return len(colon) + length, rest[:len(colon)+length]
	}
	return len(colon) + length, colon + Mask
}

// quoteAt returns the quotation mark that opens a string here, if one does. An apostrophe opens none.
func quoteAt(before, rest string) string {
	if !strings.ContainsRune("\"'`\\", rune(rest[0])) {
		return ""
	}
	startsWord := before == "" || strings.ContainsRune(" \t\n([=:,&<", rune(before[len(before)-1]))
	if !startsWord {
		return ""
	}
	switch {
	case strings.HasPrefix(rest, `\"`):
		return `\"`
	case rest[0] == '\\', strings.HasPrefix(rest, `" or n`):
		return ""
	}
	return rest[:1]
}

// stringEnd returns the length of the string that opens the text. A mark before a letter or a digit does not close it.
func stringEnd(text, quote string) int {
	for i := len(quote); i < len(text); i++ {
		end := i + len(quote)
		switch {
		case strings.HasPrefix(text[i:], quote) && (end == len(text) || strings.ContainsRune(" \t\n.,:;)]}>\"'",
			rune(text[end]))):
			return end
		case text[i] == '\\' && quote != "'" && quote != "`":
			i++
		}
	}
	return len(text)
}

// quotation reads a quoted string, and reports whether it is a name.
func quotation(before, rest string, listed bool) (length int, shown string, name bool) {
	quote := quoteAt(before, rest)
	inner := rest[len(quote):]
	if strings.HasPrefix(inner, `{"`) || quotesAReason(before, inner) {
		// What is inside is read like the text around it.
		return len(quote), quote, false
	}
	if quote == "'" && strings.HasPrefix(inner, quote) {
		return 2, "''", false
	}
	length = stringEnd(rest, quote)
	content, closed := strings.CutSuffix(rest[len(quote):length], quote)
	after := rest[length:min(length+contextBytes, len(rest))]
	switch {
	case content == Mask || closed && len(content) <= 1:
		return length, rest[:length], false
	case closed && isName(before, content, after, listed):
		return length, rest[:length], true
	case quote != `"` && strings.Contains(content, "\n"):
		// Such quotes escape nothing, so a document may hold more of them.
		length = max(length, strings.LastIndex(rest, quote)+len(quote))
	}
	return length, quote + Mask + quote, false
}

const goTypeName = `(?:\[\]|\*|map\[\w+\]|interface \{\}|\w+\.[A-Za-z]\w*|[A-Z]\w*|string|u?int\d*|byte)+`

var (
	goType     = regexp.MustCompile(`(?:\b|\[\])` + goTypeName + `$`)
	typedValue = regexp.MustCompile(`^(?:&?` + goTypeName + `\{|map\[)`)
	// Strings are quoted in JSON and in Go syntax, and are not in Go's default format.
	quotesStrings = regexp.MustCompile(`^(\[*\{?"|&?(\[\]|map\[\w+\])*(\w+\.\w+|string|interface \{\})\{)`)
	opensList     = regexp.MustCompile(`^(\\?"|\{|map\[)`)
	// noValue is an empty literal, the quantifier of a regular expression, or a variable of a template.
	noValue = regexp.MustCompile(`^(\{\}|\{\d{1,3}(,\d{0,3})?\}|\{\{ ?[\w.-]+ ?\}\})`)
	// afterValue is what Kubernetes and Argo CD write after a value in Go's default format.
	afterValue = regexp.MustCompile(` does not contain declared merge key|\n doesn't match |\nto:\nResource: |\nfor: "|` +
		`\nfrom server for: | start failed in pod |,error when |: field is immutable`)
)

// goTypeAtEnd returns the name of the type that stands before a brace, if any does.
func goTypeAtEnd(before string) string {
	if strings.HasSuffix(before, " ") {
		return ""
	}
	return goType.FindString(before)
}

// composite reads an object or a list. Where none begins, it reads one byte.
func composite(before, rest string) (length int, shown string) {
	switch head := rest[:min(len(rest), contextBytes)]; {
	case rest[0] == '&' && !strings.HasPrefix(rest, "&{") && !typedValue.MatchString(head),
		rest[0] == '[' && !opensList.MatchString(strings.TrimLeft(head, "[")):
		return 1, rest[:1]
	case noValue.MatchString(head):
		plain := noValue.FindString(head)
		return len(plain), plain
	default:
		if names := harmlessComposite(before, head); names != "" {
			return len(names), names
		}
		return compositeEnd(rest, quotesStrings.MatchString(goTypeAtEnd(before)+head)), Mask
	}
}

// compositeEnd returns the length of the object or list that opens the text. Where its strings have no quotes, any
// bracket may be part of one, so it runs to the last bracket that can be its own.
func compositeEnd(text string, quoted bool) int {
	if !quoted {
		if next := afterValue.FindStringIndex(text); next != nil {
			text = text[:next[0]]
		} else if strings.HasSuffix(text, ellipsis) || strings.HasSuffix(text, "...") {
			return len(text)
		}
		if strings.Count(text, "{")+strings.Count(text, "[") > strings.Count(text, "}")+strings.Count(text, "]") {
			return len(text)
		}
		return max(strings.LastIndexAny(text, "]}")+1, 1)
	}
	depth, inString := 0, false
	// The brackets of a type such as map[string]string are not those of its value.
	for i := max(len(typedValue.FindString(text))-1, 0); i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}
