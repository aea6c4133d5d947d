package record

// A Runtime describes one kind of run: what is archived for it, and what can be checked. Other
// packages test these properties and never compare kinds. The zero Runtime is an unknown one.
type Runtime struct {
	Kind string // as records spell it

	// HasArtifact is set if the program is a compiled rule that is archived with its runs. Such a run can be
	// replayed, explained and resumed from the store alone. Otherwise the record only has a hash of the program.
	HasArtifact bool
	// FlatEffects is set if an effect never happens within another.
	FlatEffects bool
	// BuiltinEffects is set if the effects are those of the rule language, whose meaning is known.
	BuiltinEffects bool
	// CountsInstructions is set if the record's instruction_count is a number and not null.
	CountsInstructions bool
}

// The kinds of runtime, for the code that writes records.
const (
	RuntimeNative = "native" // a rule
	RuntimeGo     = "go"     // a Go function
)

// runtimes is every runtime that this build knows.
var runtimes = []Runtime{
	{Kind: RuntimeNative, HasArtifact: true, FlatEffects: true, BuiltinEffects: true, CountsInstructions: true},
	{Kind: RuntimeGo},
}

// RuntimeOf returns the runtime that a record names, or the zero Runtime if this build does not know it.
func RuntimeOf(r *Record) Runtime {
	for _, runtime := range runtimes {
		if runtime.Kind == r.Runtime {
			return runtime
		}
	}
	return Runtime{}
}

// Known reports whether this build knows the runtime. Nothing can be checked about a run of an unknown one.
func (r Runtime) Known() bool { return r.Kind != "" }
