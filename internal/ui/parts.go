package ui

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/text"
)

// link returns the address of a page, given alternating names and values of its parameters.
func link(page string, pairs ...any) string { return linkWith(page, nil, pairs...) }

// linkWith is like link, but starts from the parameters in kept. It drops empty ones.
func linkWith(page string, kept url.Values, pairs ...any) string {
	query := url.Values{}
	maps.Copy(query, kept)
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1]))
	}
	maps.DeleteFunc(query, func(name string, _ []string) bool { return query.Get(name) == "" })
	return strings.TrimSuffix(page+"?"+query.Encode(), "?")
}

// number returns a parameter that counts from 1, or 0 if it is anything else.
func number(query url.Values, name string) int64 {
	n, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(query.Get(name)), ",", ""), 10, 48)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

var (
	wholeHash = regexp.MustCompile(`\b([0-9a-f]{12})[0-9a-f]{52}\b`)
	plainWord = regexp.MustCompile(`^[a-z]+:? `) // a first word that is not a file's name, and so may be capitalized
)

// sentence turns an error's message into a sentence, and shortens its hashes.
func sentence(message string) string {
	message = wholeHash.ReplaceAllString(text.Shorten(strings.TrimSpace(message), 2000), "$1…")
	if plainWord.MatchString(message) {
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	if strings.HasSuffix(message, "…") {
		return message
	}
	return strings.TrimSuffix(message, ".") + "."
}

var flagName = regexp.MustCompile(`--[a-z][a-z-]*`)

// flagged splits a message into tokens so that the browser does not wrap a flag at its hyphens.
func flagged(message string) (tokens []token) {
	at := 0
	for _, found := range flagName.FindAllStringIndex(message, -1) {
		tokens = append(tokens, token{"", message[at:found[0]]}, token{"nowrap", message[found[0]:found[1]]})
		at = found[1]
	}
	return append(tokens, token{"", message[at:]})
}

// tones has the words that are coloured wherever they appear.
var tones = map[string]layout.Tone{
	string(reprise.EndedInSuccess):  layout.Good,
	string(reprise.EndedInFailure):  layout.Bad,
	string(reprise.EndedInPause):    layout.Doubt,
	string(reprise.Passed):          layout.Good,
	string(reprise.Inconclusive):    layout.Doubt,
	string(release.Proposed):        layout.Doubt,
	string(release.Approved):        layout.Info,
	string(release.Published):       layout.Good,
	string(recording.Complete):      layout.Good,
	string(recording.Malformed):     layout.Bad,
	string(recording.AmbiguousLoss): layout.Bad,
	string(recording.Incomplete):    layout.Doubt,
	string(recording.Truncated):     layout.Doubt,
	string(recording.Unmatched):     layout.Doubt,
}

func toneOf(word any) layout.Tone {
	if tone, ok := tones[fmt.Sprint(word)]; ok {
		return tone
	}
	return layout.Plain
}

// pager is one page of a long list, for the template "pager".
type pager struct {
	From, To, Total             int64 // From counts from 1
	First, Previous, Next, Last string
}

// newPager reads the page's number from a parameter, whose name is also the fragment that the pager's links jump to.
func newPager(r *http.Request, parameter string, total, size int64) pager {
	query := r.URL.Query()
	last := max((total+size-1)/size, 1)
	page := min(max(number(query, parameter), 1), last)
	to := func(n int64) string { return linkWith(r.URL.Path[1:], query, parameter, n) + "#" + parameter }
	p := pager{From: (page-1)*size + 1, To: min(page*size, total), Total: total}
	if page > 1 {
		p.First = to(1)
		p.Previous = to(page - 1)
	}
	if page < last {
		p.Next = to(page + 1)
		p.Last = to(last)
	}
	return p
}

// paged returns the page of items that the request asks for.
func paged[T any](r *http.Request, parameter string, items []T, size int64) ([]T, pager) {
	p := newPager(r, parameter, int64(len(items)), size)
	return items[p.From-1 : p.To], p
}
