package seal

import (
	"crypto/sha256"
	"hash"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/reprise/reprise/ledger"
)

// The Merkle tree is that of RFC 6962, with one leaf per line of the log. It is never held in memory. Any range of
// leaves is covered by a few complete subtrees, and their roots are enough to compute every hash above them. The
// transparency literature calls this a compact range; here it is a span. Each worker of a scan hashes its batch of
// lines into a span, and the spans are joined in order, so hashing runs in parallel and in logarithmic memory.
// An inclusion proof is read off the two spans on either side of the leaf.

// node is the root of a complete subtree of 1<<level leaves.
type node struct {
	level uint8
	hash  tlog.Hash
}

// span represents a range of leaves by the fewest complete subtrees that cover it, from left to right.
// It has at most two of each level, however long the range is.
type span struct {
	end   int64 // the index after its last leaf
	nodes []node
}

// push adds the subtree that begins at s.end.
func (s *span) push(n node) {
	s.end += 1 << n.level
	// A subtree is a right child if it ends on a boundary of the level above.
	for last := len(s.nodes) - 1; last >= 0 && s.nodes[last].level == n.level && s.end>>n.level&1 == 0; last-- {
		n = node{n.level + 1, tlog.NodeHash(s.nodes[last].hash, n.hash)}
		s.nodes = s.nodes[:last]
	}
	s.nodes = append(s.nodes, n)
}

// extend adds the span that begins at s.end.
func (s *span) extend(next span) {
	for _, n := range next.nodes {
		s.push(n)
	}
}

// rootOf returns the root over subtrees that get smaller from left to right, as those at a tree's right edge do.
func rootOf(nodes []node) tlog.Hash {
	if len(nodes) == 0 {
		return sha256.Sum256(nil)
	}
	root := nodes[len(nodes)-1].hash
	for _, n := range slices.Backward(nodes[:len(nodes)-1]) {
		root = tlog.NodeHash(n.hash, root)
	}
	return root
}

// inclusionProof returns the audit path of the leaf between two spans that cover the rest of a tree.
func inclusionProof(left, right span) []tlog.Hash {
	proof := []tlog.Hash{}
	before := left.nodes
	after := right.nodes
	for level := uint8(0); len(before)+len(after) > 0; level++ {
		switch {
		case left.end>>level&1 == 1:
			proof = append(proof, before[len(before)-1].hash)
			before = before[:len(before)-1]
		case len(after) == 0:
		case after[0].level == level:
			proof = append(proof, after[0].hash)
			after = after[1:]
		default: // the sibling is cut short by the tree's right edge
			proof = append(proof, rootOf(after))
			after = nil
		}
	}
	return proof
}

// hashingWorker returns a scan's worker that hashes records as leaves and hands them
// to add as spans, in order. A span ends at each size in cuts, which are sorted.
func hashingWorker(cuts []int64, add func(span)) ledger.Worker {
	var spans []span
	leaves := leafHasher{Hash: sha256.New()}
	return ledger.Worker{
		Prepare: func(records []ledger.Record) error {
			spans = spans[:0]
			for len(records) > 0 {
				s := span{end: records[0].Line - 1}
				n := int64(len(records))
				if i, _ := slices.BinarySearch(cuts, records[0].Line); i < len(cuts) {
					n = min(n, cuts[i]-s.end)
				}
				for i := range records[:n] {
					s.push(node{hash: leaves.sum(records[i].Raw)})
				}
				spans = append(spans, s)
				records = records[n:]
			}
			return nil
		},
		Visit: func([]ledger.Record) error {
			for _, s := range spans {
				add(s)
			}
			return nil
		},
	}
}

// leafHasher is [tlog.RecordHash] without its allocations.
type leafHasher struct {
	hash.Hash
	out tlog.Hash
}

var leafPrefix = []byte{0}

func (h *leafHasher) sum(line []byte) tlog.Hash {
	h.Reset()
	h.Write(leafPrefix)
	h.Write(line)
	h.Sum(h.out[:0])
	return h.out
}
