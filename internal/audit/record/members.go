package record

import (
	"strconv"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// rawMembers is the JSON text of each member that a [Record] has, or nil where the line lacks it.
type rawMembers struct {
	ruleID, ruleVersion, asOf, chosenOn                 []byte
	artifact, input, output, journal, resumes, registry []byte
	success, paused, salted                             []byte
	instructions, labels, runtime                       []byte
}

// findMembers makes one pass over a line. Looking up each member by name took an eighth of a replay's time.
func findMembers(line *ledger.Record) (raw rawMembers) {
	for key, text := range line.Members() {
		switch key {
		case "rule_id":
			raw.ruleID = text
		case "rule_version":
			raw.ruleVersion = text
		case "as_of":
			raw.asOf = text
		case "chosen_on":
			raw.chosenOn = text
		case "artifact_sha256":
			raw.artifact = text
		case "input_sha256":
			raw.input = text
		case "output_sha256":
			raw.output = text
		case "journal_sha256":
			raw.journal = text
		case "resumes":
			raw.resumes = text
		case "registry_sha256":
			raw.registry = text
		case "success":
			raw.success = text
		case "paused":
			raw.paused = text
		case "salted":
			raw.salted = text
		case "instruction_count":
			raw.instructions = text
		case "labels":
			raw.labels = text
		case "runtime":
			raw.runtime = text
		}
	}
	return raw
}

// memberReader decodes members, and remembers the name of one that is missing or malformed.
type memberReader struct{ bad string }

// presence says whether a record must have a member.
type presence bool

const (
	required presence = true
	optional presence = false
)

// has reports whether a member is there, and notes it if a required one is not.
func (m *memberReader) has(key string, raw []byte, p presence) bool {
	if raw == nil && p == required {
		m.bad = key
	}
	return raw != nil
}

// text sets *s, and avoids an allocation if *s already has the member's value.
func (m *memberReader) text(key string, raw []byte, s *string, p presence) {
	if !m.has(key, raw, p) {
		*s = ""
		return
	}
	if n := len(raw); n == len(*s)+2 && raw[0] == '"' && string(raw[1:n-1]) == *s {
		return
	}
	v, _ := value.Parse(raw) // the ledger has checked that it is JSON
	*s = v.Text()
	if v.Kind() != value.KindText {
		m.bad = key
	}
}

func (m *memberReader) digest(key string, raw []byte, p presence) (d ledger.Digest) {
	if m.has(key, raw, p) && (raw[0] != '"' || d.UnmarshalText(raw[1:len(raw)-1]) != nil) {
		m.bad = key
	}
	return d
}

func (m *memberReader) flag(key string, raw []byte, p presence) bool {
	if m.has(key, raw, p) && string(raw) != "true" && string(raw) != "false" {
		m.bad = key
	}
	return string(raw) == "true"
}

func (m *memberReader) count(key string, raw []byte) int64 {
	if string(raw) == "null" {
		return -1
	}
	n, err := strconv.ParseInt(string(raw), 10, 64)
	if err != nil || n < 0 {
		m.bad = key
	}
	return n
}

func (m *memberReader) texts(key string, raw []byte) map[string]string {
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
