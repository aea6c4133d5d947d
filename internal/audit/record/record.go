package record

import (
	"errors"
	"fmt"
	"time"

	"github.com/reprise/reprise/internal/audit/effective"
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
	raw := findMembers(line)
	var m memberReader
	m.text("rule_id", raw.ruleID, &r.RuleID, required)
	m.text("rule_version", raw.ruleVersion, &r.RuleVersion, required)
	m.text("as_of", raw.asOf, &r.AsOf, optional)
	m.text("chosen_on", raw.chosenOn, &r.ChosenOn, optional)
	r.Artifact = m.digest("artifact_sha256", raw.artifact, required)
	r.Input = m.digest("input_sha256", raw.input, required)
	r.Output = m.digest("output_sha256", raw.output, required)
	r.Journal = m.digest("journal_sha256", raw.journal, optional)
	r.Resumes = m.digest("resumes", raw.resumes, optional)
	r.Registry = m.digest("registry_sha256", raw.registry, optional)
	r.Success = m.flag("success", raw.success, required)
	r.Paused = m.flag("paused", raw.paused, optional)
	r.Salted = m.flag("salted", raw.salted, optional)
	r.Instructions = m.count("instruction_count", raw.instructions)
	r.Labels = m.texts("labels", raw.labels)
	r.readRuntime(&m, raw.runtime)
	if m.bad != "" {
		return fmt.Errorf("%w: its %s is missing or malformed", ErrNotRun, m.bad)
	}
	return nil
}

// readRuntime decodes the runtime, unless it is the same as in the last line that was read.
func (r *Record) readRuntime(m *memberReader, raw []byte) {
	if raw != nil && string(raw) == r.runtimeText {
		return
	}
	runtime := m.texts("runtime", raw)
	r.Runtime = runtime["kind"]
	r.RuntimeVersion = runtime["version"]
	r.runtimeText = string(raw)
	if r.Runtime == "" {
		m.bad = "runtime"
		r.runtimeText = ""
	}
}
