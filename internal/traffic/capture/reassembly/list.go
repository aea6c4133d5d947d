package reassembly

// flowList is a doubly linked list whose links are in the flows themselves.
type flowList struct {
	front, back *flow
	len         int
}

func (l *flowList) pushBack(f *flow) {
	f.prev = l.back
	if l.back == nil {
		l.front = f
	} else {
		l.back.next = f
	}
	l.back = f
	l.len++
}

func (l *flowList) remove(f *flow) {
	if f.prev == nil {
		l.front = f.next
	} else {
		f.prev.next = f.next
	}
	if f.next == nil {
		l.back = f.prev
	} else {
		f.next.prev = f.prev
	}
	f.prev = nil
	f.next = nil
	l.len--
}

func (l *flowList) moveToBack(f *flow) {
	if l.back != f {
		l.remove(f)
		l.pushBack(f)
	}
}
