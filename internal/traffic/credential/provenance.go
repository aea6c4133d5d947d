package credential

import (
	"strconv"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// maxFingerprints bounds the secrets of calls that a survey remembers.
const maxFingerprints = 1 << 20

// An origin is the first call that has a secret.
type origin struct {
	seq         int32
	preexisting bool
	end         int64 // in Unix microseconds
}

// shorten returns the start of a fingerprint, which is enough to tell a recording's secrets apart.
func shorten(fingerprint string) (_ uint64, ok bool) {
	const digits = 16
	n, err := strconv.ParseUint(fingerprint[:min(len(fingerprint), digits)], 16, 64)
	return n, err == nil
}

// surveyProvenance notes where a secret of a call first stood. One of the kind Stored has a seal only where a database
// gives it, and not where the service sends it.
func (s *Source) surveyProvenance(op *recording.Operation, info secret.Info) {
	if op.Direction != recording.Out || len(s.origins) >= maxFingerprints {
		return
	}
	key, ok := shorten(info.Fingerprint)
	isGiven := info.Kind == secret.Stored && info.Sealed != ""
	first, seen := s.origins[key]
	// Calls are stored as they end, and a read can have a new value before the write that made it has its answer.
	wasReadEarly := first.preexisting && !isGiven && op.Start.UnixMicro() < first.end && mayWrite(op)
	if ok && (!seen || wasReadEarly) {
		s.origins[key] = origin{seq: int32(op.Seq), preexisting: isGiven, end: op.Start.Add(op.Duration).UnixMicro()}
	}
}

func mayWrite(op *recording.Operation) bool {
	statement, ok := op.Exchange.(proto.Statement)
	return ok && statement.MayWrite()
}

// Recorded reports, after the survey, whether a secret in one of the recording's calls has a fingerprint. preexisting
// is true if a database gave that value before the service had sent it.
func (s *Source) Recorded(fingerprint string) (recorded, preexisting bool) {
	key, _ := shorten(fingerprint)
	o, recorded := s.origins[key]
	return recorded, o.preexisting
}

// MadeIn reports, after the survey, whether the call with a seq is the one in which the service first sent a secret.
func (s *Source) MadeIn(fingerprint string, seq int) bool {
	key, _ := shorten(fingerprint)
	o, recorded := s.origins[key]
	return recorded && !o.preexisting && int(o.seq) == seq
}
