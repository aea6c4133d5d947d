package journal

import (
	"crypto/sha256"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// Journal is the input, effects and output of one run.
type Journal struct {
	Input, Output []byte // canonical JSON; Output is as [rule.Result] has it
	Tape          *tape.Tape
	Limits        rule.Limits // those that decide where a run stops
}

const (
	currentFormat = 1
	headerKind    = "journal"
	inputPrefix   = `{"input":`
	outputPrefix  = `{"output":`
)

// Header is a journal's first line. Its members are in canonical order.
type Header struct {
	Artifact ledger.Digest   `json:"artifact_sha256"`
	Format   int             `json:"format"`
	Kind     string          `json:"kind"`
	Limits   Limits          `json:"limits,omitzero"`
	Marker   string          `json:"marker,omitzero"` // the mark that the run made before it wrote
	Paused   *PausedSettings `json:"paused,omitzero"`
	Request  ledger.Digest   `json:"request_sha256,omitzero"` // what a retry with the run's key must match
	Resumes  ledger.Digest   `json:"resumes,omitzero"`
	Salt     ledger.Digest   `json:"salt,omitzero"`
}

// PausedSettings are the settings of a paused run that are restored when it is resumed.
type PausedSettings struct {
	Dir       string   `json:"dir"`
	Protected []string `json:"protected,omitempty"`
	Secrets   []string `json:"secrets,omitempty"` // the names of the variables that it could use
}

// Limits are the limits that decide where a run stops, so a replay needs the same.
type Limits struct {
	Instructions int64 `json:"instructions"`
	MemoryBytes  int64 `json:"memory_bytes"`
	Nesting      int   `json:"nesting"`
}

// Hash hashes an input or an output, after the salt if there is one.
func (h *Header) Hash(data []byte) (d ledger.Digest) {
	if h.Salt.IsZero() {
		return ledger.Sum(data)
	}
	hash := sha256.New()
	hash.Write(h.Salt[:])
	hash.Write(data)
	hash.Sum(d[:0])
	return d
}

// NewHeader starts the header of a run that is about to begin. run is what its record will say.
func NewHeader(run *record.Record, limits rule.Limits, random *record.Random) Header {
	h := Header{
		Artifact: run.Artifact,
		Format:   currentFormat,
		Kind:     headerKind,
		Limits:   Limits{Instructions: limits.Instructions, MemoryBytes: limits.MemoryBytes, Nesting: limits.Nesting},
		Resumes:  run.Resumes,
	}
	if run.Salted {
		random.Fill(h.Salt[:])
	}
	return h
}
