package redis

import (
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/dbredact"
	"github.com/reprise/reprise/internal/value"
)

// Redact implements [proto.Exchange]. A redaction path names a command's parts in the same way inside a transaction
// as outside one.
func (x *Exchange) Redact(r *redact.Redactor) {
	if !x.HasRequest() {
		return
	}
	t := traversals.Get().(*traversal)
	defer traversals.Put(t)
	pass := dbredact.NewPass(r)
	t.editor = redactor{pass}
	asked := Exchange{request: x.request, queued: x.queued, rejected: x.rejected}
	if t.editRequest(x, false) {
		paths := slices.Concat(x.redacted, pass.Redacted())
		slices.Sort(paths)
		x.redacted = slices.Compact(paths)
	}
	if x.HasResponse() {
		pass.Response()
		t.editReply(x, &asked, false)
	}
	t.editor = nil
}

var traversals = sync.Pool{New: func() any { return new(traversal) }}

// redactor is the editor that removes secrets.
type redactor struct{ pass *dbredact.Pass }

func (r redactor) key(at value.Path, text string) string {
	return r.pass.Key(text, func() value.Path { return at })
}

func (r redactor) name(at value.Path, what role, key, text string) string {
	if what.as == asMember && what.name == "members" {
		return r.value(at, place{key: key}, text)
	}
	if what.isKey() {
		at = value.Path{{Key: rootKey}}
	}
	return r.key(at, text)
}

func (r redactor) prose(at value.Path, text string) string {
	return r.pass.Text(text, func() value.Path { return at })
}

func (r redactor) value(at value.Path, of place, text string) string {
	var column dbredact.Column
	if of.after != "" && redact.IsSecretName(of.after) {
		of.field = of.after
	}
	// A count or a time to live is no secret, whatever its key is called.
	if !of.isOption && !of.isNumber {
		column = columnOf(of.key, of.field)
	}
	return r.byParts(at, of.key, text, r.pass.Value(column, text, func() value.Path { return at }))
}

// byParts returns clean, which is text as it was redacted as a whole, unless text is MessagePack that is not wholly
// hidden. That is redacted by its parts, so that their names count and their lengths stay right.
func (r redactor) byParts(at value.Path, key, text, clean string) string {
	p, ok := unpack(text)
	if !ok {
		return clean
	}
	if start, _, _, found := redact.FindPlaceholder(clean); found && start == 0 {
		return clean
	}
	return p.edit(func(l leaf) string {
		if l.path == nil {
			return r.key(at, l.text)
		}
		var column dbredact.Column
		if name := l.path[len(l.path)-1].Key; name != "" && len(l.path) > 1 && !l.isNumber {
			column = columnOf(key, name)
		}
		return r.pass.Value(column, l.text, func() value.Path { return slices.Concat(at, l.path) })
	})
}

func (r redactor) fields(at value.Path, key string, names, values []string) {
	columns := make([]dbredact.Column, len(names))
	for i, name := range names {
		switch {
		case at[len(at)-1].Key == nameScores:
		case key == "" && !isPasswordSetting(name):
			columns[i] = columnOf(name, "")
		default:
			columns[i] = columnOf(key, name)
		}
	}
	// A name can itself be a secret, and the paths of what is redacted are stored.
	pathOf := func(i int) value.Path { return at.Key(textForm(r.key(at, names[i]))) }
	original := slices.Clone(values)
	r.pass.Row(columns, values, pathOf)
	for i, text := range original {
		if text != "" && startsMsgpack(text[0]) {
			values[i] = r.byParts(pathOf(i), key, text, values[i])
		}
	}
}

func columnOf(key, field string) dbredact.Column {
	if isPasswordSetting(field) {
		field = "password"
	}
	return dbredact.RedisColumn(key, field)
}
