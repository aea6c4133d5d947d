package erase

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
)

// Holder is a run that an erasure leaves in the store, although it contains the value of every Where
// somewhere in its input, effects or output. A Holder never reveals those values.
type Holder struct {
	// A run with a record has a Line, and a Log if that is one of the OtherLogs. Any other has an Orphan or a Marker.
	Log    string        `json:"log,omitzero"`
	Line   int64         `json:"line,omitzero"`
	Orphan ledger.Digest `json:"orphan_sha256,omitzero"`
	Marker string        `json:"marker,omitzero"`

	// Likely is false if the match may well be a coincidence, as when a short id equals some amount.
	Likely bool `json:"likely"`
	// Occurrences are the first few matches.
	Occurrences []Occurrence `json:"occurrences"`
}

// Occurrence is where a [Holder] has a value.
type Occurrence struct {
	// Path is written as in a [runs.Where], with * for a key that would reveal the value.
	Path string `json:"path"`
	// InText is set if the value is only a word within the text or the key there, so no Where can select it.
	InText bool `json:"in_text,omitzero"`
	// Effect is such as "file.read_csv", and Source its file, host or service.
	Effect string `json:"effect,omitzero"`
	Source string `json:"source,omitzero"`
}

// valueSearch finds the values of some Where in journals. It is safe for concurrent use.
type valueSearch struct {
	terms []*term

	// Many runs may share a body, so the result of searching each is cached.
	mu          sync.Mutex
	cleanBodies compact.Set
	bodyHits    map[ledger.Digest][]hit
}

// A hit is a place where a term was found.
type hit struct {
	term           *term
	path           value.Path
	inText         bool
	effect, source string
	table          string
}

func (h *hit) isLikely() bool { return h.term.isLikelyAt(h.path) }

func newValueSearch(conditions []runs.Where) *valueSearch {
	s := &valueSearch{bodyHits: map[ledger.Digest][]hit{}}
	for _, where := range conditions {
		if t := newTerm(where); t != nil {
			s.terms = append(s.terms, t)
		}
	}
	return s
}

// inJournal searches a journal's parts, and the bodies that get reads. It returns nil unless it finds every term.
func (s *valueSearch) inJournal(input []byte, effects []tape.Entry, output []byte,
	get func(ledger.Digest) ([]byte, error),
) ([]hit, error) {
	if len(s.terms) == 0 {
		return nil, nil
	}
	f := &finder{terms: s.terms}
	f.inJSON(value.Path{{Key: runs.RootInput}}, input)
	for i := range effects {
		if err := s.inEffect(f, value.Path{{Key: runs.RootEffects}}.Index(i), &effects[i], get); err != nil {
			return nil, fmt.Errorf("effect %d: %w", i+1, err)
		}
	}
	f.effect = ""
	f.source = ""
	f.inJSON(value.Path{{Key: runs.RootOutput}}, output)
	if !f.foundAll() {
		return nil, nil
	}
	return f.hits, nil
}

func (s *valueSearch) inEffect(f *finder, at value.Path, e *tape.Entry, get func(ledger.Digest) ([]byte, error)) error {
	args, _ := value.Parse([]byte(e.Args.String())) // the entry was parsed from JSON
	f.effect = e.Ability + "." + e.Op
	f.source = sourceOf(args)
	f.inValue(at.Key("args"), args)
	if e.Err == nil {
		f.inJSON(at.Key("result"), []byte(e.Result.String()))
	} else {
		f.inValue(at.Key("error"), journal.EffectValue(e).Field("error"))
	}
	for _, body := range e.Attachments {
		hits, err := s.inBody(body.SHA256, get)
		if err != nil {
			return err
		}
		within, _ := value.ParsePath(body.Path)
		for _, h := range hits {
			// A path can lead into a body only if the body is stored as JSON.
			if body.Form != "json" && len(h.path) > 0 {
				h.path = nil
				h.inText = true
			}
			f.add(h.term, slices.Concat(at, within, h.path), h.inText)
		}
	}
	return nil
}

func (s *valueSearch) inBody(hash ledger.Digest, get func(ledger.Digest) ([]byte, error)) ([]hit, error) {
	s.mu.Lock()
	hits, known := s.bodyHits[hash]
	known = known || s.cleanBodies.Has(compact.KeyOf(hash))
	s.mu.Unlock()
	if known {
		return hits, nil
	}
	data, err := get(hash)
	if err != nil {
		return nil, err
	}
	f := &finder{terms: s.terms}
	f.inJSON(nil, data)

	const maxCached = 10_000
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.bodyHits) >= maxCached {
		clear(s.bodyHits)
	}
	if f.hits == nil {
		s.cleanBodies.Add(compact.KeyOf(hash))
	} else {
		s.bodyHits[hash] = f.hits
	}
	return f.hits, nil
}

// sourceOf names the file, host or service of an effect. For a URL it gives only the host, since the rest is data.
func sourceOf(args value.Value) string {
	if u, err := url.Parse(args.Field("url").Text()); err == nil && u.Host != "" {
		return u.Host
	}
	if path := args.Field("path").Text(); path != "" {
		return path
	}
	return args.Field("name").Text()
}

// describe returns a holder for some hits, with the values masked. The caller fills in which run it is.
func (s *valueSearch) describe(hits []hit) Holder {
	holder := Holder{Likely: anyLikely(hits)}
	for _, h := range hits {
		holder.Occurrences = append(holder.Occurrences, Occurrence{
			Path:   s.maskPath(h.path).String(),
			InText: h.inText,
			Effect: h.effect,
			Source: s.mask(h.source),
		})
	}
	return holder
}

func anyLikely(hits []hit) bool {
	return slices.ContainsFunc(hits, func(h hit) bool { return h.isLikely() })
}

// mask hides every term in text.
func (s *valueSearch) mask(text string) string {
	for _, t := range s.terms {
		text = t.mask(text)
	}
	return text
}

// maskPath returns a path with * for each key, after its root, that would reveal a term.
func (s *valueSearch) maskPath(path value.Path) value.Path {
	path = slices.Clone(path)
	for i := 1; i < len(path); i++ {
		if s.mask(path[i].Key) != path[i].Key {
			path[i] = value.Step{Kind: value.StepAnyKey}
		}
	}
	return path
}

// A finder gathers a few hits for each term.
type finder struct {
	terms          []*term
	effect, source string // of what is being searched
	hits           []hit

	// These are for the files of an artifact.
	table    string
	hasRates bool // a record of numbers may be rates by age or ZIP code, whose keys are no sign of an id
}

// add keeps the first few hits of a term, and the first that is likely.
func (f *finder) add(t *term, at value.Path, inText bool) {
	const few = 3
	count := 0
	hasLikely := false
	for i := range f.hits {
		if h := &f.hits[i]; h.term == t {
			count++
			hasLikely = hasLikely || h.isLikely()
		}
	}
	if count >= few && (hasLikely || !t.isLikelyAt(at)) {
		return
	}
	// Copy the strings, so that the hit does not keep the searched text in memory.
	at = slices.Clone(at)
	for i := range at {
		at[i].Key = strings.Clone(at[i].Key)
	}
	f.hits = append(f.hits, hit{
		term:   t,
		path:   at,
		inText: inText,
		effect: f.effect,
		source: strings.Clone(f.source),
		table:  f.table,
	})
}

// foundAll reports whether every term has a hit.
func (f *finder) foundAll() bool {
	for _, t := range f.terms {
		if !slices.ContainsFunc(f.hits, func(h hit) bool { return h.term == t }) {
			return false
		}
	}
	return true
}

// inJSON searches data as JSON or, if it is not JSON, as text.
func (f *finder) inJSON(at value.Path, data []byte) {
	if v, err := value.Parse(data); err == nil {
		f.inValue(at, v)
	} else {
		f.inText(at, string(data), true)
	}
}

func (f *finder) inValue(at value.Path, v value.Value) {
	if v.Kind() == value.KindText {
		f.inText(at, v.Text(), true)
		return
	}
	for _, t := range f.terms {
		if v.Kind() == t.value.Kind() && value.Equal(v, t.value) {
			f.add(t, at, false)
		}
	}
	for i, item := range v.Items() {
		f.inValue(append(at, value.Step{Kind: value.StepIndex, Index: i}), item)
	}
	if encoded := v.Field("base64"); encoded.Kind() == value.KindText && v.Len() == 1 {
		if data, err := base64.StdEncoding.DecodeString(encoded.Text()); err == nil {
			f.inText(at, string(data), false)
			return
		}
	}
	for i, key := range v.Keys() {
		below := append(at, value.Step{Key: key}) //nolint:gocritic // add copies what it keeps
		if f.hasRates && v.At(i).Kind() == value.KindNumber {
			f.inText(at, key, false) // so the name of the record decides whether a short key is likely
		} else {
			f.inText(below, key, false)
		}
		f.inValue(below, v.At(i))
	}
}

// inText searches text for whole words, also after undoing JSON and URL escapes.
// isValue is set if the text is a value that a Where could select, and not a key or decoded bytes.
func (f *finder) inText(at value.Path, text string, isValue bool) {
	readings := append(make([]string, 0, 3), strings.ToLower(text))
	if strings.Contains(text, `\`) {
		readings = append(readings, strings.ToLower(unescapeJSON(text)))
	}
	if strings.ContainsAny(text, "%+") {
		readings = append(readings, strings.ToLower(unescapeURL(text)))
	}
	for _, t := range f.terms {
		if slices.ContainsFunc(readings, t.isWordOf) {
			f.add(t, at, !isValue || text != t.text)
		}
	}
}
