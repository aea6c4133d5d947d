package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
)

// SealFile is a seal whose signature has not been checked yet.
type SealFile struct {
	Path string
	seal.Claim
}

// ReadSeals reads seals from files. It verifies nothing.
func ReadSeals(paths []string) ([]SealFile, error) {
	var files []SealFile
	for _, path := range paths {
		claim, err := seal.ReadClaim(path)
		if err != nil {
			return nil, err
		}
		files = append(files, SealFile{Path: path, Claim: claim})
	}
	return files, nil
}

// Sealed is a seal that a trusted key signed.
type Sealed struct {
	Path string
	seal.Seal
}

// sealSet is the seals to compare with a log, and the checker that hashes the log for them during the scan.
type sealSet struct {
	files   []Sealed
	checker *seal.Checker
}

// openSeals verifies the signatures. If one fails, it adds that finding and returns no seals.
func (r *Report) openSeals(files []SealFile, keys []seal.PublicKey) sealSet {
	var set sealSet
	var seals []seal.Seal
	for _, file := range files {
		signed, err := file.Verify(keys)
		if err != nil {
			r.Seals.add(sealFault(file.Path, err))
			return sealSet{}
		}
		set.files = append(set.files, Sealed{Path: file.Path, Seal: signed})
		seals = append(seals, signed)
	}
	set.checker = seal.NewChecker(seals...)
	return set
}

func sealFault(path string, err error) Finding {
	return Finding{
		Kind:    SealFault,
		Outcome: outcome.Failed,
		Title:   "Does not verify",
		Text:    fmt.Sprintf("%s: %v", path, err),
	}
}

func (r *Report) addSeals(set sealSet) {
	if r.Seals.Outcome() == outcome.Failed {
		return
	}
	if f, failed := set.mismatch(r.Facts.Records); failed {
		r.Seals.add(f)
		return
	}
	for i := range set.files {
		s := &set.files[i]
		if r.Sealed == nil || s.Size >= r.Sealed.Size {
			r.Sealed = s
		}
		r.Seals.add(Finding{
			Kind:    Verified,
			Outcome: outcome.Passed,
			Count:   s.Size,
			Title:   "Sealed",
			Text: fmt.Sprintf("%s covers %s of %s, signed by %s", s.Path, text.Count(s.Size, "record"), s.Origin,
				s.Signer.ID()),
		})
	}
	var proved int64 // the last line that a seal or an anchor covers
	if r.Sealed != nil {
		proved = r.Sealed.Size
		newer := r.Facts.Records - r.Sealed.Size
		r.Seals.add(Finding{
			Kind:    Unsealed,
			Outcome: outcome.Passed,
			Caveat:  newer > 0,
			Count:   newer,
			Title:   text.Count(newer, "newer record"),
			Text:    describeUnsealed(newer),
		})
	}
	for _, line := range r.Facts.Anchors {
		proved = max(proved, line)
	}
	if proved > 0 {
		r.Seals.add(openTail(proved))
		return
	}
	r.Seals.add(caveat("No seal", notChecked(OpenTail, "that the tail was not cut or replaced, "+
		"which a chain alone cannot show; keep the latest hash elsewhere and give it as --anchor, or give a --seal")))
}

func openTail(lastProved int64) Finding {
	return notChecked(OpenTail, fmt.Sprintf("that records after line %d were not cut or replaced", lastProved))
}

// mismatch returns the finding for the smallest seal that does not match the log, since that one places the
// damage most closely.
func (set sealSet) mismatch(records int64) (Finding, bool) {
	bySize := func(a, b Sealed) int { return cmp.Compare(a.Size, b.Size) }
	for _, s := range slices.SortedStableFunc(slices.Values(set.files), bySize) {
		err := set.checker.Check(s.Seal)
		if err == nil {
			continue
		}
		f := sealFault(s.Path, err)
		if records < s.Size {
			f.Line = records + 1
			f.Text = fmt.Sprintf("line %d: %s", f.Line, f.Text)
		}
		return f, true
	}
	return Finding{}, false
}

func describeUnsealed(records int64) string {
	if records == 0 {
		return "no record is newer than the last seal"
	}
	return text.Count(records, "record") + " newer than the last seal"
}
