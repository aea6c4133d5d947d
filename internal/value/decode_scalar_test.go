package value_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/value"
)

func TestEscapedTextDecodesAsJSONTextDoes(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", `\"`, `\\`, `\n`, `\/`, `\u00e9`, `\ud83d\ude00`, "é", "\ufffd", strings.Repeat("x", 255),
		strings.Repeat(`\t`, 40_000),
	})
	faults := rapid.SampledFrom([]string{`"`, `"`, `"`, "", `\`, `\"`, `\x"`, `\ud83d"`, "\n\"", "\xff\""})
	var d value.Decoder
	var last value.Value
	lastWant := ""
	rapid.Check(t, func(t *rapid.T) {
		text := `"` + strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "pieces"), "") + faults.Draw(t, "end")
		want, wantErr := jsontext.AppendUnquote(nil, text)
		got, err := d.DecodeString(text, new(value.Arena))
		if (err == nil) != (wantErr == nil) || err == nil && got.Text() != string(want) {
			t.Fatalf("got %.80q, %v; want %.80q, %v", got.Text(), err, want, wantErr)
		}
		if last.Text() != lastWant {
			t.Fatal("decoding changed an earlier value")
		}
		last, lastWant = got, strings.Clone(got.Text())
	})
}
