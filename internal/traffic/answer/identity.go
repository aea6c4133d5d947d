package answer

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// CallOf returns the exchange of an operation, if it has a request in a protocol that can be answered.
func CallOf(op *recording.Operation) (_ proto.Replayable, ok bool) {
	call, ok := op.Exchange.(proto.Replayable)
	return call, ok && call.HasRequest()
}

// An identity is what a call asks for, without what the settings ignore.
type identity struct {
	value value.Value // a record with the method, the origin and the members of a proto.Identity
}

// A key is a hash of an identity. Calls with the same key are equal.
type key [16]byte

func (id identity) text() string {
	const usualSize = 320
	return redact.Unlabel(value.AsString(value.AppendJSON(make([]byte, 0, usualSize), id.value)))
}

func (id identity) key() key { return keyOf(id.text()) }

func keyOf(text string) key {
	sum := sha256.Sum256(value.AsBytes(text))
	return key(sum[:len(key{})])
}

// prefix returns the first bytes of k, as a number that sorts as they do.
func (k key) prefix() uint32 { return binary.BigEndian.Uint32(k[:]) }

func (k key) compare(other key) int { return bytes.Compare(k[:], other[:]) }

func (id identity) withoutOrigin() identity {
	id.value = id.value.With("origin", value.Text(""))
	return id
}

// An identifier computes the identities of one recording's calls, and of the live calls that are matched with them.
type identifier struct {
	settings  *compare.Settings
	limits    recording.Limits
	normalize func([]byte) []byte
	// meaningfulHeaders is false for a mock, whose clients send whatever headers they like.
	meaningfulHeaders bool
	// sortSets is true only while a key is made. A comparison keeps the order, by which it pairs new fresh values.
	sortSets bool
}

func newIdentifier(rec *recording.Recording, settings *compare.Settings, normalize func([]byte) []byte) identifier {
	if settings == nil {
		settings = new(compare.Settings)
	}
	if normalize == nil {
		normalize = func(text []byte) []byte { return text }
	}
	return identifier{settings: settings, limits: rec.Limits(), normalize: normalize}
}

// identify returns the identity of a call under its own settings, and counts no hits.
func (i identifier) identify(call proto.Replayable) identity {
	scope := i.settings.ForCall(call.Target())
	i.sortSets = true
	v, _ := i.valueOf(scope, call)
	return identity{value: scope.ApplyToCall(v)}
}

// valueOf returns a call as package compare takes it. sizeOnly is as in a [proto.Identity].
func (i identifier) valueOf(scope compare.Scope, call proto.Replayable) (_ value.Value, sizeOnly bool) {
	id := call.Identity(proto.IdentityOptions{
		Limits:     i.limits,
		Headers:    scope.Headers(),
		Meaningful: i.meaningfulHeaders,
		Normalize:  i.normalize,
		SortSets:   i.sortSets,
	})
	target := call.Target()
	v := id.Value.WithFields(
		value.Field{Key: "method", Value: value.Text(route.EscapeNonASCII(target.Method))},
		value.Field{Key: "origin", Value: value.Text(route.EscapeNonASCII(redact.Unlabel(target.Origin)))})
	return v, id.SizeOnly
}
