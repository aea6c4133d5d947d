package compile

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// walk emits a loop over the list in source. The code that body emits sees the element under the name key, and
// can jump to next to skip to the next element.
func (c *compiler) walk(source register, key string, body func(item register, next *label)) {
	list, index, item := c.temporary(), c.temporary(), c.temporary()
	next := new(label)
	c.emit(bytecode.Each, list, index, source)
	c.jump(bytecode.Jump, next)
	start := c.here()
	c.bindings = append(c.bindings, binding{key, item})
	body(item, next)
	c.bindings = c.bindings[:len(c.bindings)-1]
	c.place(next)
	c.jump(bytecode.Next, start, item, list, index)
}

// temporaryWith returns a new temporary that is set to v.
func (c *compiler) temporaryWith(v value.Value) register {
	r := c.temporary()
	c.emit(bytecode.Move, r, c.constant(v))
	return r
}

func (c *compiler) each(dst register, e *syntax.Each) {
	source := c.operand(e.List)
	body := e.Body
	sort := bytecode.Sort
	if e.Descending {
		sort = bytecode.SortDescending
	}
	if body == nil && e.Form == syntax.Sort {
		c.emit(sort, dst, source, source)
		return
	}
	if body == nil {
		body = &syntax.Name{Key: elementKey}
	}
	switch e.Form {
	case syntax.Map, syntax.Sort:
		results := c.temporaryWith(value.List(nil))
		c.walk(source, elementKey, func(register, *label) { c.emit(bytecode.Append, results, c.operand(body)) })
		if e.Form == syntax.Sort {
			c.emit(sort, dst, source, results)
		} else {
			c.emit(bytecode.Move, dst, results)
		}
	case syntax.Filter, syntax.Reject:
		kept := c.temporaryWith(value.List(nil))
		c.walk(source, elementKey, func(item register, next *label) {
			c.branch(body, e.Form == syntax.Reject, next)
			c.emit(bytecode.Append, kept, item)
		})
		c.emit(bytecode.Move, dst, kept)
	case syntax.Partition:
		matched := c.temporaryWith(value.List(nil))
		rejected := c.temporaryWith(value.List(nil))
		c.walk(source, elementKey, func(item register, next *label) {
			no := new(label)
			c.branch(body, false, no)
			c.emit(bytecode.Append, matched, item)
			c.jump(bytecode.Jump, next)
			c.place(no)
			c.emit(bytecode.Append, rejected, item)
		})
		c.record(dst, []string{"matched", "rejected"}, []register{matched, rejected})
	default:
		c.search(dst, e.Form, source, body)
	}
}

// search emits find, any of and all of, which stop at the first element that decides the result.
func (c *compiler) search(dst register, form syntax.EachForm, source register, condition syntax.Expr) {
	hit, end := new(label), new(label)
	found := c.boolean(form == syntax.Any)
	exhausted := c.boolean(form == syntax.All)
	c.walk(source, elementKey, func(item register, _ *label) {
		if form == syntax.Find {
			found = item
			exhausted = c.constant(value.Value{})
		}
		c.branch(condition, form != syntax.All, hit)
	})
	c.emit(bytecode.Move, dst, exhausted)
	c.jump(bytecode.Jump, end)
	c.place(hit)
	c.emit(bytecode.Move, dst, found)
	c.place(end)
}

func (c *compiler) reduce(dst register, e *syntax.Reduce) {
	source := c.operand(e.List)
	total := c.temporary()
	c.assign(total, e.Start)
	c.bindings = append(c.bindings, binding{e.Total.Key, total})
	c.walk(source, e.Element.Key, func(register, *label) { c.assign(total, e.Body) })
	c.bindings = c.bindings[:len(c.bindings)-1]
	c.emit(bytecode.Move, dst, total)
}
