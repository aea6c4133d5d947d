package backtest

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// permissions are what the recorded version and the version being run may do.
type permissions struct {
	old, draft host.Permits
	same       bool
}

// How a write can differ.
const (
	writeAdded   = "added"
	writeChanged = "changed"
	writeDropped = "dropped"
	writeMoved   = "moved" // it comes after different writes or checkpoints than it did
)

// A writeChange is a write, or a checkpoint, in which the draft differs from the recorded run.
type writeChange struct {
	Effect   string // such as "file.append"
	How      string
	Old, New value.Value // the arguments; null on a side that did not make it

	target string
}

// player answers a draft's effects from a recorded tape. It never guesses: an effect that the tape cannot
// answer stops the run, and no Try block can catch that. It is not safe for concurrent use.
//
// Most drafts make exactly the recorded effects in the recorded order, and the player just steps through the
// tape. At the first effect that differs it indexes the tape, and from then on matches effects by request.
type player struct {
	// stopReason says why the draft could not continue, and stoppedAt what it had asked for.
	stopReason, stoppedAt string
	// assumed is set if an answer was given under narrower scopes than it was recorded
	// with. The tape does not show where links and redirects led.
	assumed bool

	permissions *permissions
	entries     []tape.Entry
	next        int // how many entries were used in order, before the tape was indexed

	// These are set by buildIndex.
	indexed   bool
	info      []entryInfo       // for each entry
	byRequest map[request][]int // the unused entries
	done      progress          // of the draft
	timesRead int               // how often the recorded run asked for the time

	writes []writeChange
}

type request struct{ ability, op, args string }

// entryInfo is what the player works out about an entry of the tape.
type entryInfo struct {
	args   value.Value
	target string
	writes bool
	at     point // where the recorded run was before it
	used   bool
}

// A call is an effect that the draft asks for.
type call struct {
	request
	parsed value.Value
	target string
	writes bool
}

// start prepares p for a run that had these effects.
func (p *player) start(entries []tape.Entry, permissions *permissions) {
	p.stopReason = ""
	p.stoppedAt = ""
	p.assumed = false
	p.permissions = permissions
	p.entries = entries
	p.next = 0
	p.indexed = false
	p.writes = p.writes[:0]
}

// buildIndex switches from stepping through the tape to matching by request.
func (p *player) buildIndex() {
	p.indexed = true
	p.info = p.info[:0]
	p.byRequest = make(map[request][]int, len(p.entries))
	p.done.reset()
	p.timesRead = 0
	for i := range p.entries {
		e := &p.entries[i]
		args, _ := value.Parse([]byte(e.Args.String())) // a journal's entries are JSON
		if e.Ability == vm.AbilityClock && e.Op == vm.OpNow {
			p.timesRead++
		}
		p.info = append(p.info, entryInfo{
			args:   args,
			target: host.Target(e.Ability, args),
			writes: host.IsWrite(e.Ability, e.Op, args) && !wasRefused(e),
			at:     p.done.point,
		})
		p.done.advance(e, &p.info[i], i)
		if i >= p.next {
			asked := request{e.Ability, e.Op, e.Args.String()}
			p.byRequest[asked] = append(p.byRequest[asked], i)
		}
	}
	// So far p.done has followed the recorded run. Now bring it to where the draft is.
	p.done.reset()
	for i := range p.next {
		p.info[i].used = true
		p.done.advance(&p.entries[i], &p.info[i], i)
	}
}

// answer answers one effect of the draft.
func (p *player) answer(ability, op string, text tape.Value) (tape.Value, error) {
	if !p.indexed {
		if p.permissions.same && p.next < len(p.entries) {
			if e := &p.entries[p.next]; e.Ability == ability && e.Op == op && e.Args.String() == text.String() {
				p.next++
				return e.Result, e.Err
			}
		}
		p.buildIndex()
	}
	args, _ := value.Parse([]byte(text.String())) // the VM wrote it
	c := &call{
		request: request{ability, op, text.String()},
		parsed:  args,
		target:  host.Target(ability, args),
		writes:  host.IsWrite(ability, op, args),
	}
	i := p.find(c)
	if ability == vm.AbilityCheckpoint {
		return p.checkpoint(c, i)
	}
	return p.answerIfPermitted(c, i)
}

// answerIfPermitted answers a call under the draft's permissions, which may differ from the
// recorded version's. i is the index of the matching entry, or -1.
func (p *player) answerIfPermitted(c *call, i int) (tape.Value, error) {
	old, draft := p.permissions.old, p.permissions.draft
	recorded := i >= 0
	wider := draft.Covers(old, c.ability, c.op, c.parsed)    // the draft may do all that the old version could
	narrower := old.Covers(draft, c.ability, c.op, c.parsed) // it may do no more
	sure, denial := draft.Predict(c.ability, c.op, c.parsed, host.Environment{Providers: old.Providers()})
	wasDenied := recorded && host.IsDenial(p.entries[i].Err)
	// Permissions only allow or deny a call, except that the permitted providers also decide which model answers.
	onlyScopes := c.ability != vm.AbilityModel
	switch {
	case recorded && wider && (narrower || onlyScopes && !wasDenied):
		return p.serve(c, i)
	case denial != nil:
		return tape.Value{}, denial
	case wasDenied && narrower && onlyScopes:
		return p.serve(c, i)
	case !sure && (recorded || c.ability == vm.AbilityFile):
		return p.stop(c,
			"the draft has other permissions for %s.%s, and the journal does not show what they would allow")
	case recorded && !wasDenied:
		p.assumed = p.assumed || c.ability == vm.AbilityFile || c.ability == vm.AbilityHTTP
		return p.serve(c, i)
	case wasDenied && c.writes && p.info[i].writes:
		return p.stop(c, "the draft may follow a redirect of %s.%s that the run was denied")
	case c.writes:
		return p.newWrite(c)
	case wasDenied:
		return p.stop(c, "the draft is permitted a %s.%s that the run was denied, so its answer was never recorded")
	case len(p.byRequest[c.request]) > 0:
		return p.stop(c, answerMayNotHold)
	}
	return p.stop(c, "the draft makes a %s.%s whose answer was never recorded")
}

// find returns the first unused entry for a call, or -1. A read needs one whose answer still applies.
func (p *player) find(c *call) int {
	for _, i := range p.byRequest[c.request] {
		if c.writes || p.stillApplies(i) {
			return i
		}
	}
	return -1
}

// serve answers a call from the entry at index i, and notes a write that has moved.
func (p *player) serve(c *call, i int) (tape.Value, error) {
	e := &p.entries[i]
	r := &p.info[i]
	if waiting := p.byRequest[c.request]; waiting[0] == i {
		p.byRequest[c.request] = waiting[1:]
	} else {
		p.byRequest[c.request] = slices.DeleteFunc(waiting, func(j int) bool { return j == i })
	}
	r.used = true
	switch {
	case !r.writes:
		// find has checked that a read's answer still applies.
	case e.Ability == vm.AbilityFile:
		// A file write has no answer, so it may swap places with a write to another file.
		if p.done.hasLaterWrite(r.target, i) || r.at.checkpoints != p.done.checkpoints {
			p.noteMoved(e, r)
		}
	case r.at != p.done.point:
		// Even an answer that the draft ignores counts, since in this order it might be an error.
		if !p.done.offTape {
			p.noteMoved(e, r)
		}
		return p.stop(c, answerMayNotHold)
	}
	p.done.advance(e, r, i)
	return e.Result, e.Err
}

const answerMayNotHold = "the draft makes a %s.%s after other writes or checkpoints than the run did, " +
	"so the recorded answer may not hold"

func (p *player) noteMoved(e *tape.Entry, r *entryInfo) {
	p.writes = append(p.writes, writeChange{
		Effect: e.Ability + "." + e.Op,
		How:    writeMoved,
		Old:    r.args,
		New:    r.args,
		target: r.target,
	})
	p.done.offTape = true
}

// checkpoint answers a checkpoint from the tape, or pauses as a live run would. But if the recorded run had
// an answer to a different question, the run is stopped: nobody knows how this one would have been answered.
func (p *player) checkpoint(c *call, i int) (tape.Value, error) {
	if i >= 0 {
		return p.serve(c, i)
	}
	for j := range p.entries {
		if !p.info[j].used && archive.IsAnsweredCheckpoint(p.entries[j]) {
			return p.stop(c, "the draft asks a %s.%s other than the one that was given")
		}
	}
	p.writes = append(p.writes, c.asAdded(""))
	return tape.Value{}, nil
}

func (c *call) asAdded(target string) writeChange {
	return writeChange{Effect: c.ability + "." + c.op, How: writeAdded, New: c.parsed, target: target}
}

// newWrite notes a write that is not on the tape.
func (p *player) newWrite(c *call) (tape.Value, error) {
	p.writes = append(p.writes, c.asAdded(c.target))
	p.done.offTape = true
	if c.ability == vm.AbilityFile {
		return tape.Value{}, nil // it has no answer to guess
	}
	return p.stop(c, "the draft makes a %s.%s that the run did not, so what follows is not known")
}

// stop stops the run. format gives the reason, and takes the call's ability and op.
func (p *player) stop(c *call, format string) (tape.Value, error) {
	p.stopReason = fmt.Sprintf(format, c.ability, c.op)
	p.stoppedAt = string(value.AppendBrief(nil, c.parsed, 200))
	return tape.Value{}, tape.ErrStopped
}

// changedWrites returns the writes and checkpoints in which the draft differs, once it has run. A write that was added
// and one that was dropped, with the same effect and target, count as one that was changed. If the draft was
// stopped, no write counts as dropped, since it might still have been made.
func (p *player) changedWrites() []writeChange {
	if !p.indexed && p.next == len(p.entries) {
		return nil
	} else if !p.indexed {
		p.buildIndex()
	}
	type place struct{ effect, target string }
	added := map[place][]int{}
	for i, w := range p.writes {
		if w.How == writeAdded {
			added[place{w.Effect, w.target}] = append(added[place{w.Effect, w.target}], i)
		}
	}
	for i := range p.info {
		e := &p.entries[i]
		r := &p.info[i]
		if r.used || !r.writes && e.Ability != vm.AbilityCheckpoint {
			continue
		}
		at := place{e.Ability + "." + e.Op, r.target}
		if instead := added[at]; len(instead) > 0 {
			changed := &p.writes[instead[0]]
			changed.How = writeChanged
			changed.Old = r.args
			added[at] = instead[1:]
		} else if p.stopReason == "" {
			p.writes = append(p.writes, writeChange{Effect: at.effect, How: writeDropped, Old: r.args})
		}
	}
	return p.writes
}
