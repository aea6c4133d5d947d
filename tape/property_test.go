package tape_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// TestMain seeds the properties. -rapid.seed=0 draws a fresh seed.
func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.seed", "1"))
	os.Exit(m.Run())
}

func drawJSON(t *rapid.T, depth int, large bool) any {
	switch kind := rapid.IntRange(0, 7).Draw(t, "kind"); {
	case kind == 0:
		return rapid.Int64().Draw(t, "int")
	case kind == 1:
		return rapid.Float64().Draw(t, "float")
	case kind == 2:
		return rapid.String().Draw(t, "text")
	case kind == 3 && large:
		return rapid.SampledFrom([]any{
			strings.Repeat("é", tape.SpillSize/2), slices.Repeat([]string{strings.Repeat("x", 1000)}, 70),
			map[string]any{"base64": bytes.Repeat([]byte{0xfe}, tape.SpillSize)},
			map[string]any{"base64": strings.Repeat("AAAA\n", tape.SpillSize/4)},
			map[string]any{"base64": strings.Repeat("A", tape.SpillSize) + "AB=="},
		}).Draw(t, "large")
	case kind <= 5 && depth > 0:
		object := map[string]any{}
		anyKey := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"*", "**", "a.b", "0", "base64"}))
		for _, key := range rapid.SliceOfN(anyKey, 0, 3).Draw(t, "keys") {
			object[key] = drawJSON(t, depth-1, large)
		}
		return object
	case kind == 6 && depth > 0:
		return []any{drawJSON(t, depth-1, large), drawJSON(t, depth-1, large)}
	}
	return nil
}

func drawEntry(t *rapid.T, seq int, large bool) tape.Entry {
	name := rapid.StringN(1, 3, -1)
	e := tape.Entry{
		Seq: seq, Ability: name.Draw(t, "ability"), Op: name.Draw(t, "op"),
		Args: must(tape.Marshal(drawJSON(t, 3, large))),
	}
	if rapid.Bool().Draw(t, "fails") {
		e.Err = fmt.Errorf("%s: %w", rapid.SliceOf(rapid.Byte()).Draw(t, "message"), io.EOF)
	} else {
		e.Result = must(tape.Marshal(drawJSON(t, 3, large)))
	}
	return e
}

func TestAnyEntrySurvivesItsStoredForm(t *testing.T) {
	spills := 0
	rapid.Check(t, func(t *rapid.T) {
		want := drawEntry(t, 1, true)
		store, spilled := map[[sha256.Size]byte][]byte{}, want
		must(0, spilled.Spill(func(sum [sha256.Size]byte, data []byte) error {
			store[sum] = data
			spills++
			return nil
		}))
		line := must(spilled.AppendJSON(nil))
		if canonical := must(value.Canonical(line)); !bytes.Equal(line, canonical) {
			t.Fatalf("not canonical: %s", line)
		}
		got := must(tape.ParseEntry(line))
		must(0, got.Fetch(func(sum [sha256.Size]byte) ([]byte, error) { return store[sum], nil }))
		if found := tape.Diff(must(tape.New([]tape.Entry{want})), must(tape.New([]tape.Entry{got}))); found != nil {
			t.Fatal(found)
		}
	})
	if spills == 0 {
		t.Error("nothing was large enough to spill")
	}
}

func TestDiffFindsAnyChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries []tape.Entry
		for i := range rapid.IntRange(1, 6).Draw(t, "length") {
			entries = append(entries, drawEntry(t, i+1, false))
		}
		at, changed := rapid.IntRange(0, len(entries)-1).Draw(t, "at"), slices.Clone(entries)
		e := &changed[at]
		switch rapid.IntRange(0, 3).Draw(t, "change") {
		case 0:
			changed = changed[:at]
		case 1:
			e.Op += "x"
		case 2:
			e.Args = js("[" + e.Args.String() + "]")
		case 3:
			e.Result, e.Err = tape.Value{}, errors.New("other")
		}
		a, b := must(tape.New(entries)), must(tape.New(changed))
		for _, found := range [][]tape.Divergence{
			tape.Diff(a, b), tape.Diff(b, a), tape.Diff(must(tape.NewAudit(entries)), b),
		} {
			if len(found) == 0 || found[0].Seq != at+1 {
				t.Fatalf("entry %d changed, and Diff says %v", at+1, found)
			}
		}
	})
}

// The model: by request, each call gets the first unused answer to it. In strict order
// that must also be the first unused entry. Only a perfect run passes.
func TestPlaybackAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request := rapid.SampledFrom([]string{"a.x 1", "a.x 2", "a.x 3", "a.y 1", "b.x 1"})
		recorded := rapid.SliceOfN(request, rapid.IntRange(0, 30).Draw(t, "least"), 60).Draw(t, "recorded")
		calls := slices.Clone(recorded)
		if rapid.Bool().Draw(t, "shuffled") {
			calls = rapid.Permutation(calls).Draw(t, "order")
		}
		if rapid.Bool().Draw(t, "changed") {
			calls = append(calls[:rapid.IntRange(0, len(calls)).Draw(t, "kept")],
				rapid.SliceOfN(request, 0, 50).Draw(t, "more")...)
		}
		var script []string
		for i, call := range recorded {
			script = append(script, fmt.Sprint(call, " ", i))
		}
		playback, strict := tapeOf(script...).Play(tape.ByRequest), rapid.Bool().Draw(t, "strict")
		if strict {
			playback = tapeOf(script...).Play()
		}
		served, missed := 0, false
		for _, call := range calls {
			want := slices.Index(recorded, call)
			if strict && (missed || want != served) {
				want = -1
			}
			got, err := ask(playback, call)
			if (err != nil) != (want < 0) || err == nil && got != fmt.Sprint(want) {
				t.Fatalf("%s got %s, %v; want entry index %d", call, got, err, want)
			}
			missed = missed || want < 0
			if want >= 0 {
				recorded[want] = ""
				served++
			}
		}
		err := playback.Stop()
		if (err == nil) != (!missed && served == len(recorded)) || playback.Remaining() != len(recorded)-served {
			t.Fatalf("the verdict is %v with %d remaining", err, playback.Remaining())
		}
	})
}

// FuzzJSON checks that the fast path for canonical text agrees with the parser.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-2.5,true,null,{}],"b":"é\n"}`, `{"b":1,"a":2}`, `{"a":1,"a":2}`, `{"":1}`, `{"a":1,}`, `[1,]`, `-0`,
		`-0.5`, `0.10`, `01`, `1.`, `1e2`, `-`,
		`"\u0041"`, `"\/"`, "\"\xff\"", "\"\t\"", "\"\x7f\uFFFD\"", `"\`, `nul`, `[]]`, `{"a"`, `{`, `1 `,
		strings.Repeat("[", 100) + strings.Repeat("]", 100),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		want, wantErr := value.Canonical(text)
		if got, err := tape.JSON(text); (err == nil) != (wantErr == nil) || err == nil && got.String() != string(want) {
			t.Fatalf("got %v, %v; want %s, %v", got, err, want, wantErr)
		}
	})
}

func FuzzParseEntry(f *testing.F) {
	for line := range bytes.Lines(must(os.ReadFile("testdata/format1.tape.jsonl"))) {
		f.Add(bytes.TrimSpace(line))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		e, err := tape.ParseEntry(text)
		if err != nil {
			return
		}
		line := must(e.AppendJSON(nil))
		again := must(tape.ParseEntry(line))
		if !bytes.Equal(must(again.AppendJSON(nil)), line) || !bytes.Equal(must(value.Canonical(line)), line) {
			t.Fatalf("%s is not stable", line)
		}
		forged := func([sha256.Size]byte) ([]byte, error) { return []byte("forged"), nil }
		if e.Fetch(forged) == nil && len(again.Attachments) > 0 {
			t.Fatal("a forged attachment was accepted")
		}
	})
}

func FuzzParseAudit(f *testing.F) {
	f.Add(tapeOf(`a.x {"k":[1]} "v"`, "a.y 1 2").AuditJSON())
	f.Add([]byte(`[{"ability":"a","op":0,"args":"","result":"error: x","seq":0}]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		audit, err := tape.ParseAudit(text)
		if err != nil {
			return
		}
		found := tape.Diff(audit, must(tape.ParseAudit(audit.AuditJSON())))
		if found != nil || audit.Play().Stop() == nil {
			t.Fatalf("it changed (%v) or passed a playback", found)
		}
	})
}
