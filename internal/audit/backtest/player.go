package backtest

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// permissions is what the recorded version and the draft may do.
type permissions struct {
	Old, New host.Permits
	Same     bool
}

// How a write can differ.
const (
	writeAdded   = "added"
	writeChanged = "changed"
	writeDropped = "dropped"
	writeMoved   = "moved" // it follows other writes or checkpoints than it did
)

// Write is a write, or a checkpoint, in which the draft differs from the recorded run.
type Write struct {
	Effect   string // such as "file.append"
	How      string
	Old, New value.Value // the arguments; null on a side that did not make it

	target string
}

// player answers a draft's effects by request. It never guesses: an effect that the tape
// cannot answer stops the run, past any Try. It is not safe for concurrent use.
type player struct {
	// Stopped says why the draft could not go on, and Request what it had asked for.
	Stopped, Request string
	// Assumed is set if an answer was given under narrower scopes than it was recorded
	// with. The tape does not show where links and redirects led.
	Assumed bool

	may     *permissions
	entries []tape.Entry
	next    int // until the draft strays from the tape's order, how far it has followed it

	strayed   bool
	recorded  []recorded
	byRequest map[request][]int
	done      progress
	timesRead int // how often the run asked for the time
	writes    []Write
}

type request struct{ ability, op, args string }

type recorded struct {
	args   value.Value
	target string
	writes bool
	at     point // that the run had come to
	used   bool
}

// start readies p for a run that had these effects.
func (p *player) start(entries []tape.Entry, may *permissions) {
	p.Stopped, p.Request, p.Assumed = "", "", false
	p.may, p.entries, p.next, p.strayed, p.writes = may, entries, 0, false, p.writes[:0]
}

// stray does the work that a draft which follows the tape never needs.
func (p *player) stray() {
	p.strayed, p.recorded, p.byRequest = true, p.recorded[:0], make(map[request][]int, len(p.entries))
	p.done.reset()
	p.timesRead = 0
	for i := range p.entries {
		e := &p.entries[i]
		args, _ := value.Parse([]byte(e.Args.String())) // a journal's entries are JSON
		if e.Ability == vm.AbilityClock && e.Op == vm.OpNow {
			p.timesRead++
		}
		p.recorded = append(p.recorded, recorded{
			args: args, target: host.Target(e.Ability, args), writes: host.IsWrite(e.Ability, e.Op, args) && !wasRefused(e), at: p.done.point,
		})
		p.done.pass(e, &p.recorded[i], i)
		if i >= p.next {
			asked := request{e.Ability, e.Op, e.Args.String()}
			p.byRequest[asked] = append(p.byRequest[asked], i)
		}
	}
	p.done.reset()
	for i := range p.next {
		p.recorded[i].used = true
		p.done.pass(&p.entries[i], &p.recorded[i], i)
	}
}

func (p *player) answer(ability, op string, text tape.Value) (tape.Value, error) {
	if !p.strayed {
		if p.may.Same && p.next < len(p.entries) {
			if e := &p.entries[p.next]; e.Ability == ability && e.Op == op && e.Args.String() == text.String() {
				p.next++
				return e.Result, e.Err
			}
		}
		p.stray()
	}
	args, _ := value.Parse([]byte(text.String())) // the VM wrote it
	c := &call{request{ability, op, text.String()}, args, host.Target(ability, args), host.IsWrite(ability, op, args)}
	i := p.find(c)
	if ability == vm.AbilityCheckpoint {
		return p.checkpoint(c, i)
	}

	old, draft := p.may.Old, p.may.New
	wider, narrower := draft.Covers(old, ability, op, args), old.Covers(draft, ability, op, args)
	sure, denial := draft.Predict(ability, op, args, host.Environment{Providers: old.Providers()})
	wasDenied := i >= 0 && host.IsDenial(p.entries[i].Err)
	// Other providers among the permitted can change which of them answers.
	onlyScopes := ability != vm.AbilityModel
	switch {
	case i >= 0 && wider && (narrower || onlyScopes && !wasDenied):
		return p.serve(c, i)
	case denial != nil:
		return tape.Value{}, denial
	case wasDenied && narrower && onlyScopes:
		return p.serve(c, i)
	case !sure && (i >= 0 || ability == vm.AbilityFile):
		return p.stop(c, "the draft has other permissions for %s.%s, and the journal does not show what they would allow")
	case i >= 0 && !wasDenied:
		p.Assumed = p.Assumed || ability == vm.AbilityFile || ability == vm.AbilityHTTP
		return p.serve(c, i)
	case wasDenied && c.writes && p.recorded[i].writes:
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

type call struct {
	request
	parsed value.Value
	target string
	writes bool
}

// find returns the first unused entry for a call, or -1. A read needs one whose answer still holds.
func (p *player) find(c *call) int {
	for _, i := range p.byRequest[c.request] {
		if c.writes || p.holds(i) {
			return i
		}
	}
	return -1
}

func (p *player) serve(c *call, i int) (tape.Value, error) {
	e, r := &p.entries[i], &p.recorded[i]
	if waiting := p.byRequest[c.request]; waiting[0] == i {
		p.byRequest[c.request] = waiting[1:]
	} else {
		p.byRequest[c.request] = slices.DeleteFunc(waiting, func(j int) bool { return j == i })
	}
	r.used = true
	switch {
	case !r.writes:
	case e.Ability == vm.AbilityFile:
		// It has no answer, so it may swap with a write to another file.
		if p.done.overtook(r.target, i) || r.at.checkpoints != p.done.checkpoints {
			p.moved(e, r)
		}
	case r.at != p.done.point:
		// Even an answer that the draft ignores counts, since in this order it might be an error.
		if !p.done.offTape {
			p.moved(e, r)
		}
		return p.stop(c, answerMayNotHold)
	}
	p.done.pass(e, r, i)
	return e.Result, e.Err
}

const answerMayNotHold = "the draft makes a %s.%s after other writes or checkpoints than the run did, so the recorded answer may not hold"

func (p *player) moved(e *tape.Entry, r *recorded) {
	p.writes = append(p.writes, Write{e.Ability + "." + e.Op, writeMoved, r.args, r.args, r.target})
	p.done.offTape = true
}

// checkpoint pauses at one that is not on the tape, as a live run would. But what
// somebody would have said to another question than the one they answered is not known.
func (p *player) checkpoint(c *call, i int) (tape.Value, error) {
	if i >= 0 {
		return p.serve(c, i)
	}
	for j := range p.entries {
		if !p.recorded[j].used && isAnswered(&p.entries[j]) {
			return p.stop(c, "the draft asks a %s.%s other than the one that was given")
		}
	}
	p.writes = append(p.writes, Write{Effect: c.ability + "." + c.op, How: writeAdded, New: c.parsed})
	return tape.Value{}, nil
}

func isAnswered(e *tape.Entry) bool {
	return e.Ability == vm.AbilityCheckpoint && e.Result.String() != "null"
}

func (p *player) newWrite(c *call) (tape.Value, error) {
	p.writes = append(p.writes, Write{Effect: c.ability + "." + c.op, How: writeAdded, New: c.parsed, target: c.target})
	p.done.offTape = true
	if c.ability == vm.AbilityFile {
		return tape.Value{}, nil // it has no answer to guess
	}
	return p.stop(c, "the draft makes a %s.%s that the run did not, so what follows is not known")
}

func (p *player) stop(c *call, format string) (tape.Value, error) {
	p.Stopped = fmt.Sprintf(format, c.ability, c.op)
	p.Request = string(value.AppendBrief(nil, c.parsed, 200))
	return tape.Value{}, tape.ErrStopped
}

// Writes returns, once the draft has run, the writes and checkpoints in which it differs.
// Of a draft that was stopped, none counts as dropped.
func (p *player) Writes() []Write {
	if !p.strayed && p.next == len(p.entries) {
		return nil
	} else if !p.strayed {
		p.stray()
	}
	type place struct{ effect, target string }
	added := map[place][]int{}
	for i, w := range p.writes {
		if w.How == writeAdded {
			added[place{w.Effect, w.target}] = append(added[place{w.Effect, w.target}], i)
		}
	}
	for i := range p.recorded {
		e, r := &p.entries[i], &p.recorded[i]
		if r.used || !r.writes && e.Ability != vm.AbilityCheckpoint {
			continue
		}
		at := place{e.Ability + "." + e.Op, r.target}
		if instead := added[at]; len(instead) > 0 {
			p.writes[instead[0]].How, p.writes[instead[0]].Old, added[at] = writeChanged, r.args, instead[1:]
		} else if p.Stopped == "" {
			p.writes = append(p.writes, Write{Effect: at.effect, How: writeDropped, Old: r.args})
		}
	}
	return p.writes
}
