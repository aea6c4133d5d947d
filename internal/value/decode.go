package value

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/heap"
)

// DefaultMaxDepth is the nesting that [Parse] accepts. It is above any limit
// that can be set on a run, so whatever was stored can be read back.
const DefaultMaxDepth = 10000

// ErrTooDeep is the cause of a [SyntaxError] for nesting past the limit.
var ErrTooDeep = errors.New("lists and records are nested too deeply")

// ErrTooMany is the cause of a [SyntaxError] for more members than a Decoder's MaxMembers.
var ErrTooMany = errors.New("lists and records have too many members")

// SyntaxError says where and why text is not acceptable JSON.
type SyntaxError struct {
	Line, Column int // from 1; Column counts characters
	Err          error
}

func (e *SyntaxError) Error() string {
	if e.Line == 1 {
		return fmt.Sprintf("invalid JSON at column %d: %v", e.Column, e.Err)
	}
	return fmt.Sprintf("invalid JSON at line %d, column %d: %v", e.Line, e.Column, e.Err)
}

func (e *SyntaxError) Unwrap() error { return e.Err }

// A Decoder reads JSON, refusing duplicate keys and invalid UTF-8. It caches the
// keys that it reads, so similar documents decode without allocating.
// The zero Decoder is ready to use; it is not safe for concurrent use.
type Decoder struct {
	// MaxDepth bounds nesting. Zero means DefaultMaxDepth.
	MaxDepth int
	// MaxMembers bounds the elements and fields of all lists and records together. Zero means no bound.
	MaxMembers int64
	// Bounded refuses numbers outside a rule's range.
	Bounded bool
	// Tagged reads {"__type":"decimal","value":"8.4"} as that number.
	Tagged bool

	src         string
	arena       *Arena
	stack       []Value // members of the lists and records that are still open
	levelsLeft  int
	membersLeft int64
	err         error
	errAt       int
	keys        keyTree
	scratch     []byte // the buffer in which text is unescaped

	scanned       int               // bytes that countRest has scanned
	beforePacking func(Value) Value // nil unless large parts are packed
}

var decoders = sync.Pool{New: func() any { return new(Decoder) }}

// Parse reads one JSON value. The result does not share memory with data.
func Parse(data []byte) (Value, error) { return ParseString(string(data)) }

// ParseString is [Parse] for a string, whose memory the result shares.
func ParseString(text string) (Value, error) {
	d := decoders.Get().(*Decoder)
	defer decoders.Put(d)
	return d.DecodeString(text, new(Arena))
}

// Canonical returns the canonical form of the JSON text in data.
func Canonical(data []byte) ([]byte, error) {
	v, err := ParsePacked(AsString(data), nil)
	if err != nil {
		return nil, err
	}
	return AppendJSON(heap.Grow([]byte{}, len(data)), v), nil
}

// Decode reads one JSON value into a. The result refers to data, which must
// not change while it is in use.
func (d *Decoder) Decode(data []byte, a *Arena) (Value, error) {
	return d.DecodeString(AsString(data), a)
}

// DecodeString is Decode for a string.
func (d *Decoder) DecodeString(src string, a *Arena) (Value, error) {
	d.src = src
	d.arena = a
	d.err = nil
	d.stack = d.stack[:0]
	d.levelsLeft = cmp.Or(d.MaxDepth, DefaultMaxDepth)
	d.membersLeft = cmp.Or(d.MaxMembers, math.MaxInt64)
	d.scanned = 0
	v, i := d.value(0, d.keys.start())
	if i >= 0 {
		i = skipSpace(src, i)
		if i < len(src) {
			d.unexpected(i, "the end of the text")
		}
	}
	d.src = ""
	d.arena = nil
	// Stale values on the stack would keep a large document alive.
	if cap(d.stack) > maxChunk || len(src) >= heap.Large {
		d.stack = nil
	}
	if d.err != nil {
		before := src[:d.errAt]
		return Value{}, &SyntaxError{
			Line:   1 + strings.Count(before, "\n"),
			Column: 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]),
			Err:    d.err,
		}
	}
	return v, nil
}

// The methods below take the offset to read at and return the offset after
// what they read, or failed once d.err is set.
const failed = -1

func (d *Decoder) fail(at int, err error) (Value, int) {
	d.err = err
	d.errAt = at
	return Value{}, failed
}

func (d *Decoder) unexpected(at int, want string) (Value, int) {
	if at >= len(d.src) {
		return d.fail(len(d.src), fmt.Errorf("the text ends where %s should be", want))
	}
	r, _ := utf8.DecodeRuneInString(d.src[at:])
	return d.fail(at, fmt.Errorf("found %+q where %s should be", r, want))
}

func skipSpace(s string, i int) int {
	for i < len(s) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\n' || s[i] == '\t' || s[i] == '\r') {
		i++
	}
	return i
}

// value reads any value. under is the key that it belongs to, which remembers
// the keys of the records seen there.
func (d *Decoder) value(i int, under *keyNode) (Value, int) {
	s := d.src
	i = skipSpace(s, i)
	if i < len(s) {
		switch c := s[i]; {
		case c == '"':
			return d.text(i)
		case c-'0' <= 9 || c == '-':
			return d.number(i)
		case c == '{':
			return d.record(i, under)
		case c == '[':
			return d.list(i, under)
		case strings.HasPrefix(s[i:], "true"):
			return Bool(true), i + 4
		case strings.HasPrefix(s[i:], "false"):
			return Bool(false), i + 5
		case strings.HasPrefix(s[i:], "null"):
			return Value{}, i + 4
		}
	}
	return d.unexpected(i, "a value")
}

func (d *Decoder) list(i int, under *keyNode) (Value, int) {
	if d.levelsLeft == 0 {
		return d.fail(i, ErrTooDeep)
	}
	s := d.src
	base := len(d.stack)
	i = skipSpace(s, i+1)
	if i < len(s) && s[i] == ']' {
		return List(nil), i + 1
	}
	d.levelsLeft--
	if d.beforePacking != nil {
		return d.packedList(i, under)
	}
	for {
		var item Value
		item, i = d.value(i, under)
		if i < 0 {
			return Value{}, failed
		}
		d.membersLeft--
		if d.membersLeft < 0 {
			return d.fail(i, ErrTooMany)
		}
		d.stack = Push(d.stack, item)
		i = skipSpace(s, i)
		if i >= len(s) || s[i] != ',' {
			break
		}
		if len(d.stack)-base == manyMembers {
			return d.longList(i, base, under)
		}
		i++
	}
	if i >= len(s) || s[i] != ']' {
		return d.unexpected(i, "',' or ']'")
	}
	d.levelsLeft++
	items := d.arena.Values(len(d.stack) - base)
	copy(items, d.stack[base:])
	d.stack = d.stack[:base]
	return List(items), i + 1
}

func (d *Decoder) record(open int, under *keyNode) (Value, int) {
	if d.levelsLeft == 0 {
		return d.fail(open, ErrTooDeep)
	}
	s := d.src
	base := len(d.stack)
	i := skipSpace(s, open+1)
	if i < len(s) && s[i] == '}' {
		return emptyRecord, i + 1
	}
	d.levelsLeft--
	node := d.keys.root(under)
	var uncached []string // every key so far, once the tree has no room for one
	for {
		if guess := node.next; guess != nil && strings.HasPrefix(s[i:], guess.quoted) {
			node = guess
			i += len(guess.quoted)
		} else {
			node, uncached, i = d.key(i, node, uncached)
			if i < 0 {
				return Value{}, failed
			}
		}
		var member Value
		member, i = d.value(i, node)
		if i < 0 {
			return Value{}, failed
		}
		d.membersLeft--
		if d.membersLeft < 0 {
			return d.fail(i, ErrTooMany)
		}
		d.stack = Push(d.stack, member)
		i = skipSpace(s, i)
		if i >= len(s) || s[i] != ',' {
			break
		}
		if len(d.stack)-base == manyMembers {
			return d.longRecord(open, i, base, uncached)
		}
		i = skipSpace(s, i+1)
	}
	if i >= len(s) || s[i] != '}' {
		return d.unexpected(i, "',' or '}'")
	}
	d.levelsLeft++
	layout := node.layout
	if layout == nil {
		var err error
		if layout, err = node.layOut(uncached); err != nil {
			return d.fail(open, err)
		}
	}
	v, values := d.arena.Record(layout.shape)
	for j, member := range d.stack[base:] {
		values[layout.positions[j]] = member
	}
	d.stack = d.stack[:base]
	if layout.mayBeTagged && d.Tagged {
		return d.untag(v, open, i+1)
	}
	return v, i + 1
}

// key reads a key and its colon, when the tree's guess was wrong. It returns the key's node. If that is overflow, it
// also returns all the record's keys so far.
func (d *Decoder) key(i int, after *keyNode, uncached []string) (*keyNode, []string, int) {
	if i >= len(d.src) || d.src[i] != '"' {
		d.unexpected(i, "a key in double quotes")
		return nil, nil, failed
	}
	key, i := d.text(i)
	if i < 0 {
		return nil, nil, failed
	}
	i = skipSpace(d.src, i)
	if i >= len(d.src) || d.src[i] != ':' {
		d.unexpected(i, "':'")
		return nil, nil, failed
	}
	node := d.keys.follow(after, key.Text())
	if node == &overflow {
		if after != &overflow {
			uncached = after.path()
		}
		uncached = append(uncached, key.Text())
	}
	return node, uncached, i + 1
}

// untag turns a record with the keys __type and value into a number, if its type is "decimal".
func (d *Decoder) untag(v Value, start, end int) (Value, int) {
	if v.At(0).Text() != "decimal" || v.At(1).Kind() != KindText {
		return v, end
	}
	n, err := ParseNumber(strings.TrimSpace(v.At(1).Text()))
	if err != nil {
		return d.fail(start, fmt.Errorf("tagged decimal: %w", err))
	}
	return n, end
}
