package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/ledger"
)

// Seals seals a log on a timer, into a directory that several servers may share.
type Seals struct {
	log    *ledger.Log
	sealer *seal.Sealer
	dir    string
	every  time.Duration

	checkedEarlier bool // the log was verified against the largest seal that dir already held
	latest         atomic.Pointer[seal.Claim]
	failures       atomic.Int64
}

// NewSeals creates dir if necessary. origin names the log in its seals, and defaults to the key's name.
func NewSeals(log *ledger.Log, key seal.Key, origin, dir string, every time.Duration) (*Seals, error) {
	sealer, err := seal.NewSealer(log, key, origin)
	if err != nil {
		return nil, err
	}
	return &Seals{log: log, sealer: sealer, dir: dir, every: every}, durable.MkdirAll(dir)
}

// size returns the number of records that the latest seal covers.
func (s *Seals) size() int64 {
	if claim := s.latest.Load(); claim != nil {
		return claim.Size
	}
	return 0
}

// run seals the log at each interval until ctx ends.
func (s *Seals) run(ctx context.Context, logger *slog.Logger) {
	for {
		_ = s.sealNow(ctx, logger) // sealNow logs and counts its failures
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.every):
		}
	}
}

func (s *Seals) sealNow(ctx context.Context, logger *slog.Logger) error {
	before := s.size()
	err := s.seal(ctx)
	switch {
	case errors.Is(err, seal.ErrEmpty), errors.Is(err, context.Canceled):
	case err != nil:
		s.failures.Add(1)
		logger.Error("the log was not sealed", "error", err)
		return fmt.Errorf("the log was not sealed: %w", err)
	case s.size() != before:
		logger.Info("sealed", "records", s.size(), "root", s.latest.Load().Root.String())
	}
	return nil
}

// sealName matches the name of a seal's file: its size, padded with zeros so that names sort by size.
var sealName = regexp.MustCompile(`^\d{15}\.seal$`)

func (s *Seals) seal(ctx context.Context) error {
	if !s.checkedEarlier {
		if err := s.checkEarlier(ctx); err != nil {
			return err
		}
		s.checkedEarlier = true
	}
	claim, err := s.sealer.Seal(ctx, nil)
	if err != nil || claim.Size == s.size() {
		return err
	}
	if err := s.write(claim); err != nil {
		return err
	}
	s.latest.Store(&claim)
	return nil
}

// write stores a seal. If another server has stored one of the same size, the two must agree.
func (s *Seals) write(claim seal.Claim) error {
	path := filepath.Join(s.dir, fmt.Sprintf("%015d.seal", claim.Size))
	err := durable.WriteNew(path, []byte(claim.Text()))
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	other, err := seal.ReadClaim(path)
	if err == nil && other.Root != claim.Root {
		return &seal.ProofError{Reason: path + " seals other records"}
	}
	return err
}

// checkEarlier verifies the log against the largest seal in the directory. Without this, a restarted server would
// sign a log that was truncated or rewritten while it was down.
func (s *Seals) checkEarlier(ctx context.Context) error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, entry := range slices.Backward(entries) {
		if !sealName.MatchString(entry.Name()) {
			continue
		}
		path := filepath.Join(s.dir, entry.Name())
		claim, err := seal.ReadClaim(path)
		if err == nil {
			_, err = seal.Prove(ctx, s.log, claim, 1, nil)
		}
		if err != nil {
			return fmt.Errorf("verifying it against %s: %w", path, err)
		}
		break
	}
	return nil
}

func (s *Server) showSeal(c *call) *problem {
	if s.Seals == nil {
		return notFound.with("this server was started without --seal-key")
	}
	claim := s.Seals.latest.Load()
	if claim == nil {
		return notFound.with("this server has not sealed the log yet")
	}
	c.answer(http.StatusOK, textType, []byte(claim.Text()))
	return nil
}
