package canonical

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/value"
)

var seeds = []string{
	`null`,
	`-10.05`,
	`"eight bytes, and then some more!# ]"`,
	`{"":0,"a":[],"b":{},"c":[1,-2,0.5,-0.05,10,true,false,null,{"x":[[]]}]}`,
	`{"\u0000":"\u001f\u000b\b\f\n\r\t\"\\/","\n":"","\"":"é€😀` + "\x7f\u2028\ufffd" + `","A":1}`,
	`[9007199254740993000000000000000000000000001,{"\t":1," ":2,"\"":3,"#":4,"\\":5,"]":6}]`,
}

// editBytes are the bytes that mean something in JSON, their neighbours, and the starts of bad UTF-8.
const editBytes = "\x00\x01\x1f !\"#,-.019:AE[\\]abefnu{}\x7f\x80\xc3\xed\xff"

// agreesWithCanonical fails unless Valid accepts text just when value.Canonical leaves it unchanged.
func agreesWithCanonical(t *testing.T, text []byte) {
	t.Helper()
	rewritten, err := value.Canonical(text)
	want := err == nil && bytes.Equal(rewritten, text)
	if got := Valid(text); got != want {
		t.Fatalf("Valid(%.200q) = %t, want %t (%v)", text, got, want, err)
	}
}

func TestValidAfterEverySingleEdit(t *testing.T) {
	for _, seed := range seeds {
		if !Valid([]byte(seed)) {
			t.Errorf("refused %s", seed)
		}
		for i := range len(seed) + 1 {
			before := seed[:i]
			after := seed[min(i+1, len(seed)):]
			agreesWithCanonical(t, []byte(before))
			agreesWithCanonical(t, []byte(before+after))
			for j := range len(editBytes) {
				agreesWithCanonical(t, []byte(before+editBytes[j:j+1]+seed[i:]))
				agreesWithCanonical(t, []byte(before+editBytes[j:j+1]+after))
			}
		}
	}
}

func TestValidAfterRandomEdits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		text := []byte(seeds[random.IntN(len(seeds))])
		for range 1 + random.IntN(3) {
			text[random.IntN(len(text))] = editBytes[random.IntN(len(editBytes))]
		}
		agreesWithCanonical(t, text)
		if rewritten, err := value.Canonical(text); err == nil {
			agreesWithCanonical(t, rewritten)
		}
	}
}

func TestValidAtTheLimits(t *testing.T) {
	for _, depth := range []int{value.DefaultMaxDepth, value.DefaultMaxDepth + 1, 1 << 20} {
		agreesWithCanonical(t, []byte(strings.Repeat("[", depth)+strings.Repeat("]", depth)))
		agreesWithCanonical(t, []byte(strings.Repeat(`{"a":`, depth)+"1"+strings.Repeat("}", depth)))
	}
	for digits := value.MaxPlainDigits - 1; digits <= value.MaxPlainDigits+1; digits++ {
		zeros := strings.Repeat("0", digits-2)
		for _, number := range []string{"1" + zeros + "0", "-1" + zeros + "1", "0." + zeros + "1", "1" + zeros + ".5"} {
			agreesWithCanonical(t, []byte(number))
			if (Checker{LongNumbers: true}).SkipValue([]byte(number), 0, 0) != len(number) {
				t.Errorf("LongNumbers refused a number of %d digits", digits)
			}
		}
	}
}

func FuzzValid(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(agreesWithCanonical)
}

func BenchmarkValid(b *testing.B) {
	hash := strings.Repeat("0123456789abcdef", 4)
	text := []byte(`{"amount":12.5,"format":1,"input_sha256":"` + hash + `","kind":"run","labels":{"a":"b","c":[1,2,3]},` +
		`"prev_sha256":"` + hash + `","success":true,"timestamp":1767268800}`)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if !Valid(text) {
			b.Fatal("refused")
		}
	}
}
