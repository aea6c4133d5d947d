package value

import (
	"slices"
	"strings"
)

// keyTree is what a Decoder has learnt: every sequence of keys that it has met,
// at each place in a document. A record whose keys come in a known order costs
// one string comparison a key, and needs no sorting and no check for duplicates.
type keyTree struct {
	top   *keyNode
	nodes int
	// elsewhere is the start of the records under every key that was not learnt, such as the ids of a large table.
	elsewhere *keyNode
}

// The tree's bounds keep documents with ever-new keys from growing it.
const (
	maxKeyNodes   = 2048
	maxLearntKeys = 64
	maxLearntKey  = 128
)

// keyNode stands for the keys from the start of a record up to one of them.
type keyNode struct {
	key     string
	spelled string // `"key":`
	count   int
	parent  *keyNode
	next    *keyNode // the key that followed last time
	others  map[string]*keyNode
	inner   *keyNode // the start of the records under this key
	layout  *layout  // of a record that ends here
}

// outside stands for all that the tree had no room for. It is never changed.
var outside keyNode

var emptyRecord, _ = NewShape([]string{}).Record()

// layout says where each member goes, in the order written.
type layout struct {
	shape       *Shape
	positions   []int32
	mayBeTagged bool
}

func (t *keyTree) start() *keyNode {
	if t.top == nil || t.nodes >= maxKeyNodes {
		*t = keyTree{top: new(keyNode), elsewhere: new(keyNode)}
	}
	return t.top
}

func (t *keyTree) root(under *keyNode) *keyNode {
	if under.inner == nil {
		if under == &outside {
			return t.elsewhere
		}
		under.inner = new(keyNode)
	}
	return under.inner
}

func (t *keyTree) follow(after *keyNode, key string) *keyNode {
	node := after.others[key]
	if node == nil {
		if after == &outside || t.nodes >= maxKeyNodes || after.count >= maxLearntKeys || len(key) > maxLearntKey {
			return &outside
		}
		t.nodes++
		node = &keyNode{key: strings.Clone(key), spelled: string(appendKey(nil, 0, key)), count: after.count + 1, parent: after}
		if after.others == nil {
			after.others = map[string]*keyNode{}
		}
		after.others[node.key] = node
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

// layOut sorts the keys of a record that ends at n, or the unlearnt ones if n is outside.
func (n *keyNode) layOut(unlearnt []string) (*layout, error) {
	written := unlearnt
	if n != &outside {
		written = n.path()
	}
	order := make([]int32, len(written))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return strings.Compare(written[a], written[b]) })
	sorted, positions := make([]string, len(written)), make([]int32, len(written))
	for i, from := range order {
		sorted[i], positions[from] = written[from], int32(i)
		if i > 0 && sorted[i] == sorted[i-1] {
			return nil, repeatedKey(sorted[i])
		}
	}
	l := &layout{&Shape{keys: sorted}, positions, slices.Equal(sorted, []string{"__type", "value"})}
	if n != &outside {
		l.shape = NewShape(sorted)
		n.layout = l
	}
	return l, nil
}
