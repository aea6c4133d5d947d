package record

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// KindErasure is the kind of a record that lists, under "lines", the runs whose journals were removed on purpose.
const KindErasure = "erasure"

// KindRun is the kind of a run's record.
const KindRun = "run"

// ErrNotRun means that a line is not a well-formed record of a run.
var ErrNotRun = errors.New("not the record of a run")

// Record is what an audit log says of one run. A hash that does not apply is zero.
type Record struct {
	ledger.Position
	Time time.Time

	RuleID, RuleVersion     string
	Runtime, RuntimeVersion string

	Artifact, Input, Output ledger.Digest
	Journal                 ledger.Digest
	Resumes                 ledger.Digest // the record of the paused run that this one continues
	Registry                ledger.Digest

	Success, Paused, Salted bool
	Instructions            int64  // -1 for a Go function
	AsOf, ChosenOn          string // see [Record.Day]
	Labels                  map[string]string

	runtimeText string // what Runtime and RuntimeVersion were read from
}

// Day returns the day, YYYY-MM-DD, on which the run's version had to be in force: its AsOf, or else its ChosenOn,
// or else the day of its Time in UTC. A resumption has the day of its pause; if it does not repeat that, Day is "".
func (r *Record) Day() string {
	switch {
	case r.AsOf != "":
		return r.AsOf
	case r.ChosenOn != "":
		return r.ChosenOn
	case !r.Resumes.IsZero():
		return ""
	}
	return effective.Day(r.Time)
}

// Read sets r from a line of a log, and keeps nothing of the line. Reading many
// lines into one Record seldom allocates.
func (r *Record) Read(line *ledger.Record) error {
	if !line.IsKind(KindRun) {
		return fmt.Errorf("%w: its kind is %.40q", ErrNotRun, line.Kind())
	}
	r.Position = line.Position
	r.Time = line.Time()
	m := memberReader{line: line}
	m.text("rule_id", &r.RuleID, true)
	m.text("rule_version", &r.RuleVersion, true)
	m.text("as_of", &r.AsOf, false)
	m.text("chosen_on", &r.ChosenOn, false)
	r.Artifact = m.digest("artifact_sha256", true)
	r.Input = m.digest("input_sha256", true)
	r.Output = m.digest("output_sha256", true)
	r.Journal = m.digest("journal_sha256", false)
	r.Resumes = m.digest("resumes", false)
	r.Registry = m.digest("registry_sha256", false)
	r.Success = m.flag("success", true)
	r.Paused = m.flag("paused", false)
	r.Salted = m.flag("salted", false)
	r.Instructions = m.count("instruction_count")
	r.Labels = m.texts("labels")
	r.readRuntime(&m)
	if m.bad != "" {
		return fmt.Errorf("%w: its %s is missing or malformed", ErrNotRun, m.bad)
	}
	return nil
}

// readRuntime decodes the runtime, unless it is the same as in the last line that was read.
func (r *Record) readRuntime(m *memberReader) {
	raw := m.line.Member("runtime")
	if raw != nil && string(raw) == r.runtimeText {
		return
	}
	runtime := m.texts("runtime")
	r.Runtime = runtime["kind"]
	r.RuntimeVersion = runtime["version"]
	r.runtimeText = string(raw)
	if r.Runtime == "" {
		m.bad = "runtime"
		r.runtimeText = ""
	}
}

// memberReader reads the members of a line, and remembers the name of one that is missing or malformed.
type memberReader struct {
	line *ledger.Record
	bad  string
}

func (m *memberReader) raw(key string, required bool) []byte {
	raw := m.line.Member(key)
	if raw == nil && required {
		m.bad = key
	}
	return raw
}

// text sets *s, and avoids an allocation if *s already has the member's value.
func (m *memberReader) text(key string, s *string, required bool) {
	raw := m.raw(key, required)
	if n := len(raw); n == 0 {
		*s = ""
	} else if n != len(*s)+2 || raw[0] != '"' || string(raw[1:n-1]) != *s {
		v, _ := value.Parse(raw) // the ledger has checked that it is JSON
		*s = v.Text()
		if v.Kind() != value.KindText {
			m.bad = key
		}
	}
}

func (m *memberReader) digest(key string, required bool) ledger.Digest {
	d, ok := m.line.Digest(key)
	if !ok && m.raw(key, required) != nil {
		m.bad = key
	}
	return d
}

func (m *memberReader) flag(key string, required bool) bool {
	raw := m.raw(key, required)
	if raw != nil && string(raw) != "true" && string(raw) != "false" {
		m.bad = key
	}
	return string(raw) == "true"
}

func (m *memberReader) count(key string) int64 {
	raw := m.raw(key, true)
	if string(raw) == "null" {
		return -1
	}
	n, err := strconv.ParseInt(string(raw), 10, 64)
	if err != nil || n < 0 {
		m.bad = key
	}
	return n
}

func (m *memberReader) texts(key string) map[string]string {
	raw := m.raw(key, false)
	if raw == nil {
		return nil
	}
	v, _ := value.Parse(raw)
	texts := map[string]string{}
	for i, name := range v.Keys() {
		texts[name] = v.At(i).Text()
		if v.At(i).Kind() != value.KindText {
			m.bad = key
		}
	}
	if v.Kind() != value.KindRecord {
		m.bad = key
	}
	return texts
}
