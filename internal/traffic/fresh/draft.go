package fresh

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/proto"
)

// A Draft is a table together with what one comparison would add to it. Additions can be taken back, since a
// comparison tries several ways to pair the items of a list, and a call is tried against several recorded ones. It is
// not safe for concurrent use. Until it is committed or reset, it keeps the strings that it is given.
type Draft struct {
	table *Table

	added              []*binding
	byRecorded, byLive map[string]*binding
	secrets            []*labelled
	byLabel, byPlain   map[string]*labelled
	times              [][2]string // recorded and live
	stable             []uint64
}

type labelled struct {
	label string
	Secret
	// These are the earlier ones that it hides.
	sameLabel, samePlain *labelled
}

// NewDraft returns a draft with no additions.
func (t *Table) NewDraft() *Draft {
	return &Draft{
		table:      t,
		byRecorded: map[string]*binding{},
		byLive:     map[string]*binding{},
		byLabel:    map[string]*labelled{},
		byPlain:    map[string]*labelled{},
	}
}

// A Mark is a point to which a draft can be rolled back.
type Mark struct{ added, secrets, times, stable int }

// Mark returns the present point.
func (d *Draft) Mark() Mark {
	return Mark{added: len(d.added), secrets: len(d.secrets), times: len(d.times), stable: len(d.stable)}
}

// Rollback takes back all that was added after a mark.
func (d *Draft) Rollback(to Mark) {
	for _, b := range slices.Backward(d.added[to.added:]) {
		restore(d.byRecorded, b.recorded, b.sameRecorded)
		restore(d.byLive, b.live, b.sameLive)
	}
	for _, s := range slices.Backward(d.secrets[to.secrets:]) {
		restore(d.byLabel, s.label, s.sameLabel)
		restore(d.byPlain, s.Plain, s.samePlain)
	}
	d.added = d.added[:to.added]
	d.secrets = d.secrets[:to.secrets]
	d.times = d.times[:to.times]
	d.stable = d.stable[:to.stable]
}

func restore[T any](index map[string]*T, text string, earlier *T) {
	if earlier == nil {
		delete(index, text)
	} else {
		index[text] = earlier
	}
}

// Reset takes back every addition.
func (d *Draft) Reset() { d.Rollback(Mark{}) }

// Bound returns how many values the draft binds, not counting secrets.
func (d *Draft) Bound() int { return len(d.added) }

// OnlyBinding returns the values that the draft binds, if it binds exactly one pair in one spelling.
func (d *Draft) OnlyBinding() (recorded, live string, ok bool) {
	if len(d.added) != 1 {
		return "", "", false
	}
	return d.added[0].recorded, d.added[0].live, true
}

// Bind pairs two values of the kinds that are given, unless either is not new or cannot be a fresh value. The pair then
// applies both as it is spelled in a URL and as it is elsewhere.
func (d *Draft) Bind(at *proto.Site, recorded, live string, kinds ...string) bool {
	plain, livePlain := UnescapeToken(recorded), UnescapeToken(live)
	if strengthOf(plain) == notFresh || strengthOf(livePlain) == notFresh {
		return false
	}
	for _, kind := range kinds {
		if !d.isNew(recordedSide, plain, kind) || !d.isNew(liveSide, livePlain, kind) {
			return false
		}
	}
	if recorded == plain && HasSymbols(plain) {
		recorded = tokenEscaper.Replace(plain)
		live = tokenEscaper.Replace(livePlain)
	}
	for _, kind := range kinds {
		b := newBinding(plain, livePlain, kind)
		b.inURL = at.Segment
		d.add(b)
		if recorded != plain {
			b = newBinding(recorded, live, kind)
			b.escaped = true
			d.add(b)
		}
	}
	return true
}

func (d *Draft) add(b *binding) {
	b.sameRecorded = d.byRecorded[b.recorded]
	b.sameLive = d.byLive[b.live]
	d.byRecorded[b.recorded] = b
	d.byLive[b.live] = b
	d.added = append(d.added, b)
	d.table.filter.add(b.recorded)
	d.table.filter.add(b.live)
}

func (d *Draft) isNew(on side, text, kind string) bool {
	own, committed := d.lists(on, text)
	return !own.taken(on, kind) && !committed.taken(on, kind) && !d.table.isStable(d.table.fingerprint(kind, text))
}

// lists returns the draft's own bindings for a text, and the table's.
func (d *Draft) lists(on side, text string) (own, committed *binding) {
	t := d.table
	if text == "" || !t.filter.mayHave(text) {
		return nil, nil
	}
	own = d.byRecorded[text]
	if on == liveSide {
		own = d.byLive[text]
	}
	if t.hasBindings.Load() {
		t.mu.RLock()
		committed = t.bound.first(on, text)
		t.mu.RUnlock()
	}
	return own, committed
}

// DropMoved takes back the bindings of values that have only changed places within the message, as in a list that is
// in another order. It returns their recorded values.
//
// A counter can be on both sides by chance: 1 and 2 may replay as 2 and 3. So short values have moved only if no live
// one of their kind is new.
func (d *Draft) DropMoved() (dropped map[string]bool) {
	if len(d.added) < 2 {
		return nil
	}
	kindHasNew := map[string]bool{}
	for _, b := range d.added {
		if !d.byRecorded[b.live].taken(recordedSide, b.kind) {
			kindHasNew[b.kind] = true
		}
	}
	dropped = map[string]bool{}
	var kept []*binding
	for _, b := range d.added {
		onBothSides := d.byRecorded[b.live] != nil || d.byLive[b.recorded] != nil
		if !kindHasNew[b.kind] || b.strength == strong && onBothSides {
			dropped[b.recorded] = true
		} else {
			kept = append(kept, b)
		}
	}
	if len(dropped) > 0 {
		none := d.Mark()
		none.added = 0
		d.Rollback(none)
		for _, b := range kept {
			d.add(b)
		}
	}
	return dropped
}

// Unchanged notes a value that is the same in the recording and the replay, so that it is never bound. It returns false
// if the replay has already made that value up for something else.
func (d *Draft) Unchanged(at *proto.Site, text string) bool {
	s := strengthOf(text)
	if s == notFresh || s != weak && d.table.isReserved(text) {
		return true
	}
	kind := ""
	if s == weak {
		kind = KindAt(at)
	} else if own, committed := d.lists(liveSide, text); s == strong && (own != nil || committed != nil) {
		return false
	}
	d.stable = append(d.stable, d.table.fingerprint(kind, text))
	return true
}

// UnchangedNumber notes an unchanged value if its name says that it is a thing's public number. A service that answers
// {"id":1,"number":1} with {"id":101,"number":1} has the thing at /issues/1, unless a URL of its own shows otherwise.
func (d *Draft) UnchangedNumber(at *proto.Site, text string) {
	d.stable = append(d.stable, d.table.numberFingerprint(ownerKind(at), text))
}

// IsNumberName reports whether name is that of a thing's public number. See [Draft.UnchangedNumber].
func IsNumberName(name string) bool { return oneOf(numberWords, name) }

// NoteUUIDs notes as unchanged each UUID in a text that the service was given, unless the service made it up.
func (d *Draft) NoteUUIDs(text string) {
	for at := NextUUID(text, 0); at >= 0; at = NextUUID(text, at+UUIDLength) {
		d.Unchanged(nil, text[at:at+UUIDLength])
	}
}

// Secret returns the value of a label.
func (d *Draft) Secret(label string) (Secret, bool) {
	if s := d.byLabel[label]; s != nil {
		return s.Secret, true
	}
	return d.table.Secret(label)
}

// LabelOf returns the label that has a value, or "".
func (d *Draft) LabelOf(plain string) string {
	if s := d.byPlain[plain]; s != nil {
		return s.label
	}
	d.table.mu.RLock()
	defer d.table.mu.RUnlock()
	label, _ := d.table.labels.Get(plain)
	return label
}

// BindSecret gives a label its value.
func (d *Draft) BindSecret(label string, s Secret) {
	l := &labelled{label: label, Secret: s, sameLabel: d.byLabel[label], samePlain: d.byPlain[s.Plain]}
	d.byLabel[label] = l
	d.byPlain[s.Plain] = l
	d.secrets = append(d.secrets, l)
}

// DropSecrets takes back every BindSecret.
func (d *Draft) DropSecrets() {
	none := d.Mark()
	none.secrets = 0
	d.Rollback(none)
}

// BindTime notes that two timestamps stand for the same moment of their runs.
func (d *Draft) BindTime(recorded, live string) { d.times = append(d.times, [2]string{recorded, live}) }

// BindTimeOfDay is [Draft.BindTime] for a time with no date, which is the whole value of a field. It holds only for
// that field's name: two moments of one recorded second, such as a sign-up and a sign-in, may now lie in two.
func (d *Draft) BindTimeOfDay(field, recorded, live string) {
	d.BindTime(timeOfDayKey(field, recorded), live)
}

func timeOfDayKey(field, recorded string) string { return field + "=" + recorded }

// Time returns the live timestamp that a recorded one has been committed with, or "".
func (d *Draft) Time(recorded string) string {
	t := d.table
	if !t.hasTimes.Load() {
		return ""
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	live, _ := t.times.Get(recorded)
	return live
}

// Commit adds the draft's additions to the table, and resets the draft. It returns false if another draft has
// meanwhile bound one of the same values differently. That binding stays.
func (d *Draft) Commit() (consistent bool) {
	if d.Mark() == (Mark{}) {
		return true
	}
	t := d.table
	for _, s := range d.secrets {
		t.SetSecret(s.label, s.Secret)
	}
	added := d.added
	times := d.times
	stable := d.stable
	d.Reset()

	t.mu.Lock()
	defer t.mu.Unlock()
	consistent = true
	for _, b := range added {
		consistent = t.commit(b) && consistent
	}
	for _, pair := range times {
		t.times.Put(strings.Clone(pair[0]), strings.Clone(pair[1]))
		t.hasTimes.Store(true)
	}
	for _, fingerprint := range stable {
		t.stable.Put(fingerprint, struct{}{})
	}
	return consistent
}

// commit is called with t.mu held.
func (t *Table) commit(b *binding) (consistent bool) {
	same := t.bound.first(recordedSide, b.recorded)
	if same.taken(recordedSide, b.kind) || !b.escaped && t.bound.first(liveSide, b.live).taken(liveSide, b.kind) {
		for ; same != nil; same = same.sameRecorded {
			if same.live == b.live {
				return true
			}
		}
		return false
	}
	// Each string may point into a whole message, which the binding must not keep alive.
	all := b.recorded + b.live + b.kind
	b.recorded, all = all[:len(b.recorded)], all[len(b.recorded):]
	b.live, b.kind = all[:len(b.live)], all[len(b.live):]
	t.bound.add(b)
	t.hasBindings.Store(true)
	return true
}
