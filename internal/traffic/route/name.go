package route

import (
	"strings"
)

const (
	variable = "{id}"
	// Past these numbers of distinct words in one place, the place is taken to hold names of things.
	maxWordsAtRoot = 256
	maxWords       = 40
	// maxNodes bounds a Namer's memory. Paths that would need more end in **.
	maxNodes = 8192
	maxDepth = 16
)

// A Namer turns paths into routes. It sees every path first, through Learn, so that it can tell
// /products/red-shoe from /products/search by how many words stand in that place. The zero Namer is
// ready. Name may be called concurrently once learning is over.
type Namer struct {
	root  node
	nodes int
}

type node struct {
	next      map[string]*node
	collapsed bool   // every word here is a variable
	name      string // the route that ends here, once it has been learnt
}

// Learn takes note of a path.
func (n *Namer) Learn(path string) {
	at, limit, depth := &n.root, maxWordsAtRoot, 0
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		depth++
		if depth > maxDepth {
			return
		}
		word := at.word(segment)
		if at.next[word] == nil && len(at.next) >= limit {
			n.collapse(at)
			word = variable
		}
		if at.next[word] == nil {
			if n.nodes >= maxNodes {
				return
			}
			n.nodes++
			at.add(strings.Clone(word), new(node))
		}
		at, limit = at.next[word], maxWords
	}
}

// Settle ends the learning.
func (n *Namer) Settle() { n.root.settle("") }

func (at *node) settle(name string) {
	at.name = name
	for word, child := range at.next {
		child.settle(name + "/" + word)
	}
}

func (at *node) word(segment string) string {
	if segment != "" && (at.collapsed || LooksLikeID(segment)) {
		return variable
	}
	return segment
}

func (at *node) add(word string, child *node) {
	if at.next == nil {
		at.next = map[string]*node{}
	}
	at.next[word] = child
}

func (n *Namer) collapse(at *node) {
	children := at.next
	at.next, at.collapsed = nil, true
	for word, child := range children {
		n.merge(at, word, child)
	}
}

// merge puts child, with all below it, under at.
func (n *Namer) merge(at *node, word string, child *node) {
	word = at.word(word)
	into := at.next[word]
	if into == nil {
		at.add(word, child)
		return
	}
	n.nodes--
	for word, below := range child.next {
		n.merge(into, word, below)
	}
	if !into.collapsed && (child.collapsed || len(into.next) > maxWords) {
		n.collapse(into)
	}
}

// Name returns the route of a path that was learnt, in a form that [Parse] reads.
func (n *Namer) Name(path string) string {
	at := &n.root
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		// Most segments are known words, and need no closer look.
		child := at.next[segment]
		if child == nil {
			child = at.next[at.word(segment)]
		}
		if child == nil {
			return at.name + "/**"
		}
		at = child
	}
	return at.name
}

// Of returns the route of a path from its own looks alone.
func Of(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if LooksLikeID(segment) {
			segments[i] = variable
		}
	}
	return strings.Join(segments, "/")
}

// LooksLikeID reports whether a path segment or a JSON key names one thing and not a kind of thing:
// 42, ord_8f3a1c and a UUID do; v2, oauth2 and sha256 do not.
func LooksLikeID(word string) bool {
	const long = 64
	digits, letters, runs := 0, 0, 0
	for i := range len(word) {
		switch c := word[i]; {
		case isDigit(c):
			digits++
			if i == 0 || !isDigit(word[i-1]) {
				runs++
			}
		case c == '*' || c == '@' || c == '{' || c == ' ':
			return true // someone's address, or what a pattern could not spell
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			letters++
		}
	}
	return len(word) > long || digits > 0 && letters == 0 || digits >= 4 || len(word) >= 8 && runs >= 2 ||
		digits > 0 && len(word) >= 12 && strings.Contains(word, "_") || hasRandomTail(word)
}

// hasRandomTail finds a prefixed id that happens to have no digit, as one in sixty does in base32.
// Words in a name are far shorter, or are told apart by their case.
func hasRandomTail(word string) bool {
	const longerThanAWord = 18
	_, tail, _ := strings.Cut(word, "_")
	oneCase := tail == strings.ToLower(tail) || tail == strings.ToUpper(tail)
	return len(tail) >= longerThanAWord && oneCase && !strings.ContainsAny(tail, "_-.")
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
