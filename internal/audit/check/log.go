package check

import (
	"context"
	"errors"
	"slices"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/audit/verify"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// Options says what [Log] checks besides the chain.
type Options struct {
	// Store, if set, has every attachment checked.
	Store ledger.Store
	// StoreDenied says that the log has a store, which could not be opened for lack of permission.
	StoreDenied bool

	// Anchors are hashes of records, kept elsewhere, that must be in the chain.
	Anchors []ledger.Digest
	// Seen, if set, is the hash of a record that the caller has just read from this log. It must still be there,
	// but unlike an anchor it proves nothing about the log's past.
	Seen ledger.Digest

	Seals    []SealFile
	SealKeys []seal.PublicKey

	// Registry, if set, must have published every run. RegistryErr is set instead if reading it failed.
	Registry    *release.Registry
	RegistryErr error

	// FailFast leaves the log unread if a seal's signature or the registry has already failed.
	FailFast bool
	Progress func(done, total int64)
}

// A Report is the result of [Log].
type Report struct {
	Chain, Attachments, Seals, Registry Aspect

	// Facts has the counts from the scan. If a fault stopped it, only the Summary is meaningful.
	Facts verify.Verification
	// Sealed is the largest seal, if all of them match the log.
	Sealed *Sealed
	// Releases is set if all runs were compared with a registry.
	Releases *release.Audit
}

const chainFirst = "the chain has to verify first"

// Log checks a log in one pass. The error is a failure to read, which the report also has as an inconclusive
// finding. What fails verification is in the report, and is no error.
func Log(ctx context.Context, log *ledger.Log, opts Options) (*Report, error) {
	r := new(Report)
	scan := verify.Options{Anchors: opts.Anchors, Store: opts.Store, Progress: opts.Progress}
	if !opts.Seen.IsZero() {
		scan.Anchors = append(slices.Clip(scan.Anchors), opts.Seen)
	}
	seals := r.openSeals(opts.Seals, opts.SealKeys)
	if len(seals.files) > 0 {
		scan.Also = append(scan.Also, seals.checker.Worker)
	}
	audit := r.openRegistry(opts.Registry, opts.RegistryErr)
	if audit != nil {
		scan.Also = append(scan.Also, audit.Worker)
	}
	if opts.FailFast && r.Verdict() == outcome.Failed {
		return r, nil
	}

	var err error
	r.Facts, err = verify.Log(ctx, log, scan)
	r.Facts.Anchors = r.Facts.Anchors[:len(opts.Anchors)]
	if err != nil {
		r.addScanError(err, opts.Store != nil)
		if IsFault(err) {
			return r, nil
		}
		return r, err
	}
	r.addGaps()
	r.addChain()
	r.addAttachments(&opts)
	r.addSeals(seals)
	if audit != nil {
		r.addReleases(audit, opts.Registry.HasKeys())
	}
	return r, nil
}

// addScanError files the error that stopped the scan under the aspect that it is about.
func (r *Report) addScanError(err error, hasStore bool) {
	f := FindingOf(err)
	aboutAttachments := journal.FailsVerification(err) && !errors.Is(err, record.ErrNotRun)
	reason := chainFirst
	if hasStore && (aboutAttachments || f.Kind == Unreadable) {
		r.Attachments.add(f)
		reason = "the scan stopped at an attachment"
	} else {
		r.Chain.add(f)
	}
	for _, a := range []*Aspect{&r.Chain, &r.Attachments, &r.Seals, &r.Registry} {
		if a.Findings == nil && a.NotRun == "" {
			a.NotRun = reason
		}
	}
}

// Stopped returns the report on a log that could not be scanned, because of one finding about its chain.
func Stopped(f Finding) *Report {
	notRun := Aspect{NotRun: chainFirst}
	return &Report{Chain: Aspect{Findings: []Finding{f}}, Attachments: notRun, Seals: notRun, Registry: notRun}
}

// All returns the findings of every aspect.
func (r *Report) All() Aspect {
	return Aspect{
		Findings: slices.Concat(r.Seals.Findings, r.Chain.Findings, r.Attachments.Findings, r.Registry.Findings),
	}
}

// Verdict returns Passed, Failed or Inconclusive for the whole log.
func (r *Report) Verdict() outcome.Outcome {
	var counts outcome.Counts
	for _, a := range []Aspect{r.Chain, r.Attachments, r.Seals, r.Registry} {
		counts.Add(a.Outcome(), 1)
	}
	return counts.Verdict(false)
}

// WithStore joins two passes over one log, for a caller that cannot wait for the attachments. r was made without
// the store. slow was made with it and needs no seals or registry; it is nil if that pass has not finished.
func (r *Report) WithStore(slow *Report) *Report {
	joined := *r
	switch {
	case r.Attachments.NotRun != "":
		return r
	case slow == nil:
		joined.Attachments = Aspect{Findings: []Finding{{
			Kind:    Pending,
			Outcome: outcome.Inconclusive,
			Title:   "Being checked",
			Text:    "the attachments are still being read",
		}}}
		return &joined
	}
	joined.Attachments = slow.Attachments
	joined.Attachments.Findings = slices.Clone(slow.Attachments.Findings)
	joined.Chain.Findings = slices.Clone(r.Chain.Findings)
	for _, f := range slow.Chain.Findings {
		switch {
		case f.Kind == Broken:
			// The log changed between the passes, and this is why its attachments were not checked.
			joined.Attachments.add(f)
		case f.Outcome != outcome.Passed && !slices.Contains(r.Chain.Findings, f):
			// The store's marks show what the log's own do not, such as a run with no record.
			joined.Chain.add(f)
		}
	}
	return &joined
}
