package secrets

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/stored"
)

// declared is a secret that a test takes from its environment.
type declared struct{ name, secret string }

// StandIn is what a replayed test gets for the secret of that name.
func StandIn(name string) string { return "stand-in-for-" + name }

// Declare makes the deck's redactors remove secret. [Shared.Conceal] replaces it in the
// entries that no redactor sees.
func (s *Shared) Declare(name, secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(secret)
	s.declared = append(s.declared, declared{name, secret})
}

// Conceal returns recorded with each declared secret replaced by its stand-in, which is
// what the replayed test will pass and expect. It fails if one is left in another
// encoding, such as base64.
func (s *Shared) Conceal(recorded *tape.Tape) (*tape.Tape, error) {
	s.mu.Lock()
	secrets := slices.Clone(s.declared)
	s.mu.Unlock()
	// One secret may hold another, as a data source name does its password.
	slices.SortStableFunc(secrets, func(a, b declared) int { return cmp.Compare(len(b.secret), len(a.secret)) })
	var pairs []string
	for _, d := range secrets {
		pairs = append(pairs, d.secret, StandIn(d.name))
	}
	if pairs == nil {
		return recorded, nil
	}
	replacer := strings.NewReplacer(pairs...)
	entries := recorded.Entries()
	for i := range entries {
		if err := replaceInEntry(&entries[i], replacer); err != nil {
			return nil, err
		}
	}
	for _, d := range secrets {
		if err := d.absentFrom(entries); err != nil {
			return nil, err
		}
	}
	return tape.New(entries)
}

func replaceInEntry(e *tape.Entry, replacer *strings.Replacer) (err error) {
	if e.Ability == httpmsg.Ability && e.Op == httpmsg.Op {
		// The transport's redactor has already handled everything except the host's name.
		if req, err := httpmsg.ParseRequest([]byte(e.Args.String())); err == nil && req.Origin() != "" {
			req.URL = replacer.Replace(req.Origin()) + req.URL[len(req.Origin()):]
			e.Args, err = tape.JSON(req.AppendJSON(nil))
			return err
		}
	}
	for _, v := range []*tape.Value{&e.Args, &e.Result} {
		tree, parseErr := value.Parse([]byte(v.String()))
		if parseErr != nil {
			continue // The value is opaque.
		}
		*v, err = tape.JSON(value.AppendJSON(nil, Strings(tree, replacer.Replace)))
		if err != nil {
			return err
		}
	}
	if e.Err != nil {
		e.Err, err = stored.ParseError(Strings(stored.Of(e.Err).Value(), replacer.Replace))
	}
	return err
}

// Strings returns v with each of its strings, but not its keys, passed through change.
func Strings(v value.Value, change func(string) string) value.Value {
	switch v.Kind() {
	case value.KindText:
		return value.Text(change(v.Text()))
	case value.KindList:
		items := make([]value.Value, v.Len())
		for i, item := range v.Items() {
			items[i] = Strings(item, change)
		}
		return value.List(items)
	case value.KindRecord:
		fields := make([]value.Field, v.Len())
		for i, key := range v.Keys() {
			fields[i] = value.Field{Key: key, Value: Strings(v.At(i), change)}
		}
		return value.Record(fields...)
	}
	return v
}

// minSearchLen is the length of the shortest secret that is searched for. A shorter one could occur by chance.
const minSearchLen = 8

func (d declared) absentFrom(entries []tape.Entry) error {
	if len(d.secret) < minSearchLen || strings.Contains(StandIn(d.name), d.secret) {
		return nil
	}
	finder, err := redact.New(redact.Options{Secrets: []string{d.secret}})
	if err != nil {
		return err
	}
	for _, e := range entries {
		line, err := e.AppendJSON(nil)
		if err != nil {
			return err
		}
		if !slices.Equal(finder.RemoveGiven(line), line) {
			return fmt.Errorf("call %d (%s.%s) holds the secret %s in a form that cannot be replaced, "+
				"such as bytes or a key", e.Seq, e.Ability, e.Op, d.name)
		}
	}
	return nil
}
