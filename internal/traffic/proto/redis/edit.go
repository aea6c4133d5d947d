package redis

import (
	"slices"

	"github.com/reprise/reprise/internal/value"
)

// An editor is shown each string of a message, and returns what is to stand in its place. Redaction is one editor, and
// a replay's walk is the other. A path is valid only during the call.
type editor interface {
	// key is for a key or a channel.
	key(at value.Path, text string) string
	// name is for the name of a member of the record at a path: a field, or one of several members or keys.
	name(at value.Path, what role, key, text string) string
	// prose is for a script or an error's message.
	prose(at value.Path, text string) string
	// value is for what is stored under a key, or for an option.
	value(at value.Path, of place, text string) string
	// fields changes, in place, the values of the record at a path. key is "" if the names are themselves keys.
	fields(at value.Path, key string, names, values []string)
}

// A place is where a value is stored.
type place struct {
	key, field string
	// after is the string before it in a list of no known meaning, such as a script's. That may be its field.
	after    string
	isNumber bool // RESP has it as one
	isOption bool // it says how to store, as a time to live does, and is not stored itself
}

// A traversal shows an editor the strings of one command or its reply. It copies what changes.
type traversal struct {
	editor
	path value.Path
}

func (t *traversal) enter(key string) { t.path = append(t.path, value.Step{Key: key}) }

func (t *traversal) enterItem(i int) {
	t.path = append(t.path, value.Step{Kind: value.StepIndex, Index: i})
}

func (t *traversal) leaveTo(depth int) { t.path = t.path[:depth] }

// storedNames are those of the arguments that are data, and not options.
var storedNames = []string{"value", nameValues, "member", "members", "pivot", nameOther}

// command returns c's arguments as they are edited, and whether any has changed.
func (t *traversal) command(c *command) (args []string, changed bool) {
	args = c.args
	set := func(i int, text string) {
		if text != args[i] && !changed {
			args = slices.Clone(args)
			changed = true
		}
		if changed {
			args[i] = text
		}
	}
	var room [8]role
	roles := c.roles(room[:0])
	key := c.firstKey(roles)
	keyCount := 0
	for _, r := range roles {
		if r.isKey() {
			keyCount++
		}
	}
	depth := len(t.path)
	keysSeen := 0
	var labelled []int
	for i, r := range roles {
		switch {
		case r.as == asSyntax, r.as == asFlag:
		case r.as == asLabelled:
			labelled = append(labelled, i)
		case r.isKey() && r.as != asLabel && r.as != asMember:
			t.enter(rootKey)
			if keyCount > 1 {
				t.enterItem(keysSeen)
			}
			keysSeen++
			set(i, t.key(t.path, c.args[i]))
		default:
			set(i, t.argument(c, i, r, key))
		}
		t.leaveTo(depth)
	}
	if len(labelled) > 0 {
		names := make([]string, len(labelled))
		values := make([]string, len(labelled))
		for j, i := range labelled {
			names[j] = c.args[roles[i].index]
			values[j] = c.args[i]
		}
		if roles[0].as == asLabel {
			key = ""
		}
		t.enter(rootArgs)
		t.enter(roles[labelled[0]].name)
		t.fields(t.path, key, names, values)
		t.leaveTo(depth)
		for j, i := range labelled {
			set(i, values[j])
		}
	}
	return args, changed
}

// firstKey returns the key under which the command's values are taken to be stored, or "".
func (c *command) firstKey(roles []role) string {
	if i := slices.IndexFunc(roles, role.isKey); i >= 0 {
		return c.args[i]
	}
	return ""
}

// argument edits any argument but a plain key or a labelled value. It leaves its steps on the path.
func (t *traversal) argument(c *command, i int, r role, key string) string {
	text := c.args[i]
	if r.isKey() && r.as == asMember {
		t.enter(rootKey)
		return t.name(t.path, r, key, text)
	}
	t.enter(rootArgs)
	if r.isKey() {
		t.enter(nameValues) // the keys of MSET
	} else {
		t.enter(r.name)
	}
	switch {
	case r.as == asLabel, r.as == asMember:
		return t.name(t.path, r, key, text)
	case r.name == nameScript && !c.is(hasScript):
		return text // a hash
	case r.name == nameScript:
		return t.prose(t.path, text)
	case r.as == asItem:
		t.enterItem(r.index)
	}
	if r.name == "channel" {
		return t.key(t.path, text)
	}
	of := place{key: key, isOption: !slices.Contains(storedNames, r.name)}
	if r.index > 0 && c.isOpaque() {
		of.after = c.args[i-1]
	}
	return t.value(t.path, of, text)
}

// reply returns the reply to c as it is edited, and whether it has changed.
func (t *traversal) reply(c *command, reply node) (_ node, changed bool) {
	if reply.kind == status && reply.text == "OK" || reply.kind.isNull() {
		return reply, false
	}
	var room [8]role
	of := place{key: c.firstKey(c.roles(room[:0]))}
	if named, ok := c.withFieldNames(reply); ok {
		named, changed = t.node(c, named, nil, of)
		return c.withoutFieldNames(reply, named), changed
	}
	return t.node(c, reply, c.replyShape(), of)
}

func (t *traversal) node(c *command, n node, s *shape, of place) (_ node, changed bool) {
	text := n.text
	switch {
	case s.hasNames(n):
		return t.members(c, n, s, of)
	case n.kind.isAggregate():
		return t.items(c, n, s, of)
	case text == "", n.kind == boolean:
	case n.kind.isError():
		n.text = t.prose(append(t.path, value.Step{Key: "error"}), text)
	case n.kind == verbatim:
		format := min(len(text), len("txt:"))
		n.text = text[:format] + t.prose(t.path, text[format:])
	case s != nil && s.isKey && n.kind == bulk:
		n.text = t.key(t.path, text)
	default:
		of.isNumber = n.kind == integer || n.kind == double || n.kind == bigNumber
		if s != nil && s.isSecret {
			of.field = "password"
		}
		n.text = t.value(t.path, of, text)
	}
	return n, n.text != text
}

// replace sets an item of n. It copies the items first, unless copied says that this has been done.
func (n *node) replace(i int, item node, copied *bool) {
	if !*copied {
		n.items = slices.Clone(n.items)
		*copied = true
	}
	n.items[i] = item
}

func (t *traversal) items(c *command, n node, s *shape, of place) (_ node, changed bool) {
	depth := len(t.path)
	for i, item := range n.items {
		itemShape := s
		if n.kind != attributed {
			itemShape = s.item(i)
			t.enterItem(i)
		} else if i < len(n.items)-1 {
			itemShape = nil
		}
		if s == perKey && n.kind == array {
			of.key = c.arg(i)
		}
		if i > 0 && c.isOpaque() {
			of.after = n.items[i-1].text
		}
		if edited, differs := t.node(c, item, itemShape, of); differs {
			n.replace(i, edited, &changed)
		}
		t.leaveTo(depth)
	}
	return n, changed
}

// members edits a map, or an array that stands for one. Its strings go to the editor together, as a row.
func (t *traversal) members(c *command, n node, s *shape, of place) (_ node, changed bool) {
	depth := len(t.path)
	var names, values []string
	var positions []int
	for i := 0; i < len(n.items); i += 2 {
		name := n.items[i]
		item := n.items[i+1]
		if text := t.name(t.path, role{as: asLabel}, of.key, name.text); text != name.text {
			n.replace(i, node{kind: name.kind, text: text}, &changed)
		}
		if item.kind == bulk && s != passwords {
			names = append(names, name.text)
			values = append(values, item.text)
			positions = append(positions, i+1)
			continue
		}
		t.enter(textForm(name.text))
		if edited, differs := t.node(c, item, s.member(), place{key: of.key, field: name.text}); differs {
			n.replace(i+1, edited, &changed)
		}
		t.leaveTo(depth)
	}
	if len(names) > 0 {
		t.fields(t.path, of.key, names, values)
	}
	for j, i := range positions {
		if values[j] != n.items[i].text {
			n.replace(i, bulkOf(values[j]), &changed)
		}
	}
	return n, changed
}

// editRequest edits the request of x, which must be the caller's own copy. If numbered is true, the paths into a
// transaction start with commands[i].
func (t *traversal) editRequest(x *Exchange, numbered bool) (changed bool) {
	x.request.args, changed = t.command(&x.request)
	copied := false
	for i := range x.queued {
		if numbered {
			t.enter(rootCommands)
			t.enterItem(i)
		}
		args, differs := t.command(&x.queued[i])
		t.leaveTo(0)
		if differs && !copied {
			x.queued = slices.Clone(x.queued)
			copied = true
		}
		if differs {
			x.queued[i].args = args
		}
	}
	return changed || copied
}

// editReply is editRequest for the reply. asked is x as it was before its request was edited.
func (t *traversal) editReply(x, asked *Exchange, numbered bool) (changed bool) {
	t.enter(rootReply)
	defer t.leaveTo(0)
	x.rejected = slices.Clone(x.rejected)
	edit := func(c *command, reply node) node {
		edited, differs := t.reply(c, reply)
		changed = changed || differs
		return edited
	}
	for i, r := range x.rejected {
		x.rejected[i].reply = edit(&unknownCommand, r.reply)
	}
	if !x.isTransaction() || len(x.reply.items) == 0 {
		x.reply = edit(&asked.request, x.reply)
		return changed
	}
	i := 0
	x.reply = asked.eachResult(x.reply, func(c *command, result node) node {
		t.leaveTo(1)
		if numbered {
			t.enterItem(i)
		}
		i++
		return edit(c, result)
	})
	return changed
}
