package answer

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A Problem is a call that was made and should not have been, or the reverse, or a call that could not be checked.
type Problem struct {
	// Inconclusive is true if the call could not be checked, as opposed to being wrong.
	Inconclusive bool
	Reason       string
	// Call is the live call, or the recorded one if none was made. Only a recorded call has a Seq.
	Call Name
	// During is the seq of the only inbound request that was in flight, or 0.
	During int
	// Request is, for a statement, the request that During names. Rivals has the seqs of others that may have made it.
	Request route.Target
	Rivals  []int
	// Nearest is the recorded call that is most like a live one, and Differences says how the two differ.
	Nearest     *Name
	Differences []compare.Difference
}

// refusal tells the caller why its call has no answer. It reveals no value.
func (p Problem) refusal() string {
	text := p.Call.String() + ": " + p.Reason
	if p.Nearest == nil || len(p.Differences) == 0 {
		return text
	}
	paths := make([]string, len(p.Differences))
	for i, d := range p.Differences {
		paths[i] = d.Path
	}
	return fmt.Sprintf("%s; the nearest is #%d %s, which differs in %s",
		text, p.Nearest.Seq, p.Nearest, strings.Join(paths, ", "))
}

// A Name identifies a call in a report.
type Name struct {
	Seq int
	route.Target
	// Text is that of a [proto.Statement].
	Text string
}

func (n Name) String() string { return n.Method + " " + n.Origin + n.Path }

// Counts are the numbers of calls in one replay, by what happened to them.
type Counts struct {
	Recorded int `json:"recorded"`
	// Statements is how many of the recorded calls are to databases, without health checks and the like.
	Statements int `json:"statements,omitzero"`
	Answered   int `json:"answered"`
	// Polled counts the polls that were told nothing new, of which there may be any number.
	Polled int `json:"polled,omitzero"`
	// Extra calls matched no recorded one. Missing calls were recorded and not made.
	Extra   int `json:"extra"`
	Missing int `json:"missing"`
	// Excused calls are extra or missing, and a skipped request or an any_count setting explains that.
	Excused int `json:"excused"`
	// Unchecked calls could not be found right or wrong.
	Unchecked int `json:"unchecked"`
}

// NameOf names a call that has no secrets in it. seq is 0 for one that is not in the recording.
func NameOf(seq int, call proto.Replayable) Name {
	name := Name{Seq: seq, Target: call.Target()}
	if statement, ok := call.(proto.Statement); ok {
		name.Text = statement.Text()
	}
	return name
}

func (c *Counts) add(other Counts) {
	c.Recorded += other.Recorded
	c.Answered += other.Answered
	c.Polled += other.Polled
	c.Extra += other.Extra
	c.Missing += other.Missing
	c.Excused += other.Excused
	c.Unchecked += other.Unchecked
}
