package backtest

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/host"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

type deedKind uint8

const (
	wasFalse deedKind = iota
	wasTrue
	assigned
	wrote
	ended
)

// A deed is something that a run did and that can lead to another result.
type deed struct {
	kind  deedKind
	at    rule.Position
	name  string
	value uint64 // a hash
}

func (d *deed) isCondition() bool { return d.kind <= wasTrue }

// Trace is the deeds of one run. The zero Trace is ready to use.
type Trace struct {
	deeds     []deed
	statement rule.Position
	text      []byte
	names     map[string]bool
}

// These bound a trace's memory and time. Past them, runs are not told apart.
const (
	mostDeeds      = 1 << 18
	mostValueBytes = 16 << 10
)

var seed = maphash.MakeSeed()

// Reset empties t for another run.
func (t *Trace) Reset() { t.deeds, t.statement, t.names = t.deeds[:0], rule.Position{}, nil }

// Note is for [rule.Options.Trace].
func (t *Trace) Note(e rule.Event) {
	switch {
	case e.Kind == rule.Statement:
		t.statement.File, t.statement.Line = e.At.File, e.At.Line
	case len(t.deeds) >= mostDeeds:
	case e.Kind == rule.Assignment:
		t.text = e.AppendValue(t.text[:0], mostValueBytes)
		t.add(assigned, e.At, e.Name, maphash.Bytes(seed, t.text))
	case e.Verdict:
		t.add(wasTrue, e.At, "", 0)
	default:
		t.add(wasFalse, e.At, "", 0)
	}
}

// add fills the deed in place: copying one in stalls on its many small stores.
func (t *Trace) add(kind deedKind, at rule.Position, name string, hash uint64) {
	if n := len(t.deeds); n < mostDeeds {
		t.deeds = slices.Grow(t.deeds, 1)[:n+1]
		d := &t.deeds[n]
		d.kind, d.at.File, d.at.Line, d.name, d.value = kind, at.File, at.Line, name, hash
	}
}

func (t *Trace) effect(ability, op string, text tape.Value) {
	var args value.Value
	if ability == vm.AbilityHTTP {
		args, _ = value.Parse([]byte(text.String())) // the VM wrote it
	}
	if ability == vm.AbilityCheckpoint || host.IsWrite(ability, op, args) {
		t.add(wrote, t.statement, op, maphash.String(seed, text.String()))
	}
}

// End closes the trace at the statement that was running.
func (t *Trace) End() { t.add(ended, t.statement, "", 0) }

func (t *Trace) assigns(name string) bool {
	if t.names == nil {
		t.names = map[string]bool{}
		for i := range t.deeds {
			if t.deeds[i].kind == assigned {
				t.names[t.deeds[i].name] = true
			}
		}
	}
	return t.names[name]
}

// Side is the source of one of two versions.
type Side struct {
	names []string
	lines [][]line
}

type line struct {
	text   string
	shared int // the same for lines that both versions have; 0 for one that was edited
}

// Line returns the name that an Import gives a place's file, or "" for the main file, and its text.
func (s *Side) Line(at rule.Position) (file, text string) { return s.names[at.File], s.at(at).text }

func (s *Side) at(p rule.Position) *line { return &s.lines[p.File][p.Line] }

// Pair is the sources of a recorded version and of a draft.
type Pair struct{ Old, New Side }

// NewPair finds the lines that two programs have in common.
func NewPair(old, draft *rule.Program) *Pair {
	p := &Pair{Old: sideOf(old), New: sideOf(draft)}
	each := func(s *Side, f func(*line)) {
		for _, lines := range s.lines {
			for i := range lines {
				f(&lines[i])
			}
		}
	}
	inOld, inBoth := map[string]bool{}, map[string]int{}
	each(&p.Old, func(l *line) { inOld[l.text] = true })
	each(&p.New, func(l *line) {
		if inOld[l.text] && inBoth[l.text] == 0 {
			inBoth[l.text] = len(inBoth) + 1
		}
		l.shared = inBoth[l.text]
	})
	each(&p.Old, func(l *line) { l.shared = inBoth[l.text] })
	return p
}

func sideOf(program *rule.Program) (s Side) {
	for _, source := range program.Sources() {
		lines := []line{{}} // lines count from 1
		for text := range strings.Lines(source.Text) {
			lines = append(lines, line{text: strings.TrimSpace(text)})
		}
		s.names, s.lines = append(s.names, source.Name), append(s.lines, lines)
	}
	return s
}

// Part returns the lines at which two runs first do something different: a verdict, a
// value, a write, or else their endings. An edit that does the same is passed over, and
// so is an added or removed line that only finds a condition false or sets a name of its own.
func (p *Pair) Part(old, draft *Trace) (oldAt, newAt rule.Position, found bool) {
	as, bs := old.deeds, draft.deeds
	agree := func(a, b *deed) bool {
		return a.kind == b.kind && a.kind != ended && a.value == b.value && a.name == b.name && p.Old.at(a.at).shared == p.New.at(b.at).shared
	}
	for len(as) > 0 && len(bs) > 0 {
		a, b := &as[0], &bs[0]
		if agree(a, b) {
			as, bs = as[1:], bs[1:]
			continue
		}
		aEdited, bEdited := p.Old.at(a.at).shared == 0, p.New.at(b.at).shared == 0
		// Two edited conditions are taken for one, unless passing over one of them makes the runs agree.
		rivals := aEdited && bEdited && a.isCondition() && b.isCondition()
		switch {
		case aEdited && idle(a, draft) && (!rivals || len(as) > 1 && agree(&as[1], b)):
			as = as[1:]
		case bEdited && idle(b, old) && (!rivals || len(bs) > 1 && agree(a, &bs[1])):
			bs = bs[1:]
		default:
			return a.at, b.at, true
		}
	}
	return oldAt, newAt, false
}

func idle(d *deed, other *Trace) bool {
	return d.kind == wasFalse || d.kind == assigned && !other.assigns(d.name)
}
