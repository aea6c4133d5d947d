package vm

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

func hasCheckpoint(a *bytecode.Artifact) bool {
	return slices.ContainsFunc(a.Code, func(in bytecode.Instruction) bool { return in.Op == bytecode.Checkpoint })
}

// RestrictPause removes from a run's output what its caller may not see. Instruction set 1's checkpoint puts every
// variable, print and check in the output of a pause. For such an output, RestrictPause returns what the pause op
// would have given, showing only the variables named. It returns any other output unchanged.
func (p *Program) RestrictPause(output []byte, showing []string) []byte {
	if !p.hasOldPause || !bytes.HasPrefix(output, []byte(`{"asking":`)) {
		return output
	}
	// The variables may be as large as the memory limit, so this skips them.
	var pause struct {
		Asking  jsontext.Value      `json:"asking"`
		Prompt  string              `json:"prompt"`
		Context map[string]struct{} `json:"context"`
	}
	unmarshalPart(output, &pause)
	result := Result{Status: Paused, Message: pause.Prompt}
	result.Asking, _ = value.Parse(pause.Asking)
	for name := range pause.Context {
		result.Context = name
		result.Variables = pickVariables(output, name, showing)
	}
	return result.AppendOutput(nil)
}

// pickVariables returns a record of the variables with the given keys, from the context of a pause.
func pickVariables(output []byte, context string, keys []string) value.Value {
	if len(keys) == 0 {
		return value.Record()
	}
	var pause struct {
		Context map[string]map[string]jsontext.Value `json:"context"`
	}
	unmarshalPart(output, &pause)
	var fields []value.Field
	for _, key := range keys {
		if text, ok := pause.Context[context][key]; ok {
			v, _ := value.Parse(text)
			fields = append(fields, field(key, v))
		}
	}
	return value.Record(fields...)
}

// unmarshalPart decodes as much of an output as is well formed. Damage can only make the caller see less.
func unmarshalPart(output []byte, into any) {
	// Checking for duplicate names would hold every key of what is skipped.
	_ = json.Unmarshal(output, into, jsontext.AllowDuplicateNames(true))
}
