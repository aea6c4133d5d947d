package release

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/ledger"
)

// ErrNotRegistry is matched by the error for a log that has records of other kinds, such as an audit log.
var ErrNotRegistry = errors.New("it is not a registry")

// LabelsOnly is what to tell someone who is shown names from a registry that was read without trusted keys.
const LabelsOnly = "names are only labels: with no trusted keys, nothing shows who proposed or approved"

// Registry is a registry as it was when it was read. Every record has been verified to be a step
// that was allowed. It never changes, and is safe for concurrent use.
type Registry struct {
	Path string
	// Head is the last record. Its hash goes in the record of each run that the registry allows.
	Head ledger.Position
	// Torn is the size of an unfinished last line, which was never acknowledged.
	Torn int64

	keys  []seal.PublicKey
	rules map[string][]*Version   // each in the order of their numbers
	lines map[ledger.Digest]int64 // of every record
	file  fs.FileInfo

	checksAll bool                   // it is from [Read], not [Open]
	checked   map[ledger.Digest]bool // the artifacts that an earlier reading found well-formed
}

// Read reads and verifies a registry. With trusted keys, a version runs only if two
// different ones signed it; see [Version.Untrusted].
//
// If it does not verify, the error is a [*ledger.BrokenError] or an [*InvalidError].
// If it is not there, the error matches [fs.ErrNotExist].
func Read(ctx context.Context, path string, trusted []seal.PublicKey) (*Registry, error) {
	return read(ctx, &Registry{Path: path, keys: trusted, checksAll: true})
}

// Open is [Read] for a caller that uses a few versions, and gives no verdict on the registry. It verifies every
// record, hash and step too, but leaves it to [Version.Program] to check that a large artifact is well-formed.
func Open(ctx context.Context, path string, trusted []seal.PublicKey) (*Registry, error) {
	return read(ctx, &Registry{Path: path, keys: trusted})
}

// read fills in a registry that has only its settings.
func read(ctx context.Context, r *Registry) (*Registry, error) {
	log, err := ledger.OpenFile(ctx, r.Path, ledger.Options{})
	if err != nil {
		return nil, err
	}
	defer log.Close()
	r.rules = map[string][]*Version{}
	r.lines = map[ledger.Digest]int64{}
	// Stat comes before the scan, so that [Registry.Changed] notices a write made during the scan.
	if r.file, err = os.Stat(r.Path); err != nil {
		return nil, err
	}
	scanned, err := log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			if err := r.applyRecord(&records[i]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("the registry %s: %w", r.Path, err)
	}
	r.Torn = scanned.Torn
	return r, nil
}

// Changed reports whether the file is no longer the one that was read. It costs one stat.
func (r *Registry) Changed() bool {
	now, err := os.Stat(r.Path)
	return err != nil || !os.SameFile(r.file, now) || now.Size() != r.file.Size() ||
		!now.ModTime().Equal(r.file.ModTime())
}

// Refresh returns r if its file has not changed, and otherwise reads it again with the same keys.
// A registry that has lost records of r is an [*InvalidError]: the runs that name them could not be verified.
func (r *Registry) Refresh(ctx context.Context) (*Registry, error) {
	if !r.Changed() {
		return r, nil
	}
	checked := map[ledger.Digest]bool{}
	for _, v := range r.All() {
		checked[v.Artifact] = r.checksAll
	}
	fresh, err := read(ctx, &Registry{Path: r.Path, keys: r.keys, checksAll: r.checksAll, checked: checked})
	if err != nil {
		return nil, err
	}
	if r.Head.Line > 0 && fresh.LineOf(r.Head.Hash) == 0 {
		return nil, invalid("the registry %s was cut or rewritten: it no longer has the record %v, which was line %d",
			r.Path, r.Head.Hash, r.Head.Line)
	}
	fresh.inheritPrograms(r)
	return fresh, nil
}

// HasKeys reports whether the registry was read with trusted keys. If not, see [LabelsOnly].
func (r *Registry) HasKeys() bool { return len(r.keys) > 0 }

// LineOf returns the line of the record with a hash, or 0 if there is none.
func (r *Registry) LineOf(hash ledger.Digest) int64 { return r.lines[hash] }

// IDs returns the ids of the rules, sorted.
func (r *Registry) IDs() []string {
	ids := slices.AppendSeq(make([]string, 0, len(r.rules)), maps.Keys(r.rules))
	slices.Sort(ids)
	return ids
}

// Versions returns a rule's versions, lowest first, or nil. The caller must not change them.
func (r *Registry) Versions(id string) []*Version { return r.rules[id] }

// All returns every version, by id and then lowest first.
func (r *Registry) All() (all []*Version) {
	for _, id := range r.IDs() {
		all = append(all, r.rules[id]...)
	}
	return all
}

// Version returns a version, or nil. For a run's version, also compare the artifacts.
func (r *Registry) Version(i Identity) *Version {
	for _, v := range r.rules[i.ID] {
		if v.Version == i.Version {
			return v
		}
	}
	return nil
}

// Find is [Registry.Version] with a [*RefusalError] that says what the registry has instead.
func (r *Registry) Find(i Identity) (*Version, error) {
	if v := r.Version(i); v != nil {
		return v, nil
	} else if r.rules[i.ID] == nil {
		return nil, r.unknown(i.ID)
	}
	return nil, refuse("%v has not been proposed, so it is not published; the registry has %s", i, r.describe(i.ID))
}

func (r *Registry) unknown(id string) error {
	if meant := near.Closest(id, r.IDs()); meant != "" {
		return refuse("the registry has no rule %.80q, so it is not published; closest is %q", id, meant)
	}
	return refuse("the registry has no rule %.80q, so it is not published", id)
}

func (r *Registry) describe(id string) string {
	const shown = 5
	versions := r.rules[id]
	var parts []string
	for _, v := range versions[max(0, len(versions)-shown):] {
		parts = append(parts, fmt.Sprintf("%s (%s, %s)", v.Version, v.Status, v.Dates()))
	}
	return strings.Join(parts, ", ")
}

// InForce returns the published version of a rule that is in force on a day, YYYY-MM-DD,
// or a [*RefusalError]. It allocates nothing when it succeeds.
func (r *Registry) InForce(id, day string) (*Version, error) {
	for _, v := range r.rules[id] {
		if v.Status == Published && v.Dates().Include(day) {
			if err := v.Runnable(); err != nil {
				return nil, err
			}
			return v, nil
		}
	}
	if r.rules[id] == nil {
		return nil, r.unknown(id)
	}
	return nil, refuse("no published version of %s is in force on %s; the registry has %s", id, day, r.describe(id))
}

// CheckSignatures returns an [*InvalidError] for each version that has been approved or
// published without the signatures that it needed. Without trusted keys it returns none.
func (r *Registry) CheckSignatures() (faults []error) {
	for _, v := range r.All() {
		if !r.HasKeys() || len(v.History) < 2 {
			continue
		}
		var lines []int64
		for _, e := range v.History[1:] {
			lines = append(lines, e.Line)
		}
		for _, change := range v.EndChanges {
			lines = append(lines, change.Line)
		}
		slices.Sort(lines)
		for _, line := range lines {
			if why := v.untrustedAt(line); why != "" {
				faults = append(faults, &InvalidError{line, v.String() + " " + why})
				break
			}
		}
	}
	return faults
}

// UnsignedSteps counts the records that publish or retire without the signature of a trusted key.
func (r *Registry) UnsignedSteps() (n int) {
	for _, v := range r.All() {
		for _, e := range v.History[min(len(v.History), 2):] {
			if e.Signer == "" && e.ReplacedBy == "" {
				n++
			}
		}
	}
	return n
}
