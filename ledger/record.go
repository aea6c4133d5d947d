package ledger

import (
	"bytes"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/canonical"
)

// MaxRecordSize is the length in bytes of the longest record.
const MaxRecordSize = 64 << 20

// recordFormat is the version of the records that this package reads and writes.
const recordFormat = 1

// Position identifies a record. The zero Position is the head of an empty log.
type Position struct {
	Line int64  // the record's number, from 1; blank lines do not count
	Hash Digest // of its line, without the line end
}

// Record is one checked line of a log. Records come from a [Log] or from [ParseRecord].
type Record struct {
	Position
	// Raw is the line without its end: one canonical JSON object. It must not be changed.
	Raw []byte

	members object
}

// ParseRecord checks one line, which has no line end, as the record with the
// given number. It cannot check the link. The result refers to raw.
func ParseRecord(line int64, raw []byte) (Record, error) {
	var r Record
	if f := new(parser).record(&r, raw); f != nil {
		return Record{}, f.at(line)
	}
	if _, f := r.claimedPrev(); f != nil {
		return Record{}, f.at(line)
	}
	r.Line = line
	return r, nil
}

// Member returns the JSON text of a member, or nil if there is none. It is part of Raw.
func (r *Record) Member(key string) []byte {
	if r.members.shape == nil {
		return nil
	}
	if i := slices.Index(r.members.shape.keys, key); i >= 0 {
		return r.members.value(r.Raw, i)
	}
	return nil
}

// Members yields the key and the JSON text of each member, in order. To read most of a record, it is faster than
// calling [Record.Member] for each.
func (r *Record) Members() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		if r.members.shape == nil {
			return
		}
		for i, key := range r.members.shape.keys {
			if !yield(key, r.members.value(r.Raw, i)) {
				return
			}
		}
	}
}

// Digest returns the hash in a member. ok is false if the member is absent or holds anything else.
func (r *Record) Digest(key string) (d Digest, ok bool) {
	text := r.Member(key)
	isString := len(text) == digestDigits+2 && text[0] == '"'
	ok = isString && d.UnmarshalText(text[1:len(text)-1]) == nil
	return d, ok
}

// Kind returns the record's kind, such as "run".
func (r *Record) Kind() string { return string(r.kind()) }

func (r *Record) kind() []byte {
	if r.members.shape == nil {
		return nil
	}
	return canonical.Unquote(r.members.own(r.Raw, ownKind))
}

// IsKind reports whether the record is of the given kind, without allocating.
func (r *Record) IsKind(kind string) bool { return string(r.kind()) == kind }

// Time returns when the record was appended, to the second, by its writer's clock.
func (r *Record) Time() time.Time {
	if r.members.shape == nil {
		return time.Time{}
	}
	seconds, _ := strconv.ParseInt(string(r.members.own(r.Raw, ownTimestamp)), 10, 64) // checked when parsed
	return time.Unix(seconds, 0).UTC()
}

// Prev returns the hash of the record before this one, or zero for the first.
func (r *Record) Prev() Digest {
	d, _ := r.Digest(ownKeys[ownPrev])
	return d
}

// Clone returns a copy that stays valid after the scan has moved on.
func (r *Record) Clone() Record {
	members := object{shape: r.members.shape, ends: slices.Clone(r.members.ends)}
	return Record{Position: r.Position, Raw: bytes.Clone(r.Raw), members: members}
}

// follows reports whether r links to the record with the given hash, or is a first record if that is zero.
func (r *Record) follows(prev *Digest) bool {
	text := r.members.own(r.Raw, ownPrev)
	if prev.IsZero() {
		return string(text) == "null"
	}
	var digits [digestDigits]byte
	prev.encodeHex(&digits)
	return len(text) == digestDigits+2 && text[0] == '"' && string(text[1:len(text)-1]) == string(digits[:])
}

// claimedPrev returns the hash that r links to, or a flaw if its prev_sha256 is malformed.
func (r *Record) claimedPrev() (Digest, *flaw) {
	prev := r.Prev()
	if !r.follows(&prev) {
		return prev, flawf("is not a record: its prev_sha256 is neither null nor 64 lower-case hexadecimal digits")
	}
	return prev, nil
}

// badLink explains why r does not follow the record with the given hash.
func (r *Record) badLink(prev Digest) *flaw {
	claimed, f := r.claimedPrev()
	switch {
	case f != nil:
		return f
	case prev.IsZero():
		return flawf("links to %s, but it is the first record: "+
			"the start of the log is missing, or this line was changed", claimed)
	case claimed.IsZero():
		return flawf("starts a new chain (its prev_sha256 is null) in the middle of the log")
	}
	return flawf("does not link to the line before it: its prev_sha256 is %s, but that line's hash is %s; "+
		"one of the two was changed, or records were removed, added or moved", claimed, prev)
}

// record checks all of a line except its link, and fills in all of r except its Line.
func (p *parser) record(r *Record, raw []byte) *flaw {
	if len(raw) > MaxRecordSize {
		return tooLong()
	}
	o, ok := p.object(raw)
	hasOwnMembers := ok && o.shape.has == [...]bool{true, true, true, true}
	if !hasOwnMembers || string(o.own(raw, ownFormat)) != "1" {
		return diagnose(raw)
	}
	if kind := o.own(raw, ownKind); kind[0] != '"' || len(kind) == 2 {
		return flawf("is not a record: its kind is not a name")
	}
	const maxDigits = 18 // fits an int64
	if t := o.own(raw, ownTimestamp); len(t) > maxDigits || !allDigits(t) {
		return flawf("is not a record: its timestamp is not a count of seconds")
	}
	r.Raw = raw
	r.members = o
	r.Hash = Sum(raw)
	return nil
}

func allDigits(text []byte) bool {
	for _, c := range text {
		if c < '0' || c > '9' {
			return false
		}
	}
	return true
}

func tooLong() *flaw { return flawf("is not a record: it is longer than %d MiB", MaxRecordSize>>20) }

// diagnose says why a line is not a canonical object with this version's own members.
func diagnose(raw []byte) *flaw {
	if isUTF16(raw) {
		return flawf("is not a record: the log was saved as UTF-16; convert it back to UTF-8")
	}
	v, err := value.Parse(raw)
	if err != nil {
		if syntax, ok := errors.AsType[*value.SyntaxError](err); ok {
			return flawf("is not JSON: at column %d, %v", syntax.Column, syntax.Err)
		}
		return flawf("is not JSON: %v", err)
	}
	if v.Kind() != value.KindRecord {
		return flawf("is not a record: expected a JSON object")
	}
	format, whole := v.Field(ownKeys[ownFormat]).Int64()
	if whole && format > recordFormat {
		return &flaw{reason: "has format " + strconv.FormatInt(format, 10), newer: true}
	}
	for _, key := range ownKeys {
		if _, ok := v.Get(key); !ok {
			return flawf("is not a record: it has no %q member", key)
		}
	}
	if format != recordFormat {
		return flawf("is not a record: its format is not a version number")
	}
	return flawf("is not canonical JSON (compact, with sorted keys): it was reformatted or edited")
}
