package receipt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// Source is a file, URL, service or the like that a run got data from. That data may be other people's, and
// a journal is hashed as a whole, so no part can be left out. So a journal goes in a receipt only if each source
// is named.
type Source struct {
	Name  string // such as "file:watchlist.csv"; it has no control characters
	Calls int
	Bytes int // of the arguments and results of those calls
}

// Sources returns the sources of a run's journal, in the order of their first use.
func Sources(run *record.Record, j *journal.Journal) []Source {
	var sources []Source
	places := map[string]int{}
	for _, e := range j.Tape.Entries() {
		if needsNoConsent(run, &e) {
			continue
		}
		name := text.Escape(sourceName(&e))
		i, seen := places[name]
		if !seen {
			i = len(sources)
			places[name] = i
			sources = append(sources, Source{Name: name})
		}
		sources[i].Calls++
		sources[i].Bytes += len(e.Args.String())
		if e.Err != nil {
			sources[i].Bytes += len(e.Err.Error())
		} else {
			sources[i].Bytes += len(e.Result.String())
		}
	}
	return sources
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

// DisclosureError is a journal whose sources are not exactly those of [Options.Disclose].
type DisclosureError struct {
	Sources []Source // all that the journal has
	Unnamed []string // those of them that were not named
	Unknown []string // the names that match none
}

func (e *DisclosureError) Error() string {
	if len(e.Unknown) > 0 {
		return fmt.Sprintf("the run has no source named %q", e.Unknown[0])
	}
	return "its journal holds what the run read, in full, and that may be other people's data"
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
