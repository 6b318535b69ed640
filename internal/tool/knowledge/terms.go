package knowledge

import (
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A term is the hash of a word's stem. Its low byte is left free for a count.
type term uint64

const countBits = 0xff

// terms are those of one page with their counts, sorted. Searching each page's
// in turn is quick enough, and an edit then touches nothing but its own page.
type terms []term

var seed = maphash.MakeSeed()

func (ts terms) count(t term) int {
	if i, _ := slices.BinarySearch(ts, t); i < len(ts) && ts[i]&^countBits == t {
		return int(ts[i] & countBits)
	}
	return 0
}

func countTerms(text string) (_ terms, words int) {
	all := slices.Sorted(termsOf(text))
	counted := all[:0]
	for _, t := range all {
		if last := len(counted) - 1; last < 0 || counted[last]&^countBits != t {
			counted = append(counted, t+1)
		} else if counted[last]&countBits < countBits {
			counted[last]++
		}
	}
	return slices.Clone(counted), len(all)
}

// termsOf takes each character as a word in scripts that put no spaces between words.
func termsOf(text string) iter.Seq[term] {
	apart := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) }
	alone := func(r rune) bool {
		return r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
	}
	return func(yield func(term) bool) {
		for word := range strings.FieldsFuncSeq(strings.ToLower(text), apart) {
			for word != "" {
				end := strings.IndexFunc(word, alone)
				if end < 0 {
					end = len(word)
				} else if end == 0 {
					_, end = utf8.DecodeRuneInString(word)
				}
				if !yield(term(maphash.String(seed, stem(word[:end]))) &^ countBits) {
					return
				}
				word = word[end:]
			}
		}
	}
}

// stem drops common English endings, so that "restarting" finds "restarts".
func stem(word string) string {
	const shortest = 3
	for _, endings := range [][]string{{"s"}, {"ing", "ed", "e"}, {"i", "y"}} {
		for _, ending := range endings {
			if rest, ok := strings.CutSuffix(word, ending); ok && len(rest) >= shortest {
				word = rest
				break
			}
		}
	}
	if n := len(word); n > shortest && word[n-1] == word[n-2] && 'a' <= word[n-1] && word[n-1] <= 'z' {
		return word[:n-1]
	}
	return word
}
