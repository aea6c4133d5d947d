package tape

// A request is a call that a playback is looking for an answer to.
type request struct {
	Entry
	op *Op // nil if the frame does not describe the op

	reduced    Value // Args through op.Match, once hasReduced
	hasReduced bool
}

// reducedArgs returns the part of r's arguments that must match.
func (r *request) reducedArgs() (Value, error) {
	if !r.hasReduced {
		reduced, err := r.op.matchArgs(r.Args)
		if err != nil {
			return Value{}, err
		}
		r.reduced = reduced
		r.hasReduced = true
	}
	return r.reduced, nil
}

func (r *request) sameOp(e *Entry) bool { return e.Op == r.Op && e.Ability == r.Ability }

func (r *request) matches(e *Entry) (bool, error) {
	if !r.sameOp(e) {
		return false, nil
	}
	// Equal arguments reduce alike, so the usual case never runs Match.
	if same := r.Args.Equal(e.Args); same || r.op == nil || r.op.Match == nil {
		return same, nil
	}
	recorded, err := r.op.Match(e.Args)
	if err != nil {
		return false, e.wrap(err)
	}
	live, err := r.reducedArgs()
	return err == nil && live.Equal(recorded), err
}

// scanLimit is the length up to which searching a tape is faster than indexing it.
const scanLimit = 16

// find returns the index of the entry that answers r, or -1.
func (p *Playback) find(r *request) (int, error) {
	entries := p.tape.entries
	end := min(p.next+1, len(entries))
	if p.byRequest && len(entries) <= scanLimit {
		end = len(entries)
	}
	// In either order, the first unused entry is the one to try first.
	for i := p.next; i < end; i++ {
		if !p.unused(i) {
			continue
		}
		if ok, err := r.matches(&entries[i]); ok || err != nil {
			return i, err
		}
	}
	if !p.byRequest || end == len(entries) {
		return -1, nil
	}
	return p.lookUp(r)
}

// queues lists the entries of one op by request, each list in order.
type queues struct {
	byText map[string][]int
	opaque []int
}

// A queueKey identifies an op. It includes the *Op because two frames may match the same op in different ways.
type queueKey struct {
	ability, name string
	op            *Op
}

func (p *Playback) lookUp(r *request) (int, error) {
	q, err := p.queuesFor(r)
	if err != nil {
		return -1, err
	}
	live, err := r.reducedArgs()
	if err != nil {
		return -1, err
	}
	if !live.IsJSON() {
		for _, i := range q.opaque {
			if !p.unused(i) {
				continue
			}
			if ok, err := r.matches(&p.tape.entries[i]); ok || err != nil {
				return i, err
			}
		}
		return -1, nil
	}
	queue := q.byText[live.text]
	for len(queue) > 0 && !p.unused(queue[0]) {
		queue = queue[1:]
	}
	if len(queue) == 0 {
		delete(q.byText, live.text)
		return -1, nil
	}
	q.byText[live.text] = queue[1:]
	return queue[0], nil
}

// queuesFor indexes the unused entries of r's op the first time it is asked to.
func (p *Playback) queuesFor(r *request) (*queues, error) {
	key := queueKey{ability: r.Ability, name: r.Op}
	if r.op != nil && r.op.Match != nil {
		key.op = r.op
	}
	if q := p.queues[key]; q != nil {
		return q, nil
	}
	q := &queues{byText: map[string][]int{}}
	for i := p.next; i < len(p.tape.entries); i++ {
		e := &p.tape.entries[i]
		if !p.unused(i) || !r.sameOp(e) {
			continue
		}
		recorded, err := r.op.matchArgs(e.Args)
		switch {
		case err != nil:
			return nil, e.wrap(err)
		case recorded.IsJSON():
			q.byText[recorded.text] = append(q.byText[recorded.text], i)
		default:
			q.opaque = append(q.opaque, i)
		}
	}
	if p.queues == nil {
		p.queues = map[queueKey]*queues{}
	}
	p.queues[key] = q
	return q, nil
}
