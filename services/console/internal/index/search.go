package index

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/revision"
)

const (
	// maxWord is how many bytes of a word count.
	maxWord = 32
	// maxSearchWords is the most words that a search may have.
	maxSearchWords = 50
	// maxCompletions is how many words may begin with a searched one. With more, so much has one that their lists would
	// not narrow the search.
	maxCompletions = 1000
	// minID is the fewest leading characters that may stand for an id.
	minID = 4
)

// words returns the runs of letters and digits in some texts, in lower case.
func words(texts ...string) (list []string) {
	isBreak := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(strings.ToLower(text), isBreak) {
			list = append(list, word[:min(len(word), maxWord)])
		}
	}
	return list
}

func searchWords(search string) ([]string, error) {
	list := words(search)
	if len(list) > maxSearchWords {
		return nil, fmt.Errorf("%w: a search has at most %d words", query.ErrInvalid, maxSearchWords)
	}
	return list, nil
}

// findingWords leaves out the id and the commits, which are topics already.
func findingWords(f *v1.Finding) []string {
	texts := []string{f.GetSummary(), f.GetRule(), f.GetCause(), f.GetCluster()}
	for _, app := range event.Applications(f) {
		texts = append(texts, app.GetName(), app.GetProject())
	}
	for _, o := range f.GetAffected() {
		texts = append(texts, o.GetNamespace(), o.GetName())
	}
	return words(texts...)
}

// hashTopics returns the ids and commits that a searched word may be the beginning of.
func hashTopics(word string) []query.Topic {
	if len(word) < minID {
		return nil
	}
	return []query.Topic{
		{Kind: query.IDTopic, Name: word, Prefix: true}, {Kind: query.CommitTopic, Name: word, Prefix: true},
	}
}

// findingHasWords looks only at what is seen of a finding. The summary of a partial one is not its own.
func findingHasWords(f query.Finding, searched []string) bool {
	if len(searched) == 0 {
		return true
	}
	data := f.Finding()
	if f.Partial {
		data = proto.CloneOf(data)
		data.Summary = ""
	}
	own, hashes := findingWords(data), []string{strings.ToLower(data.GetId())}
	for _, source := range data.GetSources() {
		if revision.IsCommit(source.GetRevision()) {
			hashes = append(hashes, source.GetRevision())
		}
	}
	return !slices.ContainsFunc(searched, func(word string) bool {
		return !completes(own, word) && (len(word) < minID || !completes(hashes, word))
	})
}

// completes reports whether any of the words begins with a searched one.
func completes(own []string, searched string) bool {
	return slices.ContainsFunc(own, func(word string) bool { return strings.HasPrefix(word, searched) })
}

// withWords adds a list for each searched word, of what has a word that begins with it.
func (v *view) withWords(lists []union, tb *table, searched []string) []union {
	for _, word := range searched {
		if terms, few := atMost(maxCompletions, v.terms(tb, wordKind+word)); few {
			lists = append(lists, append(v.postings(tb, terms...), v.withTopics(tb, hashTopics(word)...)...))
		}
	}
	return lists
}

// atMost collects some terms, unless they are more than a limit.
func atMost(limit int, terms iter.Seq[string]) (list []string, few bool) {
	for one := range terms {
		if list = append(list, one); len(list) > limit {
			return nil, false
		}
	}
	return list, true
}
