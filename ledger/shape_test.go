package ledger

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/value"
)

var canonicalSeeds = []string{
	`{}`,
	`{"":0,"a":[],"b":{},"c":[1,-2,0.5,-0.05,10,true,false,null,{"x":[[]]}]}`,
	`{"\u0000":"\u001f\u000b\b\f\n\r\t\"\\/","\n":"","\"":"é€😀` + "\x7f\u2028\ufffd" +
		`","A":"eight by and then some more!# ]"}`,
	`{"format":1,"kind":"run","n":9007199254740993000000000000000000000000001,"prev_sha256":null,"timestamp":0}`,
}

// agree checks that the parser accepts text just when package value finds it to be a canonical object. It tries a
// new parser, and one that has just read before.
func agree(t *testing.T, before, text []byte) {
	t.Helper()
	v, err := value.Parse(text)
	want := err == nil && v.Kind() == value.KindRecord && bytes.Equal(value.AppendJSON(nil, v), text)
	var fresh, primed parser
	primed.object(before)
	for _, p := range []*parser{&fresh, &primed} {
		o, got := p.object(text)
		if got != want {
			t.Fatalf("%q after %q: canonical is %t, want %t (%v)", text, before, got, want, err)
		}
		for i := 0; got && i < v.Len(); i++ {
			if o.shape.keys[i] != v.Keys()[i] || string(o.value(text, i)) != v.At(i).String() {
				t.Fatalf("%q: member %d is %q: %s", text, i, o.shape.keys[i], o.value(text, i))
			}
		}
	}
}

func TestParserAfterEverySmallEdit(t *testing.T) {
	for _, seed := range canonicalSeeds {
		if _, ok := new(parser).object([]byte(seed)); !ok {
			t.Errorf("refused %s", seed)
		}
		for i := range len(seed) + 1 {
			agree(t, []byte(seed), []byte(seed[:i]))
			for _, c := range []byte("\x00\x01\x1f !\"#,-.019:AE[\\]abefnu{}\x7f\x80\xc3\xed\xff") {
				agree(t, []byte(seed), []byte(seed[:i]+string([]byte{c})+seed[i:]))
				if i < len(seed) {
					agree(t, []byte(seed), []byte(seed[:i]+string([]byte{c})+seed[i+1:]))
				}
			}
		}
	}
}

func TestParserBoundsNesting(t *testing.T) {
	for _, depth := range []int{value.DefaultMaxDepth - 1, value.DefaultMaxDepth, 1 << 20} {
		agree(t, nil, []byte(`{"a":`+strings.Repeat("[", depth)+strings.Repeat("]", depth)+`}`))
	}
}

// The format does not limit the length of a number, though package value does.
func TestParserAcceptsLongNumbers(t *testing.T) {
	var p parser
	for _, digit := range []string{"1", "2"} { // The second object has the shape of the first.
		if _, ok := p.object([]byte(`{"n":` + strings.Repeat(digit, value.MaxPlainDigits+1) + `}`)); !ok {
			t.Error("refused a long number")
		}
	}
}

func FuzzParser(f *testing.F) {
	for _, seed := range canonicalSeeds {
		f.Add([]byte(seed), []byte(seed))
	}
	f.Fuzz(agree)
}

func TestDigestTextRoundTrips(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for range 1000 {
		var d Digest
		_, _ = random.Read(d[:])
		text, _ := d.MarshalText()
		back, err := ParseDigest(strings.ToUpper(string(text)))
		if string(text) != hex.EncodeToString(d[:]) || back != d || err != nil {
			t.Fatalf("%x is spelled %s and read back as %s (%v)", d[:], text, back, err)
		}
	}
}
