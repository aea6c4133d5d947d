package reassembly

// flowList is a doubly linked list whose links are in the flows themselves.
type flowList struct {
	front, back *flow
	len         int
}

func (l *flowList) pushBack(f *flow) {
	f.before = l.back
	if l.back == nil {
		l.front = f
	} else {
		l.back.after = f
	}
	l.back = f
	l.len++
}

func (l *flowList) remove(f *flow) {
	if f.before == nil {
		l.front = f.after
	} else {
		f.before.after = f.after
	}
	if f.after == nil {
		l.back = f.before
	} else {
		f.after.before = f.before
	}
	f.before, f.after = nil, nil
	l.len--
}

func (l *flowList) moveToBack(f *flow) {
	if l.back != f {
		l.remove(f)
		l.pushBack(f)
	}
}
