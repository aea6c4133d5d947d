package bytecode

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/value"
)

const (
	format = 1
	kind   = "artifact"
)

// ErrNewer is matched by the error for an artifact from a later version of reprise.
var ErrNewer = errors.New("it was made by a newer version of reprise; upgrade to read it")

// stored is an artifact as JSON. Code, Lines and Catches run in parallel.
type stored struct {
	Format         int              `json:"format"`
	Kind           string           `json:"kind"`
	InstructionSet int              `json:"instruction_set"`
	Header         Header           `json:"header"`
	Files          []File           `json:"files"`
	Variables      []Variable       `json:"variables"`
	Temporaries    int              `json:"temporaries"`
	Constants      jsontext.Value   `json:"constants"`
	Code           []string         `json:"code"`
	Lines          []Line           `json:"lines"`
	Catches        []int32          `json:"catches"`
	Probes         []Probe          `json:"probes"`
	Tables         []*table.Table   `json:"tables,omitempty"`
	Zones          []*calendar.Zone `json:"zones,omitempty"`
	Data           []DataFile       `json:"data,omitempty"`
	Written        []PathPattern    `json:"written,omitempty"`
}

// Encode returns a's one stored form, which is canonical JSON.
func (a *Artifact) Encode() ([]byte, error) {
	outline, err := a.encodeOutline()
	if err != nil {
		return nil, err
	}
	return a.withBulk(outline)
}

// encodeOutline returns a's stored form without its bulk; see bulk.go.
func (a *Artifact) encodeOutline() ([]byte, error) {
	tables, files := a.withoutBulk()
	s := stored{
		Format:         format,
		Kind:           kind,
		InstructionSet: a.InstructionSet,
		Header:         a.Header,
		Files:          a.Files,
		Variables:      a.Variables,
		Temporaries:    a.Temporaries,
		Constants:      value.AppendJSON(nil, value.List(a.Constants)),
		Probes:         a.Probes,
		Tables:         tables,
		Zones:          a.Zones,
		Data:           files,
		Written:        a.Written,
	}
	var text []byte
	for _, in := range a.Code {
		text = append(text[:0], in.Op.String()...)
		for _, operand := range in.Operands {
			text = strconv.AppendInt(append(text, ' '), int64(operand), 10)
		}
		s.Code = append(s.Code, string(text))
		s.Lines = append(s.Lines, in.Line)
		s.Catches = append(s.Catches, in.Catch)
	}
	data, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	return value.Canonical(data)
}

// Decode reads an artifact and checks it, so that running it cannot go outside
// its registers or its code. It accepts only what [Artifact.Encode] writes.
// The result refers to data, which must not change afterwards.
func Decode(data []byte) (*Artifact, error) {
	a, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("not a usable artifact: %w", err)
	}
	return a, nil
}

func decode(whole []byte) (*Artifact, error) {
	data, bulk := splitBulk(whole)
	// The versions are read first and alone, since any other member may have another form in a later one.
	var versions struct {
		Format         int    `json:"format"`
		Kind           string `json:"kind"`
		InstructionSet int    `json:"instruction_set"`
	}
	if err := json.Unmarshal(data, &versions); err != nil {
		return nil, err
	}
	switch {
	case versions.Kind != kind:
		return nil, fmt.Errorf("its kind is %.40q", versions.Kind)
	case versions.Format > format || versions.InstructionSet > features.newest:
		return nil, fmt.Errorf("format %d, instruction set %d: %w", versions.Format, versions.InstructionSet, ErrNewer)
	}
	var s stored
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, err
	}
	a, err := s.artifact()
	if err != nil {
		return nil, err
	}
	if err := bulk.addTo(a); err != nil {
		return nil, err
	}
	if err := a.Check(); err != nil {
		return nil, err
	}
	if again, err := a.encodeOutline(); err != nil || !bytes.Equal(again, data) {
		return nil, errors.New("it is not in canonical form")
	}
	return a, nil
}

func (s *stored) artifact() (*Artifact, error) {
	constants, err := (&value.Decoder{Bounded: true}).Decode(s.Constants, new(value.Arena))
	if err != nil {
		return nil, fmt.Errorf("constants: %w", err)
	}
	if len(s.Lines) != len(s.Code) || len(s.Catches) != len(s.Code) {
		return nil, errors.New("code, lines and catches differ in length")
	}
	a := &Artifact{
		InstructionSet: s.InstructionSet,
		Header:         s.Header,
		Files:          s.Files,
		Variables:      s.Variables,
		Temporaries:    s.Temporaries,
		Constants:      constants.Items(),
		Code:           make([]Instruction, len(s.Code)),
		Probes:         s.Probes,
		Tables:         s.Tables,
		Zones:          s.Zones,
		Data:           s.Data,
		Written:        s.Written,
	}
	for pc, text := range s.Code {
		words := strings.Split(text, " ")
		op, ok := features.opByName[words[0]]
		if !ok {
			return nil, fmt.Errorf("instruction %d has the unknown op %.40q", pc, words[0])
		}
		in := Instruction{Op: op, Line: s.Lines[pc], Catch: s.Catches[pc]}
		for _, word := range words[1:] {
			operand, err := strconv.ParseInt(word, 10, 32)
			if err != nil {
				return nil, fmt.Errorf("instruction %d: %w", pc, err)
			}
			in.Operands = append(in.Operands, int32(operand))
		}
		a.Code[pc] = in
	}
	return a, nil
}
