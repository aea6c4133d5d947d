package tape

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	// ErrExhausted is matched by a [*MismatchError] for a call made when no entry was left.
	ErrExhausted = errors.New("tape: the tape is exhausted")

	// ErrStopped is matched by the error of a call made after [Playback.Stop].
	ErrStopped = errors.New("tape: the playback has stopped")

	// ErrAuditOnly is matched by the errors from playing or saving a tape in audit form.
	ErrAuditOnly = errors.New(
		"tape: a tape in audit form holds renderings, not values, so it serves only audit and diff")
)

// A MismatchError is a call that the tape has no answer to.
type MismatchError struct {
	// Call is the call that was made. Its Seq counts the playback's calls.
	Call Entry

	// Nearest is the recorded call to compare it with. In strict order that is the next
	// entry. By request, or when the tape is exhausted, it is the most similar entry,
	// used or not. It is nil if the tape has nothing to serve.
	Nearest *Entry

	// Paths says where Call and Nearest differ: "ability", "op", "args" or a path such
	// as "args.items[0].price". It is empty if Nearest matches and was already used.
	Paths []string

	differences []Difference
	nearestUsed bool
	exhausted   bool
	auditOnly   bool
	hints       []string
}

// Error shows both calls and the first few differences with their values.
func (e *MismatchError) Error() string {
	var b strings.Builder
	switch {
	case e.auditOnly:
		reason := strings.TrimPrefix(ErrAuditOnly.Error(), "tape: ")
		fmt.Fprintf(&b, "tape: call %d finds the tape exhausted: %s", e.Call.Seq, reason)
	case e.exhausted:
		fmt.Fprintf(&b, "tape: call %d finds the tape exhausted", e.Call.Seq)
	default:
		fmt.Fprintf(&b, "tape: call %d does not match the tape", e.Call.Seq)
	}
	fmt.Fprintf(&b, "\n  called:  %s", e.Call.Request())
	if e.Nearest != nil {
		note := ""
		if e.nearestUsed {
			note = ", already used"
		}
		fmt.Fprintf(&b, "\n  nearest: %s (entry %d%s)", e.Nearest.Request(), e.Nearest.Seq, note)
	}
	writeDifferences(&b, e.differences, "recorded %s, called with %s")
	for _, hint := range e.hints {
		b.WriteString("\n  hint: " + hint)
	}
	return b.String()
}

// Differences returns what Nearest (as A) and Call (as B) have at each of Paths.
func (e *MismatchError) Differences() []Difference { return slices.Clone(e.differences) }

// Is makes e match [ErrExhausted] and [ErrAuditOnly] where they apply.
func (e *MismatchError) Is(target error) bool {
	return target == ErrExhausted && e.exhausted || target == ErrAuditOnly && e.auditOnly
}

// afterFailure is the error of a call in strict order after the playback has failed. It
// gives only the failure's first line, so that the details are not repeated for each call.
type afterFailure struct {
	call    int
	failure error
}

func (e *afterFailure) Error() string {
	first, _, _ := strings.Cut(e.failure.Error(), "\n")
	return fmt.Sprintf("tape: call %d comes after a failure: %s", e.call, strings.TrimPrefix(first, "tape: "))
}

func (e *afterFailure) Unwrap() error { return e.failure }

// An UnusedError lists the entries that were left when a playback stopped.
type UnusedError struct {
	Entries []Entry
}

// Error names the first few entries.
func (e *UnusedError) Error() string {
	var b strings.Builder
	if len(e.Entries) == 1 {
		b.WriteString("tape: 1 recorded call was never made")
	} else {
		fmt.Fprintf(&b, "tape: %d recorded calls were never made", len(e.Entries))
	}
	for i, entry := range e.Entries {
		if i == maxShown {
			fmt.Fprintf(&b, "\n  and %d more", len(e.Entries)-maxShown)
			break
		}
		fmt.Fprintf(&b, "\n  entry %d: %s", entry.Seq, entry.Request())
	}
	return b.String()
}

// mismatch describes r, which has no answer.
func (p *Playback) mismatch(r *request) *MismatchError {
	miss := &MismatchError{
		Call:      r.Entry,
		exhausted: p.remaining == 0,
		auditOnly: p.tape.auditOnly,
		hints:     slices.Clone(p.hints),
	}
	i := p.next
	if p.byRequest || miss.exhausted {
		i = p.nearest(r)
	}
	if i < 0 {
		return miss
	}
	nearest := p.tape.entries[i]
	miss.Nearest = &nearest
	miss.nearestUsed = !p.unused(i)
	miss.differences = diffCalls(&nearest, &r.Entry, r.op)
	miss.Paths = paths(miss.differences)
	if slices.ContainsFunc(miss.differences, lacksCredential) {
		miss.hints = append(miss.hints, credentialHint)
	}
	if later := p.later(r); later != nil {
		miss.hints = append(miss.hints, fmt.Sprintf(
			"this call is entry %d; if the order of calls may vary, play the tape with tape.ByRequest", later.Seq))
	}
	return miss
}

const credentialHint = "the recorded call had a credential there; give this one any that is not empty, " +
	"and take it from tapetest.Secret, or put it in httptape's Options.Secrets, if no name marks it as one"

// lacksCredential reports whether only the recorded side has a redactor's placeholder.
func lacksCredential(d Difference) bool {
	const placeholder = "__redacted__"
	return strings.Contains(d.A, placeholder) && !strings.Contains(d.B, placeholder)
}

// later returns the entry that would have answered r if order were not strict, or nil.
func (p *Playback) later(r *request) *Entry {
	for i := p.next; i < len(p.tape.entries) && !p.byRequest; i++ {
		if ok, _ := r.matches(&p.tape.entries[i]); ok && p.unused(i) {
			return &p.tape.entries[i]
		}
	}
	return nil
}

// shortlistSize is how many entries nearest compares by structure. Doing that to all of a long tape for each miss
// would be too slow, so the rest are ruled out by their text.
const shortlistSize = 16

// The first fullSearches misses search the whole tape for the nearest entry. Later ones look only searchRadius entries
// each way from the next, so that a playback in which every call misses takes linear time.
const (
	fullSearches = 32
	searchRadius = 32
)

// A candidate is an entry that may be the nearest to a call. Its other fields rank it, the first of them counting
// most. Lower is nearer.
type candidate struct {
	index          int
	opDistance     int // 0 for the same op, 1 for another op of the same ability, and otherwise 2
	differingPaths int // known only for the shortlist
	used           int // 1 for an entry that differs and has been used
	differingBytes int
}

func compareCandidates(a, b candidate) int {
	return cmp.Or(
		cmp.Compare(a.opDistance, b.opDistance),
		cmp.Compare(a.differingPaths, b.differingPaths),
		cmp.Compare(a.used, b.used),
		cmp.Compare(a.differingBytes, b.differingBytes),
	)
}

// nearest returns the index of the entry that is most like r, or -1.
func (p *Playback) nearest(r *request) int {
	best := p.shortlist(r)
	if len(best) == 0 {
		return -1
	}
	for i, c := range best {
		best[i].differingPaths = len(diffCalls(&p.tape.entries[c.index], &r.Entry, r.op))
	}
	return slices.MinFunc(best, compareCandidates).index
}

// shortlist returns the entries whose text is most like r's.
func (p *Playback) shortlist(r *request) []candidate {
	from, to := 0, len(p.tape.entries)
	if p.misses >= fullSearches {
		from = max(0, p.next-searchRadius)
		to = min(to, p.next+searchRadius)
	}
	var best []candidate
	for i := from; i < to; i++ {
		e := &p.tape.entries[i]
		if e.Within != 0 || p.tape.auditOnly {
			continue
		}
		c := candidate{index: i, differingBytes: r.distance(e)}
		switch {
		case e.Ability != r.Ability:
			c.opDistance = 2
		case e.Op != r.Op:
			c.opDistance = 1
		}
		if c.differingBytes > 0 && !p.unused(i) {
			c.used = 1
		}
		if len(best) < shortlistSize || compareCandidates(c, best[shortlistSize-1]) < 0 {
			best = append(best, c)
			slices.SortStableFunc(best, compareCandidates)
			best = best[:min(len(best), shortlistSize)]
		}
	}
	return best
}

// distance counts the bytes of the two calls' arguments outside their common start and end.
func (r *request) distance(e *Entry) int {
	a, b := e.Args.text, r.Args.text
	if r.sameOp(e) {
		recorded, errRecorded := r.op.matchArgs(e.Args)
		if live, err := r.reducedArgs(); err == nil && errRecorded == nil {
			a, b = recorded.text, live.text
		}
	}
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) + len(b)
}
