package observe

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/timestamp"
	"github.com/reprise/reprise/internal/value"
)

// An aligner gives two changes one spelling before they are compared. A database reads 1.50 and '1.5', TRUE and 't',
// or a time in either of two formats as the same, so a new driver may send either.
type aligner struct {
	o       *Observer
	scope   compare.Scope
	site    proto.Site
	excuses []compare.Excuse
	// moved has the paths of the ids that are as recorded, and now stand for another row.
	moved []value.Path
}

func (a *aligner) align(was, now value.Value) (_, _ value.Value) {
	was = decodeBytes(was)
	now = decodeBytes(now)
	if was.Kind() == value.KindText && redact.HasPlaceholder(was.Text()) {
		return was, now
	}
	if was.Kind() != now.Kind() || was.Kind() == value.KindText && was.Text() != now.Text() {
		was, now = asDocuments(was, now)
	}
	switch {
	case was.Kind() == value.KindRecord && now.Kind() == value.KindRecord:
		return a.records(was, now)
	case was.Kind() == value.KindList && now.Kind() == value.KindList && was.Len() == now.Len():
		wasItems, nowItems := slices.Clone(was.Items()), slices.Clone(now.Items())
		for i := range wasItems {
			a.site.Path = append(a.site.Path, value.Step{Kind: value.StepIndex, Index: i})
			wasItems[i], nowItems[i] = a.align(wasItems[i], nowItems[i])
			a.site.Path = a.site.Path[:len(a.site.Path)-1]
		}
		return value.List(wasItems), value.List(nowItems)
	case isScalar(was) && isScalar(now):
		return a.scalars(was, now)
	}
	return was, now
}

// decodeBytes gives a bytea literal the form that a parameter has. A placeholder in one shows only then.
func decodeBytes(v value.Value) value.Value {
	digits, isHex := strings.CutPrefix(v.Text(), `\x`)
	if v.Kind() != value.KindText || !isHex {
		return v
	}
	data, err := hex.DecodeString(digits)
	if err != nil {
		return v
	}
	return value.Text(proto.TextForm(string(data)))
}

func isScalar(v value.Value) bool {
	return v.Kind() == value.KindText || v.Kind() == value.KindNumber || v.Kind() == value.KindBool
}

func scalarText(v value.Value) string {
	if v.Kind() == value.KindText {
		return v.Text()
	}
	return v.String()
}

// records also leaves out a member that only one side has, if an ignore path names it. That is how a user accepts a
// column that a migration adds, drops or renames.
func (a *aligner) records(was, now value.Value) (_, _ value.Value) {
	var wasFields, nowFields []value.Field
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(was.Keys(), now.Keys())))) {
		a.site.Path = append(a.site.Path, value.Step{Key: key})
		wasMember, inWas := was.Get(key)
		nowMember, inNow := now.Get(key)
		switch {
		case inWas && inNow:
			wasMember, nowMember = a.align(wasMember, nowMember)
		case a.scope.Matches(compare.Ignore, a.site.Path):
			inWas = false
			inNow = false
		}
		if inWas {
			wasFields = append(wasFields, value.Field{Key: key, Value: wasMember})
		}
		if inNow {
			nowFields = append(nowFields, value.Field{Key: key, Value: nowMember})
		}
		a.site.Path = a.site.Path[:len(a.site.Path)-1]
	}
	return value.Record(wasFields...), value.Record(nowFields...)
}

// commonMembers returns two records with only the members that both have.
func commonMembers(a, b value.Value) (_, _ value.Value) {
	var ofA, ofB []value.Field
	for i, key := range a.Keys() {
		if member, ok := b.Get(key); ok {
			ofA = append(ofA, value.Field{Key: key, Value: a.At(i)})
			ofB = append(ofB, value.Field{Key: key, Value: member})
		}
	}
	return value.Record(ofA...), value.Record(ofB...)
}

// asDocuments parses JSON that came as text, if both values are then documents.
func asDocuments(was, now value.Value) (_, _ value.Value) {
	wasDocument, wasOne := asDocument(was)
	nowDocument, isOne := asDocument(now)
	if wasOne && isOne {
		return wasDocument, nowDocument
	}
	return was, now
}

func asDocument(v value.Value) (value.Value, bool) {
	if array, ok := v.Get("array"); ok && v.Len() == 1 {
		return array, true
	}
	if v.Kind() != value.KindText {
		return v, v.Kind() == value.KindRecord
	}
	if !strings.HasPrefix(v.Text(), "{") && !strings.HasPrefix(v.Text(), "[") {
		return v, false
	}
	document, err := value.ParseString(v.Text())
	return document, err == nil
}

var booleans = map[string]bool{"t": true, "true": true, "1": true, "f": false, "false": false, "0": false}

func (a *aligner) scalars(was, now value.Value) (_, _ value.Value) {
	wasText, nowText := a.normalize(scalarText(was)), a.normalize(scalarText(now))
	if wasText == nowText && fresh.HoldsID(&a.site) && a.o.draft.Recorded(&a.site, nowText, false) != nowText &&
		a.o.draft.Substitute(&a.site, wasText, false) == wasText {
		a.moved = append(a.moved, slices.Clone(a.site.Path))
	}
	switch {
	case wasText == nowText && was.Kind() == now.Kind() && was.Kind() != value.KindText:
		return was, now
	case wasText == nowText:
	case was.Kind() == value.KindBool || now.Kind() == value.KindBool || isSpeltBoolean(wasText, nowText):
		wasBool, wasOne := booleans[strings.ToLower(wasText)]
		nowBool, isOne := booleans[strings.ToLower(nowText)]
		if wasOne && isOne {
			return value.Bool(wasBool), value.Bool(nowBool)
		}
		return was, now
	case sameQuantity(was, now), a.isOthersID(wasText, nowText):
		return value.Value{}, value.Value{}
	case was.Kind() == value.KindNumber && now.Kind() == value.KindNumber:
		return was, now
	default:
		wasText, nowText = sameTimeFormat(wasText, nowText)
	}
	return value.Text(wasText), value.Text(nowText)
}

// isSpeltBoolean reports whether one text is t or f, as the server writes them, and the other true or false.
func isSpeltBoolean(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return (a == "t" || a == "f") && len(b) > 1
}

func (a *aligner) normalize(text string) string {
	return value.AsString(a.o.opts.Normalize(value.AsBytes(text)))
}

// sameQuantity compares a number with a text such as 1.50. Two texts are not compared so, and nor is 007.
func sameQuantity(a, b value.Value) bool {
	if a.Kind() == value.KindText {
		a, b = b, a
	}
	whole, _, hasFraction := strings.Cut(strings.TrimPrefix(b.Text(), "-"), ".")
	if a.Kind() != value.KindNumber || !hasFraction || len(whole) > 1 && whole[0] == '0' {
		return false
	}
	n, err := value.ParseNumber(b.Text())
	return err == nil && value.Equal(a, n)
}

// sameTimeFormat respells two timestamps that different formatters wrote.
func sameTimeFormat(was, now string) (_, _ string) {
	const layout = "2006-01-02T15:04:05.000000"
	isISO := func(text string) (timestamp.Stamp, bool) {
		stamp, ok := timestamp.At(text, 0)
		return stamp, ok && stamp.End == len(text) && len(text) >= len("2006-01-02T15:04:05") && text[4] == '-'
	}
	a, wasTime := isISO(was)
	b, isTime := isISO(now)
	if !wasTime || !isTime || a.Zoned != b.Zoned || timestamp.SameFormat(a, b) {
		return was, now
	}
	zone := ""
	if a.Zoned {
		zone = "Z"
	}
	return a.Time.Format(layout) + zone, b.Time.Format(layout) + zone
}

// isOthersID reports whether two values are a bound id in a column such as owner_id, whose name is that of no table.
// Package fresh would look only among the ids of owners.
func (a *aligner) isOthersID(was, now string) bool {
	site := &a.site
	if !fresh.HoldsID(site) || a.o.index.tables[fresh.KindAt(site)] || a.o.draft.Accepts(site, was, now, false) ||
		!a.o.draft.Accepts(site, was, now, true) {
		return false
	}
	path := baseline.FormatPath(compare.Generalize(site.Path))
	a.excuses = append(a.excuses, compare.Excuse{Path: strings.Clone(path), Why: compare.FreshValue})
	return true
}
