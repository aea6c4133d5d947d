package reprise

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/build"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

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

// facts is the part of a record that is one run's own.
type facts struct {
	input, output, journal ledger.Digest
	nonce                  nonce
	instructions           int64 // negative for none
	success, paused        bool

	key        ledger.Digest
	marker     string // only if there is no journal to name it
	batchID    string
	batchInput int64
	chosenOn   string
}

// appendMembers appends a record's members as canonical JSON.
func (s *stamp) appendMembers(dst []byte, f *facts) []byte {
	dst = append(dst, s.first...)
	if f.batchID != "" {
		dst = append(append(dst, `,"batch_id":"`...), f.batchID...)
		dst = strconv.AppendInt(append(dst, `","batch_input":`...), f.batchInput, 10)
	}
	if f.chosenOn != "" {
		dst = value.AppendString(append(dst, `,"chosen_on":`...), f.chosenOn)
	}
	dst = appendDigest(dst, ledger.KeyMember, &f.key)
	dst = append(appendDigest(dst, "input_sha256", &f.input), `,"instruction_count":`...)
	if f.instructions < 0 {
		dst = append(dst, "null"...)
	} else {
		dst = strconv.AppendInt(dst, f.instructions, 10)
	}
	dst = append(appendDigest(dst, "journal_sha256", &f.journal), s.labels...)
	if f.marker != "" {
		dst = value.AppendString(append(dst, `,"marker":`...), f.marker)
	}
	if !s.Salted {
		dst = append(hex.AppendEncode(append(dst, `,"nonce":"`...), f.nonce[:]), '"')
	}
	dst = appendDigest(dst, "output_sha256", &f.output)
	if f.paused {
		dst = append(dst, `,"paused":true`...)
	}
	return append(strconv.AppendBool(append(append(dst, s.last...), `,"success":`...), f.success), '}')
}
