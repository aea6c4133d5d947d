package reprise

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/build"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// KindRun is the kind of a run's record.
const KindRun = "run"

// The kinds of runtime.
const (
	RuntimeNative = "native" // a rule
	RuntimeGo     = "go"     // a [Func]
)

// ErrNotRun is matched by the error for a record that is not a well-formed record of a run.
var ErrNotRun = errors.New("not the record of a run")

// Record is what an audit log says of one run. A hash that does not apply is zero.
type Record struct {
	ledger.Position
	Time time.Time

	RuleID, RuleVersion     string
	Runtime, RuntimeVersion string

	Artifact, Input, Output ledger.Digest
	Journal                 ledger.Digest
	Resumes                 ledger.Digest // the record of the paused run that this one carries on
	Registry                ledger.Digest

	Success, Paused, Salted bool
	Instructions            int64 // -1 for a Go function
	AsOf                    string
	Labels                  map[string]string

	runtimeText string // what Runtime and RuntimeVersion were read from
}

// Read sets r from a line of a log, and keeps nothing of the line. Reading many
// lines into one Record seldom allocates.
func (r *Record) Read(line *ledger.Record) error {
	if !line.IsKind(KindRun) {
		return fmt.Errorf("%w: its kind is %.40q", ErrNotRun, line.Kind())
	}
	r.Position, r.Time = line.Position, line.Time()
	m := members{line: line}
	m.text("rule_id", &r.RuleID, true)
	m.text("rule_version", &r.RuleVersion, true)
	m.text("as_of", &r.AsOf, false)
	r.Artifact, r.Input, r.Output = m.digest("artifact_sha256", true), m.digest("input_sha256", true), m.digest("output_sha256", true)
	r.Journal, r.Resumes, r.Registry = m.digest("journal_sha256", false), m.digest("resumes", false), m.digest("registry_sha256", false)
	r.Success, r.Paused, r.Salted = m.flag("success", true), m.flag("paused", false), m.flag("salted", false)
	r.Instructions, r.Labels = m.count("instruction_count"), m.texts("labels")
	if raw := line.Member("runtime"); raw == nil || string(raw) != r.runtimeText {
		runtime := m.texts("runtime")
		if r.Runtime, r.RuntimeVersion, r.runtimeText = runtime["kind"], runtime["version"], string(raw); r.Runtime == "" {
			m.bad, r.runtimeText = "runtime", ""
		}
	}
	if m.bad != "" {
		return fmt.Errorf("%w: its %s is missing or malformed", ErrNotRun, m.bad)
	}
	return nil
}

// members reads the members of a line, and remembers one that is wrong.
type members struct {
	line *ledger.Record
	bad  string
}

func (m *members) raw(key string, required bool) []byte {
	raw := m.line.Member(key)
	if raw == nil && required {
		m.bad = key
	}
	return raw
}

func (m *members) text(key string, s *string, required bool) {
	raw := m.raw(key, required)
	if n := len(raw); n == 0 {
		*s = ""
	} else if n != len(*s)+2 || raw[0] != '"' || string(raw[1:n-1]) != *s {
		v, _ := value.Parse(raw) // the ledger has checked that it is JSON
		if *s = v.Text(); v.Kind() != value.KindText {
			m.bad = key
		}
	}
}

func (m *members) digest(key string, required bool) ledger.Digest {
	d, ok := m.line.Digest(key)
	if !ok && m.raw(key, required) != nil {
		m.bad = key
	}
	return d
}

func (m *members) flag(key string, required bool) bool {
	raw := m.raw(key, required)
	if raw != nil && string(raw) != "true" && string(raw) != "false" {
		m.bad = key
	}
	return string(raw) == "true"
}

func (m *members) count(key string) int64 {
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

func (m *members) texts(key string) map[string]string {
	raw := m.raw(key, false)
	if raw == nil {
		return nil
	}
	v, _ := value.Parse(raw)
	texts := map[string]string{}
	for i, name := range v.Keys() {
		if texts[name] = v.At(i).Text(); v.At(i).Kind() != value.KindText {
			m.bad = key
		}
	}
	if v.Kind() != value.KindRecord {
		m.bad = key
	}
	return texts
}

// A stamp is the part of a record that is the same for many runs, ready to be copied.
type stamp struct {
	Record
	first, labels, last string
}

// newStamp takes from r the rule's identity and how it was chosen, and its labels.
func newStamp(r Record, moreLabels map[string]string) (*stamp, error) {
	labels := map[string]string{}
	maps.Copy(labels, r.Labels)
	maps.Copy(labels, moreLabels)
	r.Labels, r.RuntimeVersion = labels, build.Version()
	s := &stamp{Record: r}

	const mostLabelBytes = 4096
	var fields []value.Field
	for key, text := range labels {
		if key == "" || !utf8.ValidString(key) || !utf8.ValidString(text) {
			return nil, errors.New("a label needs a key, and must be UTF-8")
		}
		fields = append(fields, value.Field{Key: key, Value: value.Text(text)})
	}
	if fields != nil {
		s.labels = `,"labels":` + value.Record(fields...).String()
	}
	if len(s.labels) > mostLabelBytes {
		return nil, fmt.Errorf("the labels take more than %d bytes; they are for references, not for data", mostLabelBytes)
	}

	b := appendDigest([]byte("{"), "artifact_sha256", &r.Artifact)
	b = append(b[:1], b[2:]...) // no comma before the first member
	if r.AsOf != "" {
		b = value.AppendString(append(b, `,"as_of":`...), r.AsOf)
	}
	s.first = string(b)
	b = appendDigest(appendDigest(nil, "registry_sha256", &r.Registry), "resumes", &r.Resumes)
	b = value.AppendString(append(b, `,"rule_id":`...), r.RuleID)
	b = value.AppendString(append(b, `,"rule_version":`...), r.RuleVersion)
	b = value.AppendString(append(b, `,"runtime":{"kind":`...), r.Runtime)
	b = append(value.AppendString(append(b, `,"version":`...), r.RuntimeVersion), '}')
	if r.Salted {
		b = append(b, `,"salted":true`...)
	}
	s.last = string(b)
	return s, nil
}

// appendDigest appends a member with a comma before it, unless d is zero.
func appendDigest(dst []byte, key string, d *ledger.Digest) []byte {
	if d.IsZero() {
		return dst
	}
	dst = append(append(append(dst, `,"`...), key...), `":"`...)
	return append(hex.AppendEncode(dst, d[:]), '"')
}

// appendNonce appends what keeps a record from being guessed. A receipt's proof holds
// hashes over other records, which would otherwise confirm a guess at one.
func appendNonce(dst []byte) []byte {
	var nonce [12]byte
	_, _ = rand.Read(nonce[:]) // it never fails
	return hex.AppendEncode(dst, nonce[:])
}

// facts is the part of a record that is one run's own.
type facts struct {
	input, output, journal ledger.Digest
	instructions           int64 // negative for none
	success, paused        bool
}

// appendMembers appends a record's members as canonical JSON.
func (s *stamp) appendMembers(dst []byte, f *facts) []byte {
	dst = append(appendDigest(append(dst, s.first...), "input_sha256", &f.input), `,"instruction_count":`...)
	if f.instructions < 0 {
		dst = append(dst, "null"...)
	} else {
		dst = strconv.AppendInt(dst, f.instructions, 10)
	}
	dst = append(appendDigest(dst, "journal_sha256", &f.journal), s.labels...)
	if !s.Salted {
		dst = append(appendNonce(append(dst, `,"nonce":"`...)), '"')
	}
	dst = appendDigest(dst, "output_sha256", &f.output)
	if f.paused {
		dst = append(dst, `,"paused":true`...)
	}
	return append(strconv.AppendBool(append(append(dst, s.last...), `,"success":`...), f.success), '}')
}
