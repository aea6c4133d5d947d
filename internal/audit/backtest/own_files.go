package backtest

import (
	"math"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// ownFiles recognizes the values that come from a version's own files, so that a trace hashes each only once.
type ownFiles struct {
	data   []bytecode.DataFile
	hashes map[int]uint64
}

// formRead returns the form in which a probe's assignment reads a file, or "" if it does not.
func formRead(a *bytecode.Artifact, p bytecode.Probe) bytecode.DataForm {
	if p.Kind != bytecode.ProbeAssignment {
		return ""
	}
	for pc := p.End - 1; pc >= p.Start; pc-- {
		if op := a.Code[pc].Op; op != bytecode.Move {
			return op.DataForm()
		}
	}
	return ""
}

// find returns the index of the file that v is, and its hash. It returns -1 for any other value.
func (o *ownFiles) find(form bytecode.DataForm, v *value.Value) (index int, hash uint64) {
	if form == bytecode.AsExistence { // nothing tells one true from another
		return -1, 0
	}
	for i := range o.data {
		if f := &o.data[i]; f.Form == form && isSameValue(&f.Value, v) {
			return i, o.hash(i)
		}
	}
	return -1, 0
}

func (o *ownFiles) hash(index int) uint64 {
	hash, known := o.hashes[index]
	if !known {
		hash = value.Hash(&o.data[index].Value, new(math.MaxInt))
		o.hashes[index] = hash
	}
	return hash
}

// isSameValue compares lists and records by address, since a run is given the artifact's own value.
func isSameValue(a, b *value.Value) bool {
	switch {
	case a.Kind() != b.Kind() || a.Len() != b.Len():
		return false
	case len(a.Items()) > 0:
		return &a.Items()[0] == &b.Items()[0]
	case len(a.Values()) > 0:
		return &a.Values()[0] == &b.Values()[0]
	}
	return a.Equal(*b)
}
