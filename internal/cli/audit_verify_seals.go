package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/text"
)

// sealChecks is the part of audit-verify that holds a log against seals.
type sealChecks struct {
	paths, keyPaths []string

	seals   []seal.Seal // one for each path
	checker *seal.Checker
}

// sealsReport says how far the seals vouch for the log.
type sealsReport struct {
	Checked  int   `json:"checked"`
	Sealed   int64 `json:"sealed_records"`
	Unsealed int64 `json:"newer_records"`
}

func (s *sealChecks) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.paths, "seal", nil, "fail unless the log begins with the records under the seal in this `file` (repeatable)")
	flags.StringArrayVar(&s.keyPaths, "key", nil, "trust seals signed by a public key in this `file` (repeatable)")
}

// pairSeals refuses --seal or --key without the other.
func pairSeals(paths, keyPaths []string) error {
	switch {
	case paths != nil && keyPaths == nil:
		return usagef("--seal needs --key, the public key of whoever signed it")
	case paths == nil && keyPaths != nil:
		return usagef("--key needs --seal, a seal to check with it")
	}
	return nil
}

// load reads the seals, checks their signatures and adds them to the scan.
func (s *sealChecks) load(opts *reprise.VerifyOptions) error {
	if err := pairSeals(s.paths, s.keyPaths); err != nil || s.paths == nil {
		return err
	}
	keys, err := seal.ReadPublicKeys(s.keyPaths...)
	if err != nil {
		return err
	}
	for _, path := range s.paths {
		claim, err := seal.ReadClaim(path)
		if err != nil {
			return err
		}
		signed, err := claim.Verify(keys)
		if err != nil {
			return &reprise.VerifyError{Err: fmt.Errorf("%s: %w", path, err)}
		}
		s.seals = append(s.seals, signed)
	}
	s.checker = seal.NewChecker(s.seals...)
	opts.Also = append(opts.Also, s.checker.Worker)
	return nil
}

// check follows a scan that found no fault. Of the seals that fail it names the
// smallest, which places the damage most closely.
func (s *sealChecks) check(r *verifyReport) error {
	if s.checker == nil {
		return nil
	}
	var fault error
	var faultSize int64
	for i, signed := range s.seals {
		if err := s.checker.Check(signed); err != nil && (fault == nil || signed.Size < faultSize) {
			cut := &reprise.VerifyError{Err: fmt.Errorf("%s: %w", s.paths[i], err)}
			if r.Records < signed.Size {
				cut.Line = r.Records + 1
			}
			fault, faultSize = cut, signed.Size
		}
		r.checked = append(r.checked, fmt.Sprintf("%s covers %s of %s, signed by %s", s.paths[i], text.Count(signed.Size, "record"), signed.Origin, signed.Signer.ID()))
	}
	if fault != nil {
		return fault
	}
	r.Seals = &sealsReport{len(s.seals), s.checker.Sealed(), r.Records - s.checker.Sealed()}
	r.checked = append(r.checked, text.Count(r.Seals.Unsealed, "record")+" newer than the last seal")
	return nil
}
