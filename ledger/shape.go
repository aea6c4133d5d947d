package ledger

import (
	"slices"

	"github.com/reprise/reprise/internal/value/canonical"
)

// checker accepts numbers of any length, as the format does. A log is verified without decoding its numbers.
var checker = canonical.Checker{LongNumbers: true}

// The members that this package owns, in key order.
const (
	ownFormat = iota
	ownKind
	ownPrev
	ownTimestamp
)

var ownKeys = [...]string{"format", "kind", "prev_sha256", "timestamp"}

// A shape is the keys of an object. The records of a log have few shapes, so the keys of each are checked only
// once. A shape never changes.
type shape struct {
	keys  []string
	heads []string // what precedes each value: `{"a":`, then `,"b":`
	// own gives the index that each of ownKeys has, or would have.
	own [len(ownKeys)]int
	has [len(ownKeys)]bool
}

// object is a canonical JSON object whose members have been located.
type object struct {
	shape *shape
	ends  []uint32 // where each value ends
}

// before returns the offset of the brace or comma that precedes member i.
func (o object) before(i int) int {
	if i == 0 {
		return 0
	}
	return int(o.ends[i-1])
}

func (o object) value(text []byte, i int) []byte {
	end := int(o.ends[i])
	return text[o.before(i)+len(o.shape.heads[i]) : end : end]
}

func (o object) own(text []byte, which int) []byte { return o.value(text, o.shape.own[which]) }

// parser checks that lines are canonical JSON objects, and locates their members without decoding them.
//
// It is written by hand because verifying a log is mostly this and SHA-256; bench/audit measures it. Consecutive
// records usually have the same keys and many of the same values. So the parser first compares a line with the
// previous one, member by member, and checks only the values that differ. If the keys differ, it checks the whole
// line.
type parser struct {
	shapes   map[string]*shape
	ends     []uint32 // backs the objects returned since reset
	last     object
	lastText []byte
	heads    []byte
	headEnds []int
}

// The bounds of a parser's cache of shapes.
const (
	maxShapes    = 64
	maxShapeText = 4096
)

// reset invalidates the objects returned so far. The parser then reuses their memory, and the caller may reuse
// their text.
func (p *parser) reset() {
	p.ends = p.ends[:0]
	p.last = object{}
	p.lastText = nil
}

// object reports whether text is exactly one canonical JSON object.
func (p *parser) object(text []byte) (object, bool) {
	first := len(p.ends)
	s := p.last.shape
	if s == nil || !p.parseLikeLast(text) {
		p.ends = p.ends[:first]
		s = p.parseFull(text)
		if s == nil {
			return object{}, false
		}
	}
	p.last = object{s, p.ends[first:len(p.ends):len(p.ends)]}
	p.lastText = text
	return p.last, true
}

// parseLikeLast checks text on the assumption that it has the previous object's shape, and records where its values
// end.
func (p *parser) parseLikeLast(text []byte) bool {
	last := p.lastText
	ends := p.ends
	at := 0
	lastAt := 0
	for i, head := range p.last.shape.heads {
		lastEnd := int(p.last.ends[i])
		// A member that is repeated, up to the comma or brace after it, was checked last time.
		end := at + lastEnd - lastAt
		if end < len(text) && string(text[at:end+1]) == string(last[lastAt:lastEnd+1]) {
			at = end
		} else {
			start := at + len(head)
			if start > len(text) || string(text[at:start]) != head {
				return false
			}
			at = checker.SkipValue(text, start, 1)
			if at == canonical.Invalid {
				return false
			}
		}
		ends = append(ends, uint32(at))
		lastAt = lastEnd
	}
	p.ends = ends
	return at > 0 && at == len(text)-1 && text[at] == '}'
}

// parseFull checks all of text, records where its values end, and returns its shape. It returns nil if text is not
// a canonical object.
func (p *parser) parseFull(text []byte) *shape {
	p.heads = p.heads[:0]
	p.headEnds = p.headEnds[:0]
	at := 0
	ok := checker.Object(text, func(start, end int) {
		p.heads = append(p.heads, text[at:start]...)
		p.headEnds = append(p.headEnds, len(p.heads))
		p.ends = append(p.ends, uint32(end))
		at = end
	})
	if !ok {
		return nil
	}
	if s := p.shapes[string(p.heads)]; s != nil {
		return s
	}
	heads := string(p.heads)
	s := newShape(heads, p.headEnds)
	if p.shapes == nil || len(p.shapes) == maxShapes {
		p.shapes = map[string]*shape{}
	}
	if len(heads) <= maxShapeText {
		p.shapes[heads] = s
	}
	return s
}

// newShape takes the heads of all members, joined, and where each one ends.
func newShape(heads string, ends []int) *shape {
	s := &shape{}
	start := 0
	for _, end := range ends {
		s.heads = append(s.heads, heads[start:end])
		s.keys = append(s.keys, string(canonical.Unquote([]byte(heads[start+1:end-1]))))
		start = end
	}
	for i, key := range ownKeys {
		s.own[i], s.has[i] = slices.BinarySearch(s.keys, key)
	}
	return s
}
