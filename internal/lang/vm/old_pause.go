package vm

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

func hasCheckpoint(a *bytecode.Artifact) bool {
	return slices.ContainsFunc(a.Code, func(in bytecode.Instruction) bool { return in.Op == bytecode.Checkpoint })
}

// RestrictPause takes the output of a run of p. If the run paused at instruction set 1's checkpoint,
// whose output has every variable, print and check, it returns the output that the pause op would
// have given, showing only the variables named. It returns any other output as it is.
func (p *Program) RestrictPause(output []byte, showing []string) []byte {
	if !p.pausesWithAll || !bytes.HasPrefix(output, []byte(`{"asking":`)) {
		return output
	}
	o := Result{Status: Paused}
	// Only what is kept is decoded: the rest may be as large as the memory limit.
	for key, text := range jsonFields(output) {
		switch key {
		case "asking":
			o.Asking, _ = value.Parse(text)
		case "prompt":
			prompt, _ := value.Parse(text)
			o.Message = prompt.Text()
		case "context":
			for name, variables := range jsonFields(text) {
				o.Context, o.Variables = name, pickFields(variables, showing)
			}
		}
	}
	return o.AppendOutput(nil)
}

func pickFields(object []byte, keys []string) value.Value {
	var fields []value.Field
	for key, text := range jsonFields(object) {
		if slices.Contains(keys, key) {
			v, _ := value.Parse(text)
			fields = append(fields, field(key, v))
		}
	}
	return value.Record(fields...)
}

// jsonFields yields the keys of a JSON object and the text of their values. It stops at what is malformed.
func jsonFields(object []byte) func(yield func(string, []byte) bool) {
	return func(yield func(string, []byte) bool) {
		d := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true))
		for _, err := d.ReadToken(); err == nil && d.PeekKind() == '"'; {
			name, _ := d.ReadToken() // an error shows again below
			key := name.String()
			var text []byte
			if text, err = d.ReadValue(); err == nil && !yield(key, text) {
				return
			}
		}
	}
}
