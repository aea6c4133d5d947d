// Package backtest has the parts of a backtest that look at one run: a [Stage] runs a version,
// its [Player] answers effects from the tape of another, and a [Pair] finds where the two
// part. [Deltas] adds up changes exactly. The root package joins them over a log.
package backtest

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/host"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// Permissions is what the recorded version and the draft may do.
type Permissions struct {
	Old, New host.Permits
	Same     bool
}

// How a write can differ.
const (
	Added   = "added"
	Changed = "changed"
	Dropped = "dropped"
	Moved   = "moved" // past another write to the same thing, or past a checkpoint
)

// Write is a write, or a checkpoint, in which the draft differs from the recorded run.
type Write struct {
	Effect   string // such as "file.append"
	How      string
	Old, New value.Value // the arguments; null on a side that did not make it

	target string
}

// Player answers a draft's effects by request. It never guesses: an effect that the tape
// cannot answer stops the run, past any Try. It is not safe for concurrent use.
type Player struct {
	// Stopped says why the draft could not go on, and Request what it had asked for.
	Stopped, Request string
	// Assumed is set if an answer was given under narrower scopes than it was recorded
	// with. The tape does not show where links and redirects led.
	Assumed bool

	may     *Permissions
	entries []tape.Entry
	next    int // until the draft strays from the tape's order, how far it has followed it

	strayed   bool
	recorded  []recorded
	byRequest map[request][]int
	done      progress
	writes    []Write
}

type request struct{ ability, op, args string }

type recorded struct {
	args        value.Value
	target      string
	writes      bool
	before      state // of its target
	checkpoints int   // how many came before it
	used        bool
}

// state stands for what has been written to one target.
type state struct {
	writes     int
	last       int  // the entry of the latest
	unrecorded bool // one of them is not on the tape
}

func (s state) and(t state) state {
	return state{s.writes + t.writes, max(s.last, t.last), s.unrecorded || t.unrecorded}
}

type progress struct {
	targets     map[string]state
	beneath     map[string]state // the writes to what is under each path
	checkpoints int
}

// anyFile is the target of a listing, which any write to a file may change.
const anyFile = "files"

// parents yields the paths that a file or a URL is under.
func parents(target string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := strings.LastIndexByte(target, '/'); end > 0 && yield(target[:end]); {
			end = strings.LastIndexByte(target[:end], '/')
		}
	}
}

func (p *progress) write(ability, target string, entry int) {
	one, target := state{1, max(entry, 0), entry < 0}, strings.TrimRight(target, "/")
	if p.targets[target] = p.targets[target].and(one); ability == vm.AbilityFile {
		p.targets[anyFile] = p.targets[anyFile].and(one)
	}
	for parent := range parents(target) {
		p.beneath[parent] = p.beneath[parent].and(one)
	}
}

// around returns the writes that bear on a target: those to it, under it and above it. A POST
// to /orders changes what /orders/7 gives, and a DELETE of that changes what /orders does.
func (p *progress) around(target string) state {
	target = strings.TrimRight(target, "/")
	s := p.targets[target].and(p.beneath[target])
	for parent := range parents(target) {
		s = s.and(p.targets[parent])
	}
	return s
}

func (p *progress) pass(e *tape.Entry, r *recorded, index int) {
	if r.writes {
		p.write(e.Ability, r.target, index)
	} else if e.Ability == vm.AbilityCheckpoint {
		p.checkpoints++
	}
}

func (p *progress) reset() {
	if p.checkpoints = 0; p.targets == nil {
		p.targets, p.beneath = map[string]state{}, map[string]state{}
	}
	clear(p.targets)
	clear(p.beneath)
}

func targetOf(ability, op string, args value.Value) string {
	if ability == vm.AbilityFile && (op == vm.OpList || op == vm.OpFind) {
		return anyFile
	}
	return host.Target(ability, args)
}

// start readies p for a run that had these effects.
func (p *Player) start(entries []tape.Entry, may *Permissions) {
	p.Stopped, p.Request, p.Assumed = "", "", false
	p.may, p.entries, p.next, p.strayed, p.writes = may, entries, 0, false, p.writes[:0]
}

// stray does the work that a draft which follows the tape never needs.
func (p *Player) stray() {
	p.strayed, p.recorded, p.byRequest = true, p.recorded[:0], make(map[request][]int, len(p.entries))
	p.done.reset()
	for i := range p.entries {
		e := &p.entries[i]
		args, _ := value.Parse([]byte(e.Args.String())) // a journal's entries are JSON
		target := targetOf(e.Ability, e.Op, args)
		p.recorded = append(p.recorded, recorded{
			args: args, target: target, writes: host.IsWrite(e.Ability, e.Op, args) && (!host.IsDenial(e.Err) || host.IsDenialOnTheWay(e.Err)),
			before: p.done.around(target), checkpoints: p.done.checkpoints,
		})
		p.done.pass(e, &p.recorded[i], i)
		if asked := (request{e.Ability, e.Op, e.Args.String()}); i >= p.next {
			p.byRequest[asked] = append(p.byRequest[asked], i)
		}
	}
	p.done.reset()
	for i := range p.next {
		p.recorded[i].used = true
		p.done.pass(&p.entries[i], &p.recorded[i], i)
	}
}

func (p *Player) answer(ability, op string, text tape.Value) (tape.Value, error) {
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
	c := &call{request{ability, op, text.String()}, args, targetOf(ability, op, args), host.IsWrite(ability, op, args)}
	i := p.find(c)
	if ability == vm.AbilityCheckpoint {
		return p.checkpoint(c, i)
	}

	old, draft := p.may.Old, p.may.New
	wider, narrower := draft.Covers(old, ability, op, args), old.Covers(draft, ability, op, args)
	sure, denial := draft.Foresee(ability, op, args, host.Outlook{Providers: old.Providers()})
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
		return p.stop(c, "the draft makes a %s.%s after other writes or checkpoints than the run did, so the recorded answer may not hold")
	}
	return p.stop(c, "the draft makes a %s.%s whose answer was never recorded")
}

type call struct {
	request
	parsed value.Value
	target string
	writes bool
}

// find returns the first unused entry for a call, or -1. A read needs one that followed the same writes to its
// target, and a look at the clock one that followed the same checkpoints, at which time passes.
func (p *Player) find(c *call) int {
	written := p.done.around(c.target)
	for _, i := range p.byRequest[c.request] {
		if r := &p.recorded[i]; c.writes || r.before == written && (c.ability != vm.AbilityClock || r.checkpoints == p.done.checkpoints) {
			return i
		}
	}
	return -1
}

func (p *Player) serve(c *call, i int) (tape.Value, error) {
	e, r := &p.entries[i], &p.recorded[i]
	if waiting := p.byRequest[c.request]; waiting[0] == i {
		p.byRequest[c.request] = waiting[1:]
	} else {
		p.byRequest[c.request] = slices.DeleteFunc(waiting, func(j int) bool { return j == i })
	}
	overtaken := r.writes && p.done.around(r.target).last > i
	if overtaken || r.writes && r.checkpoints != p.done.checkpoints {
		p.writes = append(p.writes, Write{e.Ability + "." + e.Op, Moved, r.args, r.args, r.target})
	}
	r.used = true
	p.done.pass(e, r, i)
	return e.Result, e.Err
}

// checkpoint pauses at one that is not on the tape, as a live run would. But what
// somebody would have said to another question than the one they answered is not known.
func (p *Player) checkpoint(c *call, i int) (tape.Value, error) {
	if i >= 0 {
		return p.serve(c, i)
	}
	for j := range p.entries {
		if !p.recorded[j].used && isAnswered(&p.entries[j]) {
			return p.stop(c, "the draft asks a %s.%s other than the one that was given")
		}
	}
	p.writes = append(p.writes, Write{Effect: c.ability + "." + c.op, How: Added, New: c.parsed})
	return tape.Value{}, nil
}

func isAnswered(e *tape.Entry) bool {
	return e.Ability == vm.AbilityCheckpoint && e.Result.String() != "null"
}

func (p *Player) newWrite(c *call) (tape.Value, error) {
	p.writes = append(p.writes, Write{Effect: c.ability + "." + c.op, How: Added, New: c.parsed, target: c.target})
	if p.done.write(c.ability, c.target, -1); c.ability == vm.AbilityFile {
		return tape.Value{}, nil // it has no answer to guess
	}
	return p.stop(c, "the draft makes a %s.%s that the run did not, so what follows is not known")
}

func (p *Player) stop(c *call, format string) (tape.Value, error) {
	p.Stopped = fmt.Sprintf(format, c.ability, c.op)
	p.Request = string(value.AppendBrief(nil, c.parsed, 200))
	return tape.Value{}, tape.ErrStopped
}

// Writes returns, once the draft has run, the writes and checkpoints in which it differs.
// Of a draft that was stopped, none counts as dropped.
func (p *Player) Writes() []Write {
	if !p.strayed && p.next == len(p.entries) {
		return nil
	} else if !p.strayed {
		p.stray()
	}
	type place struct{ effect, target string }
	added := map[place][]int{}
	for i, w := range p.writes {
		if w.How == Added {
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
			p.writes[instead[0]].How, p.writes[instead[0]].Old, added[at] = Changed, r.args, instead[1:]
		} else if p.Stopped == "" {
			p.writes = append(p.writes, Write{Effect: at.effect, How: Dropped, Old: r.args})
		}
	}
	return p.writes
}
