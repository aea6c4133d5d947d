package pattern

type op uint8

const (
	// These consume a character.
	opCharacter op = iota // arg
	opAnyCase             // arg, in any case
	opClass
	opAny
	opAnyButLF

	// These are assertions about the position in the text.
	opTextStart
	opTextEnd
	opLineStart
	opLineEnd
	opWordBoundary
	opNotWordBoundary

	opSave    // save the position in the text as bounds[arg]
	opJump    // jump by arg steps
	opTryNext // try the next step; if that fails, jump by arg steps
	opTryJump // try jumping by arg steps; if that fails, go to the next step
	opMatch
)

type step struct {
	op    op
	arg   int32
	join  int32 // if more than one step leads here, the number of this join, from 1
	class *class
}

// Program is a pattern made ready to search with. It is safe for concurrent use.
type Program struct {
	steps  []step
	joins  int
	groups int
}

// Compile generates p's program, in time and memory proportional to its source and its weight.
// It can be called only once.
func (p *Pattern) Compile() *Program {
	g := &Program{groups: p.groups, steps: make([]step, 0, p.Weight())}
	g.emit(p.root)
	g.add(opMatch, 0)
	ways := make([]int32, len(g.steps)+1)
	ways[0]++
	for i, s := range g.steps {
		if s.op != opJump {
			ways[i+1]++
		}
		if s.op == opJump || s.op == opTryNext || s.op == opTryJump {
			ways[i+int(s.arg)]++
		}
	}
	for i := range g.steps {
		if ways[i] > 1 {
			g.joins++
			g.steps[i].join = int32(g.joins)
		}
	}
	return g
}

func (g *Program) add(o op, arg int) int {
	g.steps = append(g.steps, step{op: o, arg: int32(arg)})
	return len(g.steps) - 1
}

// patchJumps makes the jumps at these positions lead to the next step that is added.
func (g *Program) patchJumps(positions ...int) {
	for _, at := range positions {
		g.steps[at].arg = int32(len(g.steps) - at)
	}
}

func (g *Program) emit(n *node) {
	switch n.kind {
	case leaf:
		g.steps = append(g.steps, n.step)
		if n.step.op == opClass {
			n.step.class.tabulate()
		}
	case sequence:
		for _, part := range n.parts {
			g.emit(part)
		}
	case choice:
		var ends []int
		for _, part := range n.parts[:len(n.parts)-1] {
			fork := g.add(opTryNext, 0)
			g.emit(part)
			ends = append(ends, g.add(opJump, 0))
			g.patchJumps(fork)
		}
		g.emit(n.parts[len(n.parts)-1])
		g.patchJumps(ends...)
	case capture:
		g.add(opSave, 2*n.group)
		g.emit(n.parts[0])
		g.add(opSave, 2*n.group+1)
	case repeat:
		g.emitRepeat(n)
	}
}

func (g *Program) emitRepeat(n *node) {
	enter := opTryNext
	again := opTryJump
	if n.lazy {
		enter, again = again, enter
	}
	copies := n.max
	if n.max < 0 {
		copies = max(n.min, 1)
	}
	var skips []int
	var body []step // jumps are relative, so it can be copied as it is
	for i := range copies {
		if i >= n.min {
			skips = append(skips, g.add(enter, 0))
		}
		if i == 0 {
			start := len(g.steps)
			g.emit(n.parts[0])
			body = g.steps[start:]
		} else {
			g.steps = append(g.steps, body...)
		}
	}
	switch {
	case n.max >= 0:
	case n.min == 0 && n.parts[0].nonEmpty:
		g.add(opJump, -len(body)-1)
	default: // a fork at the end lets an iteration that matched nothing still leave the loop
		g.add(again, -len(body))
	}
	g.patchJumps(skips...)
}
