package value

import (
	"slices"
	"strings"
)

// A keyTree is a Decoder's cache: a trie of the sequences of keys that it has read, at each place in a document.
//
// Documents from one source tend to repeat their keys in the same order. So each node remembers the key that followed
// it last time, and the decoder tries that first. A record whose keys come in a known order then costs one string
// comparison a key. It needs no sorting and no check for duplicates, since its last node has its layout.
type keyTree struct {
	top   *keyNode
	nodes int
	// overflowRoot is the root for the records under any uncached key, such as the ids of a large table.
	overflowRoot *keyNode
}

// The tree's bounds keep documents with ever-new keys from growing it.
const (
	maxKeyNodes     = 2048
	maxCachedKeys   = 64
	maxCachedKeyLen = 128
)

// keyNode stands for the keys from the start of a record up to one of them.
type keyNode struct {
	key      string
	quoted   string // `"key":`
	count    int    // of keys up to and including this one
	parent   *keyNode
	next     *keyNode            // the key that followed last time
	children map[string]*keyNode // every key that has followed
	inner    *keyNode            // the start of the records under this key
	layout   *layout             // of a record that ends here
}

// overflow stands for every key that the tree had no room for. It is never changed.
var overflow keyNode

var emptyRecord, _ = NewShape([]string{}).Record()

// A layout gives a record's shape, and the sorted position of each member in the order in which they were written.
type layout struct {
	shape       *Shape
	positions   []int32
	mayBeTagged bool
}

func (t *keyTree) start() *keyNode {
	if t.top == nil || t.nodes >= maxKeyNodes {
		*t = keyTree{top: new(keyNode), overflowRoot: new(keyNode)}
	}
	return t.top
}

func (t *keyTree) root(under *keyNode) *keyNode {
	if under.inner == nil {
		if under == &overflow {
			return t.overflowRoot
		}
		under.inner = new(keyNode)
	}
	return under.inner
}

func (t *keyTree) follow(after *keyNode, key string) *keyNode {
	node := after.children[key]
	if node == nil {
		full := t.nodes >= maxKeyNodes || after.count >= maxCachedKeys
		if after == &overflow || full || len(key) > maxCachedKeyLen {
			return &overflow
		}
		t.nodes++
		node = &keyNode{
			key:    strings.Clone(key),
			quoted: string(appendKey(nil, 0, key)),
			count:  after.count + 1,
			parent: after,
		}
		if after.children == nil {
			after.children = map[string]*keyNode{}
		}
		after.children[node.key] = node
	}
	after.next = node
	return node
}

func (n *keyNode) path() []string {
	keys := make([]string, n.count)
	for ; n.count > 0; n = n.parent {
		keys[n.count-1] = n.key
	}
	return keys
}

// layOut sorts the keys of a record that ends at n, or the uncached ones if n is overflow.
func (n *keyNode) layOut(uncached []string) (*layout, error) {
	written := uncached
	if n != &overflow {
		written = n.path()
	}
	order := make([]int32, len(written))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return strings.Compare(written[a], written[b]) })
	sorted := make([]string, len(written))
	positions := make([]int32, len(written))
	for i, from := range order {
		sorted[i] = written[from]
		positions[from] = int32(i)
		if i > 0 && sorted[i] == sorted[i-1] {
			return nil, repeatedKey(sorted[i])
		}
	}
	l := &layout{
		shape:       &Shape{keys: sorted},
		positions:   positions,
		mayBeTagged: slices.Equal(sorted, []string{"__type", "value"}),
	}
	if n != &overflow {
		l.shape = NewShape(sorted)
		n.layout = l
	}
	return l, nil
}
