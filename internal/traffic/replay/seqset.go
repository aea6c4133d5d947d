package replay

// A seqSet is a set of a recording's operations, with one bit for each.
type seqSet []uint64

func (s *seqSet) add(seq int) {
	for seq/64 >= len(*s) {
		*s = append(*s, 0)
	}
	(*s)[seq/64] |= 1 << (seq % 64)
}

func (s *seqSet) lacks(seq int) bool { return seq/64 >= len(*s) || (*s)[seq/64]&(1<<(seq%64)) == 0 }
