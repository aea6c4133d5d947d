package erase

import (
	"bytes"
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// HoldingArtifact is a version of a rule that has a value of the Where in its tables or own files.
// It never reveals those values.
type HoldingArtifact struct {
	Hash        ledger.Digest `json:"sha256"`
	RuleID      string        `json:"rule_id"`
	RuleVersion string        `json:"rule_version"`
	// Likely is false if the match may well be a coincidence, or if the artifact has only some of the values.
	Likely bool `json:"likely"`
	// Places are the first few matches.
	Places []Place `json:"places"`
}

// Place is where a [HoldingArtifact] has a value.
type Place struct {
	File  string `json:"file"`
	Table string `json:"table,omitzero"`
	Line  int    `json:"line,omitzero"` // of the table's sheet
	// Path is a column of the table, or a path in the file's value, with * for a key that would reveal the value.
	// It is empty for the file as a whole, or its name.
	Path string `json:"path,omitzero"`
}

// artifactSearch finds the values of some Where in artifacts. It keeps none of them in memory.
type artifactSearch struct {
	values  *valueSearch
	wasRead map[ledger.Digest]bool // false for one that was met but could not be read
	found   []HoldingArtifact
}

func newArtifactSearch(values *valueSearch) *artifactSearch {
	return &artifactSearch{values: values, wasRead: map[ledger.Digest]bool{}}
}

// search searches an attachment if it is an artifact, and only once. data is nil for a damaged copy.
func (s *artifactSearch) search(hash ledger.Digest, data []byte) {
	if len(s.values.terms) == 0 || s.wasRead[hash] {
		return
	}
	artifact, err := bytecode.Decode(data)
	s.wasRead[hash] = data != nil && !errors.Is(err, bytecode.ErrNewer)
	if err != nil {
		return
	}
	f := &finder{terms: s.values.terms, hasRates: true}
	for i := range artifact.Data {
		file := &artifact.Data[i]
		f.inValue(f.startFile(file.Path), file.Value)
	}
	for _, t := range artifact.Tables {
		f.inTable(t)
	}
	// Some of the values are enough to be listed, since a list may have a person's id without the rest.
	if !f.foundAll() && !anyLikely(f.hits) {
		return
	}
	holder := HoldingArtifact{
		Hash:        hash,
		RuleID:      artifact.Header.ID,
		RuleVersion: artifact.Header.Version,
		Likely:      f.foundAll() && anyLikely(f.hits),
	}
	for _, h := range f.hits {
		if place := s.place(h); !slices.Contains(holder.Places, place) {
			holder.Places = append(holder.Places, place)
		}
	}
	s.found = append(s.found, holder)
}

func (s *artifactSearch) place(h hit) Place {
	place := Place{File: s.values.mask(h.source), Table: s.values.mask(h.table)}
	within := s.values.maskPath(h.path)[1:]
	if h.table != "" && len(within) > 0 {
		place.Line = within[0].Index
		within = within[1:]
	}
	if len(within) > 0 {
		place.Path = within.String()
	}
	return place
}

// holders returns what was found, in an order that does not depend on the store's.
func (s *artifactSearch) holders() []HoldingArtifact {
	slices.SortFunc(s.found, func(a, b HoldingArtifact) int {
		return cmp.Or(cmp.Compare(a.RuleID, b.RuleID), cmp.Compare(a.RuleVersion, b.RuleVersion),
			compareDigests(a.Hash, b.Hash))
	})
	return s.found
}

// unread returns the artifacts that could not be searched.
func (s *artifactSearch) unread() (hashes []ledger.Digest) {
	for hash, wasRead := range s.wasRead {
		if !wasRead {
			hashes = append(hashes, hash)
		}
	}
	slices.SortFunc(hashes, compareDigests)
	return hashes
}

func compareDigests(a, b ledger.Digest) int { return bytes.Compare(a[:], b[:]) }

// startFile searches a file's name, and returns the root of the paths in it. That is the name without its extension,
// so that a bare list in blocked_ids.json counts as one under the key blocked_ids.
func (f *finder) startFile(name string) value.Path {
	f.source = name
	root := value.Path{{Key: strings.TrimSuffix(path.Base(name), path.Ext(name))}}
	f.inText(root, name, false)
	return root
}

// inTable searches a table's cells. The path of each has the line of its row as an index, and then its column.
func (f *finder) inTable(t *table.Table) {
	f.table = t.Name
	root := f.startFile(t.File)
	for _, heading := range t.Headings() {
		f.inText(root, heading, false)
	}
	at := append(root.Index(0), value.Step{})
	for _, row := range t.Rows {
		at[1].Index = row.Line
		for i, test := range row.Tests {
			at[2].Key = t.By[i].Key
			f.inTest(at, t.By[i].Type.Kind, test)
		}
		for i, result := range row.Results {
			at[2].Key = t.Results[i].Key
			f.inValue(at, result)
		}
	}
}

// inTest searches the values that a test lists, as [table.Test.Spell] wrote them. The ends of a range are
// thresholds, and identify nobody.
func (f *finder) inTest(at value.Path, kind types.Kind, test string) {
	if listed, negated := strings.CutPrefix(test, "not("); negated {
		test = strings.TrimSuffix(listed, ")")
	}
	if kind == types.Text {
		f.inText(at, test, false)
		return
	}
	for term := range strings.SplitSeq(test, ", ") {
		if !strings.ContainsAny(term, "<>") && !strings.Contains(term, "..") {
			f.inJSON(at, []byte(term))
		}
	}
}
