package tape_test

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/reprise/reprise/tape"
)

func TestDiff(t *testing.T) {
	failed := func(err error) *tape.Tape {
		return must(tape.New([]tape.Entry{{Seq: 1, Ability: "a", Op: "x", Err: err}}))
	}
	second := must(tape.New([]tape.Entry{{Seq: 2, Ability: "a", Op: "x"}}))
	for _, c := range []struct {
		a, b *tape.Tape
		want string
	}{
		{tapeOf(), tapeOf(), "[]"},
		{tapeOf(`a.x {"p":1,"q":2} 1.0`), tapeOf(`a.x {"q":2,"p":1} 1`), "[]"},
		{tapeOf("a.x 1 1"), tapeOf("a.x 1 1", "a.y 2 2"), "[entry 2 is only in the second tape: a.y 2]"},
		{tapeOf("a.x 1 1"), tapeOf(), "[entry 1 is only in the first tape: a.x 1]"},
		{
			tapeOf("a.x null null"), second,
			"[entry 1 is only in the first tape: a.x null entry 2 is only in the second tape: a.x null]",
		},
		{tapeOf("a.x 1 1"), tapeOf("a.y 2 2"), "[entry 1 (a.x) differs\n  op: \"x\" -> \"y\"]"},
		{tapeOf("a.x 1 [1]", "a.x 2 {}"), tapeOf("a.x 1 [2]", `a.x 3 {"k":null}`),
			"[entry 1 (a.x) differs\n  result[0]: 1 -> 2 entry 2 (a.x) differs\n  args: 2 -> 3\n  result.k: nothing -> null]"},
		{tapeOf("a.x null null"), failed(io.EOF), "[entry 1 (a.x) differs\n  error: null -> error: EOF]"},
		{failed(io.EOF), failed(io.EOF), "[]"},
		{
			failed(io.EOF), failed(errors.New("EOF")),
			"[entry 1 (a.x) differs\n  error: " + `{"is":["io.EOF"],"message":"EOF"} -> {"message":"EOF"}]`,
		},
	} {
		wantEqual(t, fmt.Sprint(tape.Diff(c.a, c.b)), c.want)
	}

	d := tape.Diff(tapeOf("a.x 1 1", "a.x 2 2"), tapeOf("a.x 1 1", "a.x 2 3"))[0]
	if d.Seq != 2 || d.A.Result.String() != "2" || d.B.Result.String() != "3" || len(d.Paths) != 1 ||
		d.Paths[0] != "result" {
		t.Errorf("got %#v", d)
	}
}

func TestAuditForm(t *testing.T) {
	recorded := must(tape.New([]tape.Entry{
		{Seq: 1, Ability: "db", Op: "open", Args: js(`["main"]`), Result: tape.Opaque(struct{ Port int }{5432})},
		{Seq: 2, Ability: "db", Op: "next", Err: io.EOF},
	}))
	const want = `[
{"ability":"db","args":"[\"main\"]","op":"open","result":"<struct { Port int } {Port:5432}>","seq":1},
{"ability":"db","args":"null","op":"next","result":"error: EOF","seq":2}
]
`
	wantEqual(t, string(recorded.AuditJSON()), want)
	for _, audit := range []*tape.Tape{
		must(tape.ParseAudit([]byte("\ufeff" + want))), must(tape.NewAudit(recorded.Entries())),
	} {
		wantEqual(t, string(audit.AuditJSON()), want)
		if found := tape.Diff(recorded, audit); found != nil {
			t.Errorf("it differs from its source: %v", found)
		}
		for _, playback := range []*tape.Playback{
			audit.Play(), audit.Play(tape.ByRequest), must(tape.New(audit.Entries())).Play(),
		} {
			_, err := ask(playback, `db.open ["main"]`)
			wantError(t, err, "exhausted", "renderings, not values")
			if playback.Remaining() != 0 || !errors.Is(err, tape.ErrExhausted) || !errors.Is(err, tape.ErrAuditOnly) {
				t.Errorf("played: %v", err)
			}
		}
		if !errors.Is(audit.Play().Stop(), tape.ErrAuditOnly) ||
			!errors.Is(audit.Save(filepath.Join(t.TempDir(), "t")), tape.ErrAuditOnly) {
			t.Error("it passed a playback or was saved")
		}
	}
	changed := must(tape.ParseAudit(tapeOf(`a.x {"n":1} 0`).AuditJSON()))
	wantEqual(t, tape.Diff(changed, tapeOf(`a.x {"n":2} 0`))[0].Paths, []string{"args.n"})
}

func TestAuditOpMayBeAnIndex(t *testing.T) {
	text := []byte(`[{"ability":"db","op":1,"args":"[]","result":"2","seq":0}]`)
	wantEqual(t, must(tape.ParseAudit(text, echo("db", "open", "next"))).Entries()[0].Op, "next")
	wantEqual(t, must(tape.ParseAudit(text)).Entries()[0].Op, "#1")
	_, err := tape.ParseAudit(text, echo("db", "open"))
	wantError(t, err, "index 1")
}

func TestMalformedAuditFormGivesNoTape(t *testing.T) {
	const good = `{"ability":"a","op":"x","args":"1","result":"2","seq":1}`
	for _, text := range []string{
		``, `null`, good, `[` + good, `[` + good + `]x`, `[` + good + `,7]`, `[` + good + `,` + good + `]`,
		`[{"op":"x","args":"1","result":"2","seq":1}]`,
		`[{"ability":"a","args":"1","result":"2","seq":1}]`,
		`[{"ability":"a","op":-1,"args":"1","result":"2","seq":1}]`,
		`[{"ability":"a","op":"","args":"1","result":"2","seq":1}]`,
		`[{"ability":"a","op":"x","args":1,"result":"2","seq":1}]`,
		`[{"ability":"a","op":"x","args":"1","seq":1}]`,
		`[{"ability":"a","op":"x","args":"1","result":"2","seq":"1"}]`,
	} {
		if got, err := tape.ParseAudit([]byte(text)); got != nil || err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
