package ui

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
)

// audits verifies the whole log again and again, since it can be changed while the viewer runs.
// A short log is verified for each page. A long one is verified in the background, and
// until that ends the last verdicts are given as old ones.
type audits struct {
	ctx             context.Context
	site            *Site
	chain, journals auditor
}

const (
	// These many records are verified while a page waits.
	fewRecords, fewJournals = 20_000, 200
	// A verdict on more stands for this long, if nothing is seen to change.
	freshFor = time.Minute
)

func newAudits(ctx context.Context, s *Site) *audits {
	a := &audits{ctx: ctx, site: s}
	a.chain = auditor{audits: a, few: fewRecords, verify: s.verifyChain}
	a.journals = auditor{audits: a, few: fewJournals, verify: s.verifyJournals}
	return a
}

// start has the chain's verdict ready for the first page, and sets about the journals.
func (a *audits) start() {
	a.chain.again(a.ctx)
	a.journals.latest(a.ctx)
}

// audit is what one pass found.
type audit struct {
	reprise.Verification
	err error // a fault, or a failure to read

	sealed      *SealFile // the largest of the seals, if they all hold
	signer      string
	sealFault   error
	released    *release.Audit
	signed      bool // the registry was read with keys
	registryErr error

	of           state
	began, ended time.Time
}

// state is all that can be seen cheaply of what a verdict rests on.
type state struct {
	head, registry ledger.Position
	file           stamp
}

// stamp changes when a file does, unless someone sets its time back.
type stamp struct{ size, modified int64 }

// stampOf is zero for what is not a file, such as a log in a database.
func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

func (a *audits) state(ctx context.Context) state {
	now := state{head: a.site.index.Head(), file: stampOf(a.site.config.Log.String())}
	if registry, _ := a.site.registry.get(ctx); registry != nil { // the pass reports an error
		now.registry = registry.Head
	}
	return now
}

// auditor makes one kind of pass, one at a time.
type auditor struct {
	*audits
	few    int64
	verify func(ctx context.Context, head ledger.Position) *audit

	passing sync.Mutex  // held during a pass
	slow    atomic.Bool // the last took long, as few records can if they are large or far away

	mu      sync.Mutex
	last    *audit
	started bool // a pass in the background
}

// latest returns the last audit, which is nil before the first has ended, and whether it still stands.
func (a *auditor) latest(ctx context.Context) (_ *audit, fresh bool) {
	now := a.state(ctx)
	if now.head.Line <= a.few && !a.slow.Load() {
		return a.again(ctx), true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var rest time.Duration
	if a.last != nil {
		age := time.Since(a.last.ended)
		if a.last.of == now && age < freshFor {
			return a.last, true
		}
		// However busy the log is, verifying it takes at most half of the time.
		rest = a.last.ended.Sub(a.last.began) - age
	}
	if !a.started {
		a.started = true
		time.AfterFunc(rest, func() {
			a.again(a.ctx)
			a.mu.Lock()
			defer a.mu.Unlock()
			a.started = false
		})
	}
	return a.last, false
}

// again makes a pass now.
func (a *auditor) again(ctx context.Context) *audit {
	a.passing.Lock()
	defer a.passing.Unlock()
	began, now := time.Now(), a.state(ctx)
	found := a.verify(ctx, now.head)
	found.of, found.began, found.ended = now, began, time.Now()
	if ctx.Err() == nil {
		a.slow.Store(found.ended.Sub(began) > 3*time.Second)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.last = found
	}
	return found
}

// anchoredAt makes a pass fail unless it is over the records that the viewer shows.
func anchoredAt(head ledger.Position) (opts reprise.VerifyOptions) {
	if head.Line > 0 {
		opts.Anchors = []ledger.Digest{head.Hash}
	}
	return opts
}

// verifyChain holds the log against itself, the seals and the registry.
func (s *Site) verifyChain(ctx context.Context, head ledger.Position) *audit {
	a, opts := new(audit), anchoredAt(head)
	var seals []seal.Seal
	for _, file := range s.config.Seals {
		signed, err := file.Verify(s.config.SealKeys)
		if err != nil {
			a.sealFault, seals = fmt.Errorf("%s: %w", file.Path, err), nil
			break
		}
		seals = append(seals, signed)
	}
	checker := seal.NewChecker(seals...)
	opts.Also = append(opts.Also, checker.Worker)
	registry, err := s.registry.get(ctx)
	a.registryErr = err
	if registry != nil {
		a.released, a.signed = release.NewAudit(registry), registry.HasKeys()
		opts.Also = append(opts.Also, a.released.Worker)
	}
	a.Verification, a.err = reprise.Verify(ctx, s.config.Log, opts)
	if a.err != nil {
		return a
	}
	for i, signed := range seals {
		if err := checker.Check(signed); err != nil {
			a.sealed, a.sealFault = nil, fmt.Errorf("%s: %w", s.config.Seals[i].Path, err)
			break
		} else if signed.Size == checker.Sealed() {
			a.sealed, a.signer = &s.config.Seals[i], signed.Signer.ID()
		}
	}
	return a
}

func (s *Site) verifyJournals(ctx context.Context, head ledger.Position) *audit {
	a, opts := new(audit), anchoredAt(head)
	opts.Journal = s.config.Journal
	if opts.Journal != nil {
		a.Verification, a.err = reprise.Verify(ctx, s.config.Log, opts)
	}
	return a
}
