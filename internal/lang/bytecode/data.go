package bytecode

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// DataFile is one of a governed rule's own files, as one kind of statement reads it. It holds the value that the
// statement gives and not the file's bytes, so saving the same content again does not change the artifact.
type DataFile struct {
	Path    string       `json:"path"` // cleaned, as by [path.Clean]
	Form    DataForm     `json:"form"`
	Layout  types.Layout `json:"layout,omitzero"`  // of AsCSV
	Pattern string       `json:"pattern,omitzero"` // of AsMatches
	Value   value.Value  `json:"value"`
}

// DataForm says how a [DataFile] was read.
type DataForm string

// The forms, each with the value that it has.
const (
	AsText      DataForm = "text"   // text, with each CRLF replaced by LF
	AsJSON      DataForm = "json"   // any value
	AsCSV       DataForm = "csv"    // a list with a record for each row
	AsExistence DataForm = "exists" // true
	AsListing   DataForm = "list"   // the sorted names in a directory
	AsMatches   DataForm = "find"   // the sorted paths under a directory that match Pattern, with Path before each

	// AsInfo is the form that FileInfo reads. No DataFile has it, since a file's time is no part of its content.
	AsInfo DataForm = "info"
)

// DataForm returns the form in which o reads the path that is its operand B, or "" if it reads none.
func (o Op) DataForm() DataForm {
	switch o {
	case ReadText:
		return AsText
	case ReadJSON:
		return AsJSON
	case ReadCSV, ReadSheet:
		return AsCSV
	case FileExists:
		return AsExistence
	case ListFiles:
		return AsListing
	case FindFiles:
		return AsMatches
	case FileInfo:
		return AsInfo
	}
	return ""
}

// IsContent reports whether f is a way to read what is in a file.
func (f DataForm) IsContent() bool { return f == AsText || f == AsJSON || f == AsCSV }

// IsDirectory reports whether f is a way to read what is in a directory.
func (f DataForm) IsDirectory() bool { return f == AsListing || f == AsMatches }

// DataKey identifies a [DataFile] within an artifact, and across the versions of a rule.
type DataKey struct {
	Path   string
	Form   DataForm
	Detail string // the JSON of a layout that is not empty, or a pattern
}

// Key returns what tells f from the other files of its artifact.
func (f *DataFile) Key() DataKey {
	key := DataKey{Path: f.Path, Form: f.Form, Detail: f.Pattern}
	if !f.Layout.IsEmpty() {
		key.Detail = f.Layout.Value().String()
	}
	return key
}

// Compare gives the order of [Artifact.Data].
func (k DataKey) Compare(other DataKey) int {
	return cmp.Or(cmp.Compare(k.Path, other.Path), cmp.Compare(k.Form, other.Form), cmp.Compare(k.Detail, other.Detail))
}

// DataFile returns the file that has a key, or nil.
func (a *Artifact) DataFile(key DataKey) *DataFile {
	i, found := slices.BinarySearchFunc(a.Data, key, func(f DataFile, key DataKey) int { return f.Key().Compare(key) })
	if !found {
		return nil
	}
	return &a.Data[i]
}

func (a *Artifact) checkData() error {
	if (a.Data != nil || a.Written != nil) && a.Scopes() == nil {
		return errors.New("it has data, and is not a governed rule that may read files of its own")
	}
	var previous DataKey
	for i := range a.Data {
		f := &a.Data[i]
		if err := f.check(); err != nil {
			return fmt.Errorf("the data of %.80q: %w", f.Path, err)
		}
		key := f.Key()
		if previous.Compare(key) >= 0 {
			return fmt.Errorf("the data of %.80q is repeated or out of order", f.Path)
		}
		previous = key
	}
	return nil
}

func (f *DataFile) check() error {
	switch {
	case f.Path != path.Clean(f.Path):
		return errors.New("its path is not in its shortest form")
	case !f.Layout.IsEmpty() && f.Form != AsCSV, f.Pattern != "" && f.Form != AsMatches:
		return errors.New("it has a part that belongs to another form")
	case !f.hasValueOfItsForm():
		return fmt.Errorf("its value does not have the form %.40q", f.Form)
	}
	return f.Layout.Validate()
}

func (f *DataFile) hasValueOfItsForm() bool {
	isListOf := func(fits func(value.Value) bool) bool {
		misfits := func(v value.Value) bool { return !fits(v) }
		return f.Value.Kind() == value.KindList && !slices.ContainsFunc(f.Value.Items(), misfits)
	}
	switch f.Form {
	case AsText:
		return f.Value.Kind() == value.KindText
	case AsJSON:
		return true
	case AsCSV:
		return isListOf(func(row value.Value) bool { return row.Kind() == value.KindRecord })
	case AsExistence:
		return f.Value.Bool()
	case AsListing:
		return isListOf(func(name value.Value) bool { return name.Kind() == value.KindText })
	case AsMatches:
		prefix := MatchPrefix(f.Path)
		return isListOf(func(match value.Value) bool {
			return match.Kind() == value.KindText && strings.HasPrefix(match.Text(), prefix)
		})
	}
	return false
}

// MatchPrefix returns what FindFiles puts before each path that it finds under dir.
func MatchPrefix(dir string) string {
	if dir == "." {
		return ""
	}
	return strings.TrimRight(dir, "/") + "/"
}
