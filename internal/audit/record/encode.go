package record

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

// A Template holds the part of a record that is the same for many runs, already encoded.
type Template struct {
	Record
	countsInstructions bool

	// A record's members are sorted, so the shared ones fall into three pieces.
	head, labels, tail string
}

// NewTemplate returns a template with r's identity, runtime, dates and labels. moreLabels are added to r's.
func NewTemplate(r Record, moreLabels map[string]string) (*Template, error) {
	labels := map[string]string{}
	maps.Copy(labels, r.Labels)
	maps.Copy(labels, moreLabels)
	r.Labels = labels
	r.RuntimeVersion = build.Version()

	encodedLabels, err := encodeLabels(labels)
	if err != nil {
		return nil, err
	}
	return &Template{
		Record:             r,
		countsInstructions: RuntimeOf(&r).CountsInstructions,
		head:               encodeHead(&r),
		labels:             encodedLabels,
		tail:               encodeTail(&r),
	}, nil
}

func encodeLabels(labels map[string]string) (string, error) {
	const maxLabelBytes = 4096
	if len(labels) == 0 {
		return "", nil
	}
	var fields []value.Field
	for key, text := range labels {
		if key == "" || !utf8.ValidString(key) || !utf8.ValidString(text) {
			return "", errors.New("a label needs a key, and must be UTF-8")
		}
		fields = append(fields, value.Field{Key: key, Value: value.Text(text)})
	}
	encoded := `,"labels":` + value.Record(fields...).String()
	if len(encoded) > maxLabelBytes {
		return "", fmt.Errorf("the labels take more than %d bytes; they are for references, not for data", maxLabelBytes)
	}
	return encoded, nil
}

func encodeHead(r *Record) string {
	b := []byte(`{"artifact_sha256":"` + r.Artifact.String() + `"`)
	if r.AsOf != "" {
		b = appendText(b, "as_of", r.AsOf)
	}
	return string(b)
}

func encodeTail(r *Record) string {
	b := appendDigest(nil, "registry_sha256", &r.Registry)
	b = appendDigest(b, "resumes", &r.Resumes)
	b = appendText(b, "rule_id", r.RuleID)
	b = appendText(b, "rule_version", r.RuleVersion)
	b = append(b, `,"runtime":{"kind":`...)
	b = value.AppendString(b, r.Runtime)
	b = appendText(b, "version", r.RuntimeVersion)
	b = append(b, '}')
	if r.Salted {
		b = append(b, `,"salted":true`...)
	}
	return string(b)
}

// RunFields is the part of a record that differs from run to run.
type RunFields struct {
	InputHash, OutputHash, JournalHash ledger.Digest

	Nonce           Nonce // only an unsalted record has one
	Instructions    int64
	Success, Paused bool

	KeyHash    ledger.Digest // of the idempotency key
	Marker     string        // only if there is no journal to name it
	BatchID    string
	BatchInput int64
	ChosenOn   string
}

// AppendMembers appends a record's members as canonical JSON.
func (t *Template) AppendMembers(dst []byte, f *RunFields) []byte {
	dst = append(dst, t.head...)
	if f.BatchID != "" {
		dst = append(dst, `,"batch_id":"`...)
		dst = append(dst, f.BatchID...) // it needs no escapes
		dst = append(dst, `","batch_input":`...)
		dst = strconv.AppendInt(dst, f.BatchInput, 10)
	}
	if f.ChosenOn != "" {
		dst = appendText(dst, "chosen_on", f.ChosenOn)
	}
	dst = appendDigest(dst, ledger.KeyMember, &f.KeyHash)
	dst = appendDigest(dst, "input_sha256", &f.InputHash)
	dst = append(dst, `,"instruction_count":`...)
	if t.countsInstructions {
		dst = strconv.AppendInt(dst, f.Instructions, 10)
	} else {
		dst = append(dst, "null"...)
	}
	dst = appendDigest(dst, "journal_sha256", &f.JournalHash)
	dst = append(dst, t.labels...)
	if f.Marker != "" {
		dst = appendText(dst, "marker", f.Marker)
	}
	if !t.Salted {
		dst = appendHex(dst, "nonce", f.Nonce[:])
	}
	dst = appendDigest(dst, "output_sha256", &f.OutputHash)
	if f.Paused {
		dst = append(dst, `,"paused":true`...)
	}
	dst = append(dst, t.tail...)
	dst = append(dst, `,"success":`...)
	dst = strconv.AppendBool(dst, f.Success)
	return append(dst, '}')
}

// appendKey begins a member that is not the first.
func appendKey(dst []byte, key string) []byte {
	dst = append(dst, `,"`...)
	dst = append(dst, key...)
	return append(dst, `":`...)
}

func appendText(dst []byte, key, text string) []byte {
	return value.AppendString(appendKey(dst, key), text)
}

func appendHex(dst []byte, key string, data []byte) []byte {
	dst = appendKey(dst, key)
	dst = append(dst, '"')
	dst = hex.AppendEncode(dst, data)
	return append(dst, '"')
}

// appendDigest appends nothing if d is zero.
func appendDigest(dst []byte, key string, d *ledger.Digest) []byte {
	if d.IsZero() {
		return dst
	}
	return appendHex(dst, key, d[:])
}
