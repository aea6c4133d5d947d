package receipt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// Source is a file, URL, service or the like that a run got data from, or a file that is part of its rule. That data
// may be other people's, and a journal and an artifact are each hashed as a whole, so no part can be left out. So they
// go in a receipt only if each source is named.
type Source struct {
	Name   string // such as "file:watchlist.csv"; it has no control characters
	InRule bool   // the artifact holds it, as a table or an own file
	Calls  int
	Bytes  int // of what the artifact holds, and of the arguments and results of those calls
}

// Where says where a receipt has the source's data, as in "in 2 calls".
func (s Source) Where() string {
	switch {
	case !s.InRule:
		return "in " + text.Count(s.Calls, "call")
	case s.Calls == 0:
		return "in the rule"
	}
	return "in the rule and " + text.Count(s.Calls, "call")
}

// Sources returns the [RuleFiles] of a run's program, and then the sources of its journal in the order of their first
// use. program is nil for a run that has no artifact.
func Sources(run *record.Record, program *rule.Program, j *journal.Journal) []Source {
	var list sourceList
	list.addRuleFiles(program)
	for _, e := range j.Tape.Entries() {
		if needsNoConsent(run, &e) {
			continue
		}
		s := list.named(sourceName(&e))
		s.Calls++
		s.Bytes += len(e.Args.String())
		if e.Err != nil {
			s.Bytes += len(e.Err.Error())
		} else {
			s.Bytes += len(e.Result.String())
		}
	}
	return list.sources
}

// RuleFiles returns the files whose content is in a program's artifact, whichever of them a run reads.
// program may be nil.
func RuleFiles(program *rule.Program) []Source {
	var list sourceList
	list.addRuleFiles(program)
	return list.sources
}

// A sourceList has one source for each name.
type sourceList struct {
	sources []Source
	indexes map[string]int
}

// named returns the source with a name, which it adds if need be. The result is valid until the next call.
func (l *sourceList) named(name string) *Source {
	name = text.Escape(name)
	if l.indexes == nil {
		l.indexes = map[string]int{}
	}
	i, seen := l.indexes[name]
	if !seen {
		i = len(l.sources)
		l.indexes[name] = i
		l.sources = append(l.sources, Source{Name: name})
	}
	return &l.sources[i]
}

func (l *sourceList) addRuleFiles(program *rule.Program) {
	if program == nil {
		return
	}
	add := func(path string, stored []byte) {
		s := l.named(vm.AbilityFile + ":" + path)
		s.InRule = true
		s.Bytes += len(stored)
	}
	artifact := compiled.Of(program).Artifact
	for _, t := range artifact.Tables {
		rows, _ := t.Rows.MarshalJSON() // it never fails
		add(t.File, rows)
	}
	for i := range artifact.Data {
		add(artifact.Data[i].Path, value.Marshal(artifact.Data[i].Value))
	}
}

// needsNoConsent reports whether an effect is known to reveal nobody else's data.
func needsNoConsent(run *record.Record, e *tape.Entry) bool {
	if e.Ability == vm.AbilityClock {
		return e.Op == vm.OpNow || e.Op == vm.OpToday || e.Op == "sleep"
	}
	if !record.RuntimeOf(run).BuiltinEffects {
		return false // a Go function's random bytes may be a key, and it defines its own effects
	}
	switch e.Ability {
	case vm.AbilityRandom:
		return true
	case vm.AbilityFile: // a rule can write only what it derived from its input and its sources
		return e.Op == vm.OpWrite || e.Op == vm.OpAppend
	case vm.AbilityCheckpoint: // a null result means that the run paused there, unanswered
		return e.Err == nil && e.Result.String() == "null"
	}
	return false
}

func sourceName(e *tape.Entry) string {
	args, _ := value.Parse([]byte(e.Args.String())) // arguments of another shape leave the subject empty
	var subject string
	switch e.Ability {
	case vm.AbilityHTTP:
		if url := args.Field("url").Text(); url != "" {
			return url
		}
	case vm.AbilityFile:
		subject = args.Field("path").Text()
	case vm.AbilityService:
		subject = args.Field("name").Text()
	case vm.AbilityModel:
		subject = cmp.Or(args.Field("model").Text(), "default")
	case vm.AbilityCheckpoint:
		var keys []string
		for _, key := range args.Field("asking").Items() {
			keys = append(keys, key.Text())
		}
		subject = strings.Join(keys, ",")
	case "sql":
		subject = strings.Join(strings.Fields(args.Field("query").Text()), " ")
	}
	return e.Ability + ":" + cmp.Or(subject, e.Op)
}

// DisclosureError is a run whose sources are not exactly those of [Options.Disclose].
type DisclosureError struct {
	Sources []Source // all that the run has
	Unnamed []string // those of them that were not named
	Unknown []string // the names that match none
}

func (e *DisclosureError) Error() string {
	if len(e.Unknown) > 0 {
		return fmt.Sprintf("the run has no source named %q", e.Unknown[0])
	}
	return "the receipt would hold the rule's files and what the run read, in full, and that may be other people's data"
}

func checkDisclosure(sources []Source, named []string) error {
	e := &DisclosureError{Sources: sources}
	unmatched := map[string]bool{}
	for _, name := range named {
		unmatched[name] = true
	}
	for _, s := range sources {
		if !unmatched[s.Name] {
			e.Unnamed = append(e.Unnamed, s.Name)
		}
		delete(unmatched, s.Name)
	}
	e.Unknown = slices.DeleteFunc(slices.Clone(named), func(name string) bool { return !unmatched[name] })
	if len(e.Unnamed)+len(e.Unknown) == 0 {
		return nil
	}
	return e
}
