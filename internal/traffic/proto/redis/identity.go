package redis

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// method returns the name under which c is matched. A script is the same whether its text or its hash is sent.
func (c *command) method() string {
	switch {
	case c.name == "EVALSHA":
		return "EVAL"
	case c.name == "EVALSHA_RO":
		return "EVAL_RO"
	case c.is(unlisted):
		return textForm(c.name)
	}
	return c.name
}

// mainKey returns the first key. If the keys are in no order, it is the one whose pattern sorts first.
func (c *command) mainKey() (_ string, ok bool) {
	all := c.keys()
	if len(all) == 0 {
		return "", false
	}
	if len(all) == 1 || c.syntax[0].form != anyOrder && c.syntax[0].form != paired {
		return all[0], true
	}
	return slices.MinFunc(all, func(a, b string) int {
		return cmp.Or(strings.Compare(keyPattern(a), keyPattern(b)), strings.Compare(a, b))
	}), true
}

const idVariable = "{id}"

// keyPattern returns a key with a variable for each part that looks like an id, such as cart:{id}.
func keyPattern(key string) string {
	parts := strings.Split(key, ":")
	for i, part := range parts {
		if route.LooksLikeID(part) || redact.HasPlaceholder(part) || looksRandom(part) {
			parts[i] = idVariable
		} else {
			parts[i] = url.PathEscape(part)
		}
	}
	return strings.Join(parts, ":")
}

// looksRandom recognises a token that happens to have few digits, by its many capitals among small letters.
func looksRandom(word string) bool {
	const (
		shortest = 16
		many     = 5
	)
	capitals := 0
	for _, r := range word {
		if unicode.IsUpper(r) {
			capitals++
		}
	}
	return len(word) >= shortest && capitals >= many && word != strings.ToUpper(word)
}

// Target has the first key as its path, with a slash for each colon.
func (x *Exchange) Target() route.Target {
	target := route.Target{Origin: x.origin, Path: "/"}
	if x.HasRequest() {
		target.Method = x.request.method()
	}
	for _, c := range x.commands() {
		if key, ok := c.mainKey(); ok {
			parts := strings.Split(key, ":")
			for i := range parts {
				parts[i] = url.PathEscape(parts[i])
			}
			target.Path += strings.Join(parts, "/")
			break
		}
	}
	return target
}

// Route returns the command and the pattern of its first key. For a transaction that is its first command with a key.
// A Lookup has its arguments in its route, since any call of the route may answer it.
func (x *Exchange) Route() string {
	if !x.HasRequest() {
		return ""
	}
	c := &x.request
	switch {
	case x.isTransaction():
		for _, queued := range x.queued {
			if _, ok := queued.mainKey(); ok {
				return c.name + " " + queued.text()
			}
		}
	case c.name == "HELLO":
		return textForm(c.name + " " + c.arg(0))
	case c.purpose == proto.Lookup:
		return textForm(c.name + " " + strings.ToLower(strings.Join(c.args, " ")))
	}
	return c.text()
}

// Text returns the command and the pattern of its first key, such as HSET cart:{id}.
func (x *Exchange) Text() string {
	if !x.HasRequest() {
		return ""
	}
	const shown = 8
	parts := []string{x.request.text()}
	for _, c := range x.queued[:min(len(x.queued), shown)] {
		parts = append(parts, c.text())
	}
	if len(x.queued) > shown {
		parts = append(parts, "...")
	}
	if x.end != "" {
		parts = append(parts, x.end)
	}
	return strings.Join(parts, "; ")
}

func (c *command) text() string {
	text := c.method()
	if c.is(unlisted) {
		text = strings.ReplaceAll(url.PathEscape(c.name), "%20", " ")
	}
	if strings.HasPrefix(text, "EVAL") {
		const shown = 8
		sum := c.scriptSum()
		text += " " + url.PathEscape(sum[:min(len(sum), shown)])
	}
	if key, ok := c.mainKey(); ok {
		text += " " + keyPattern(key)
	}
	return text
}

func (c *command) scriptSum() string { return cmp.Or(c.sha1, strings.ToLower(c.arg(0))) }

// Identity returns the database, the key and the arguments by their names. For a transaction it has the database, the
// commands and how it ended.
func (x *Exchange) Identity(opts proto.IdentityOptions) proto.Identity {
	normalize := func(text string) string { return string(opts.Normalize(value.AsBytes(text))) }
	return proto.Identity{Value: x.requestValue(normalize), SizeOnly: x.request.omitted.why == omittedLost}
}

// RequestValue returns the value of the identity.
func (x *Exchange) RequestValue(recording.Limits) value.Value { return x.requestValue(unchanged) }

func unchanged(text string) string { return text }

func (x *Exchange) requestValue(normalize func(string) string) value.Value {
	if !x.HasRequest() {
		return value.Value{}
	}
	v := x.request.value(normalize)
	if x.isTransaction() {
		commands := make([]value.Value, len(x.queued))
		for i, c := range x.queued {
			commands[i] = c.value(normalize).With("command", value.Text(c.method()))
		}
		v = value.Record(
			value.Field{Key: rootCommands, Value: value.List(commands)},
			value.Field{Key: "end", Value: value.Text(x.end)},
		)
	}
	if omitted := x.request.omitted; omitted.why != "" {
		v = v.With("omitted", value.Text(cmp.Or(omitted.sha256, omitted.why)))
	}
	// What a server says of itself, and what is published, are the same in all its databases.
	if purpose := x.request.purpose; purpose != proto.Lookup && purpose != proto.Subscribe && purpose != proto.Push {
		v = v.With("database", value.Int(int64(x.database)))
	}
	return v
}

// ResponseValue returns a record whose member reply has the reply. The fields of a hash are named in it.
func (x *Exchange) ResponseValue(recording.Limits) value.Value {
	if !x.HasResponse() {
		return value.Value{}
	}
	v := x.request.replyValue(x.reply)
	if x.isTransaction() && len(x.reply.items) > 0 {
		var results []value.Value
		x.eachResult(x.reply, func(c *command, result node) node {
			results = append(results, c.replyValue(result))
			return result
		})
		v = value.List(results)
	}
	return value.Record(value.Field{Key: rootReply, Value: v})
}
