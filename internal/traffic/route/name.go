package route

import "strings"

const (
	variable = "{id}"
	// A position with more distinct words than this holds names of things, and becomes a variable.
	maxWordsAtRoot = 256
	maxWords       = 40
	// maxNodes bounds a Namer's memory. Paths that would need more end in **.
	maxNodes = 8192
	maxDepth = 16
)

// A Namer turns paths into routes. It is first given every path, through Learn, so that it can tell
// /products/red-shoe from /products/search by the number of distinct words in that position. The zero Namer is
// ready to use. After Finish, Name is safe for concurrent use.
type Namer struct {
	root  node
	nodes int
}

type node struct {
	next      map[string]*node
	collapsed bool   // every word here is a variable
	name      string // the route that ends here, set by Finish
}

// Learn adds a path to the tree.
func (n *Namer) Learn(path string) {
	at := &n.root
	limit := maxWordsAtRoot
	depth := 0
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
		at = at.next[word]
		limit = maxWords
	}
}

// Finish ends the learning. Call it before Name.
func (n *Namer) Finish() { n.root.setNames("") }

func (at *node) setNames(name string) {
	at.name = name
	for word, child := range at.next {
		child.setNames(name + "/" + word)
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

// collapse makes a variable of the position after at, and merges the subtrees of all its words.
func (n *Namer) collapse(at *node) {
	children := at.next
	at.next = nil
	at.collapsed = true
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

// Name returns the route of a path that was given to Learn, in a form that [Parse] reads.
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

// Of returns the route of a path without a [Namer]: each segment that looks like an id becomes a variable.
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
			return true // an email address, or a character that a pattern cannot hold
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			letters++
		}
	}
	numeric := digits > 0 && letters == 0 || digits >= 4
	mixed := len(word) >= 8 && runs >= 2
	prefixed := digits > 0 && len(word) >= 12 && strings.Contains(word, "_")
	return len(word) > long || numeric || mixed || prefixed || hasRandomTail(word)
}

// hasRandomTail reports whether word is a prefixed id that happens to have no digit, as one base32 id in sixty does.
// The words of an ordinary name are much shorter, or are separated by changes of case.
func hasRandomTail(word string) bool {
	const longerThanAWord = 18
	_, tail, _ := strings.Cut(word, "_")
	oneCase := tail == strings.ToLower(tail) || tail == strings.ToUpper(tail)
	return len(tail) >= longerThanAWord && oneCase && !strings.ContainsAny(tail, "_-.")
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
