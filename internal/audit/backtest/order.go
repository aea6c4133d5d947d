package backtest

import (
	"iter"
	"strings"

	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/tape"
)

// A tape does not show what a write changes: a POST to /pay may change /balance, a file or a model's
// answer, and a service may read a file. During a checkpoint anything may change. So a recorded answer
// is valid only at the point where it was given, after the same writes and checkpoints. The exceptions
// are the answers that cannot depend on those; see [player.stillApplies].

// A point is how far a run has got through a tape's writes and checkpoints. Two runs that have made the same
// number of its writes, with the same last one, have made the same writes.
type point struct {
	writes      int
	lastWrite   int // the highest index on the tape among them
	checkpoints int
	offTape     bool // a write was added or moved, so no recorded point equals this one
}

// progress follows the writes and checkpoints of one run.
type progress struct {
	point
	// These have the highest index among the writes to each file, and among those under each directory.
	files, directories map[string]int
}

func (p *progress) reset() {
	if p.files == nil {
		p.files = map[string]int{}
		p.directories = map[string]int{}
	}
	p.point = point{}
	clear(p.files)
	clear(p.directories)
}

// advance notes that the run has used the entry at an index of the tape.
func (p *progress) advance(e *tape.Entry, r *entryInfo, index int) {
	if e.Ability == vm.AbilityCheckpoint {
		p.checkpoints++
	}
	if !r.writes {
		return
	}
	p.writes++
	p.lastWrite = max(p.lastWrite, index)
	if e.Ability == vm.AbilityFile {
		p.files[r.target] = max(p.files[r.target], index)
		for parent := range parents(r.target) {
			p.directories[parent] = max(p.directories[parent], index)
		}
	}
}

// hasLaterWrite reports whether the run has already made a write that comes after index on the
// tape, and that goes to the file or to a path above or under it.
func (p *progress) hasLaterWrite(file string, index int) bool {
	last := max(p.files[file], p.directories[file])
	for parent := range parents(file) {
		last = max(last, p.files[parent])
	}
	return last > index
}

// parents yields the directories that a file is under.
func parents(file string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := strings.LastIndexByte(file, '/'); end > 0 && yield(file[:end]); {
			end = strings.LastIndexByte(file[:end], '/')
		}
	}
}

// stillApplies reports whether the answer to the read at an index of the tape is valid at the draft's current point.
func (p *player) stillApplies(index int) bool {
	e := &p.entries[index]
	then := p.info[index].at
	switch {
	case e.Ability == vm.AbilityRandom, e.Ability == vm.AbilityCheckpoint, wasRefused(e):
		return true
	case e.Ability == vm.AbilityClock && (e.Op != vm.OpNow || p.timesRead < 2):
		// No write sets the clock, so moving one reading is like starting the run a moment sooner or later.
		// But two readings of the time can measure how long a write took.
		return then.checkpoints == p.done.checkpoints
	}
	return then == p.done.point
}

// wasRefused reports whether the rule's permissions stopped an effect before it reached anything.
func wasRefused(e *tape.Entry) bool { return host.IsDenial(e.Err) && !host.IsRedirectDenial(e.Err) }
