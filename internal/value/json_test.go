package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func parsed(t testing.TB, text string) Value {
	t.Helper()
	v, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func TestCanonical(t *testing.T) {
	for text, want := range map[string]string{
		` { "b" : [ 1 , {} , [] ] , "a" : null , "B":true } `:      `{"B":true,"a":null,"b":[1,{},[]]}`,
		`{"😀":1,"\uffff":2,"":3}`:                                  "{\"\":3,\"\uffff\":2,\"😀\":1}",
		`[-0,-0.0e5,1.500,1e3,1E-3,100,12.5e+1,9007199254740993]`:  `[0,0,1.5,1000,0.001,100,125,9007199254740993]`,
		`[-9223372036854775808,0.0000000000000000001,1e20,0e9999]`: `[-9223372036854775808,0.0000000000000000001,100000000000000000000,0]`,
		`"\/\u0041\ud83d\ude00\u001F\b\f\n\r\t\"\\<\u007f\u2028"`:  "\"/A😀\\u001f\\b\\f\\n\\r\\t\\\"\\\\<\x7f\u2028\"",
		`{"__type":"decimal","value":"1"}`:                         `{"__type":"decimal","value":"1"}`,
	} {
		if got, err := Canonical([]byte(text)); err != nil || string(got) != want {
			t.Errorf("%s gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	for text, want := range map[string]string{
		``:                         "column 1: the text ends where a value should be",
		`{"é":1,}`:                 "column 8: found '}' where a key in double quotes should be",
		"[1,\n 2 3]":               "line 2, column 4: found '3' where ',' or ']' should be",
		`{"a":1,"\u0061":2}`:       `the key "a" appears twice`,
		`007`:                      "cannot start with 0",
		"\"\xff\"":                 "not valid UTF-8",
		`"\ud83d"`:                 "half of a surrogate pair",
		`"\x41"`:                   "an escape that JSON does not define",
		"\"a\nb\"":                 "line break",
		`1e999999999999999999999`:  "more than 5000 digits",
		strings.Repeat("[", 20000): "nested too deeply",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v; want %q", text, err, want)
		}
	}
}

var jsonScalars = []string{
	`null`, `true`, `false`, `0`, `-0.0`, `1`, `1.0`, `-12.50`, `1e2`, `2E-20`, `123456789012345678`,
	`1234567890123456789.0123456789012345678901`,
	`""`, `"a"`, `"é😀"`, `"\u00e9\ud83d\ude00\n"`,
}

// appendDocument appends random JSON whose keys often repeat, in other records and in its own.
func appendDocument(dst []byte, r *rand.Rand, depth int) []byte {
	space := func() { dst = append(dst, []string{"", "", "", " ", "\r\n\t"}[r.IntN(5)]...) }
	space()
	kind := r.IntN(3)
	if depth == 0 || kind == 0 {
		return append(dst, jsonScalars[r.IntN(len(jsonScalars))]...)
	}
	members, keys := r.IntN(4), 12
	if r.IntN(50) == 0 {
		members, keys, depth = 2*maxCachedKeys, 1<<20, 1
	}
	dst = append(dst, " [{"[kind])
	for i := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		space()
		if kind == 2 {
			prefix := []string{"k", "k", "k", `\u006b`, `\"`, strings.Repeat("k", maxCachedKeyLen)}[r.IntN(6)]
			dst = fmt.Appendf(dst, `"%s%d"`, prefix, r.IntN(keys))
			space()
			dst = append(dst, ':')
		}
		dst = appendDocument(dst, r, depth-1)
	}
	space()
	return append(dst, " ]}"[kind])
}

func randomValue(r *rand.Rand) Value {
	for {
		if v, err := Parse(appendDocument(nil, r, 3)); err == nil {
			return v
		}
	}
}

// same compares a value with what encoding/json made of the same text.
func same(v Value, want any) bool {
	switch want := want.(type) {
	case bool:
		return Equal(v, Bool(want))
	case string:
		return Equal(v, Text(want))
	case json.Number:
		if mantissa, _, _ := strings.Cut(strings.ToLower(string(want)), "e"); strings.Trim(mantissa, "-0.") == "" {
			return v.String() == "0"
		}
		exact, _ := new(big.Rat).SetString(string(want))
		return v.Kind() == KindNumber && ratOf(v).Cmp(exact) == 0
	case []any:
		ok := v.Kind() == KindList && v.Len() == len(want)
		for i := 0; ok && i < len(want); i++ {
			ok = same(v.Items()[i], want[i])
		}
		return ok
	case map[string]any:
		ok := v.Kind() == KindRecord && v.Len() == len(want)
		for key, member := range want {
			field, there := v.Get(key)
			ok = ok && there && same(field, member)
		}
		return ok
	}
	return v.IsNil()
}

func checkAgainstLibraries(t *testing.T, d *Decoder, text []byte) {
	v, err := d.Decode(text, new(Arena))
	if errors.Is(err, errTooLong) {
		return
	}
	if valid := jsontext.Value(text).IsValid(); valid != (err == nil) {
		t.Fatalf("%q: jsontext says valid is %t, and we say %v", text, valid, err)
	} else if !valid {
		return
	}
	canonical := AppendJSON(nil, v)
	if n := JSONLength(v); n != int64(len(canonical)) {
		t.Fatalf("%s is measured as %d bytes", canonical, n)
	}
	for _, spelling := range [][]byte{text, canonical, AppendIndented(nil, v)} {
		var want any
		std := json.NewDecoder(bytes.NewReader(spelling))
		std.UseNumber()
		if err := std.Decode(&want); err != nil || !same(v, want) {
			t.Fatalf("%q is read as %s, which differs from %q (%v)", text, canonical, spelling, err)
		}
		if again, err := Canonical(spelling); err != nil || !bytes.Equal(again, canonical) {
			t.Fatalf("%q has two canonical forms: %s and %s (%v)", text, canonical, again, err)
		}
	}
	if !Equal(v, Compact(v)) {
		t.Fatalf("a copy of %s differs", canonical)
	}
}

// One decoder reads them all, so its cache of keys must never change what it reads.
func TestDecoderAgreesWithLibraries(t *testing.T) {
	r, d := rand.New(rand.NewPCG(1, 1)), new(Decoder)
	for range 1500 {
		text := appendDocument(nil, r, 3)
		checkAgainstLibraries(t, d, text)
		const bytesToTry = "{}[],:\"\\ 0-.eu\xff\x00"
		text[r.IntN(len(text))] = bytesToTry[r.IntN(len(bytesToTry))]
		checkAgainstLibraries(t, d, text)
		checkAgainstLibraries(t, d, text[:r.IntN(len(text))])
	}
}

func FuzzDecoder(f *testing.F) {
	for _, text := range jsonScalars {
		f.Add([]byte(`[{"a":` + text + `,"b":[]},{"a":1,"c":{}}]`))
	}
	f.Fuzz(func(t *testing.T, text []byte) { checkAgainstLibraries(t, new(Decoder), text) })
}

func TestDecoderKeepsNothingOfItsInput(t *testing.T) {
	d, text := new(Decoder), []byte(`{"key":"text"}`)
	v, _ := d.Decode(text, new(Arena))
	kept := parsed(t, v.String())
	copy(text, `{"KEY":"TEXT"}`)
	again, err := d.DecodeString(`{"key":"text"}`, new(Arena))
	if err != nil || again.String() != `{"key":"text"}` || !Equal(kept, again) {
		t.Errorf("got %v and %v, %v", kept, again, err)
	}
}

func TestSimilarDocumentsNeedNoAllocation(t *testing.T) {
	d, arena, out := new(Decoder), new(Arena), []byte(nil)
	text := []byte(`{"z":[{"b":1.5,"a":"é"},{"b":2,"a":null}],"y":true}`)
	if n := testing.AllocsPerRun(20, func() {
		arena.Reset()
		v, _ := d.Decode(text, arena)
		out = AppendJSON(out[:0], v)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestRecords(t *testing.T) {
	r := Record(Field{"b", Int(1)}, Field{"a", Int(2)}, Field{"b", Int(3)})
	got := List([]Value{r.With("a", Value{}), r.With("c", Bool(true)), Int(1).With("a", Text("x")), r})
	if want := `[{"a":null,"b":3},{"a":2,"b":3,"c":true},{"a":"x"},{"a":2,"b":3}]`; got.String() != want {
		t.Errorf("got %v", got)
	}
}

func TestAppendBrief(t *testing.T) {
	v := parsed(t, `{"a":["éé",2],"b":1}`)
	for limit, want := range map[int]string{100: v.String(), 9: `{"a":["é...`, 0: `...`} {
		if got := AppendBrief(nil, v, limit); string(got) != want {
			t.Errorf("to %d bytes: %s; want %s", limit, got, want)
		}
	}
}
