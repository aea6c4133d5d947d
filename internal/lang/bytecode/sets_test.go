package bytecode_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/vm"
)

const (
	plainRule  = "Respond with n plus 1"
	pausesRule = `Checkpoint "Go on?" asking for approved`
)

func compiled(t *testing.T, source string) []byte {
	t.Helper()
	parsed := syntax.Parse(syntax.Source{Text: source}, nil, 200)
	a := compile.Program(parsed, nil)
	if a == nil {
		t.Fatalf("%s: %s", source, parsed.Errors[0].Message)
	}
	data, err := a.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// declaring returns a stored artifact with another instruction set declared.
func declaring(artifact []byte, set int) []byte {
	return regexp.MustCompile(`"instruction_set":\d+`).ReplaceAll(artifact, fmt.Appendf(nil, `"instruction_set":%d`, set))
}

// loadedSet returns the instruction set that the VM sees in a stored artifact.
func loadedSet(t *testing.T, artifact []byte) int {
	t.Helper()
	a, err := bytecode.Decode(artifact)
	if err != nil {
		t.Fatal(err)
	}
	return vm.Load(a).NewMachine().InstructionSet()
}

func wantRefused(t *testing.T, artifact []byte, reason string) {
	t.Helper()
	_, err := bytecode.Decode(artifact)
	if err == nil || errors.Is(err, bytecode.ErrNewer) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want a refusal that says %q", err, reason)
	}
}

func TestEveryOpAndHeaderMemberIsInASet(t *testing.T) {
	names := map[string]bool{}
	for op := range bytecode.NumOps {
		if op.InstructionSet() < 1 || names[op.String()] {
			t.Errorf("op %d (%v) has no row in instructionSets, or shares its name", op, op)
		}
		names[op.String()] = true
	}
	a, err := bytecode.Decode(declaring(compiled(t, plainRule), bytecode.NewestSet()))
	if err != nil {
		t.Fatal(err)
	}
	for _, member := range reflect.ValueOf(&a.Header).Elem().Fields() {
		if member.Kind() == reflect.Slice {
			member.Set(reflect.MakeSlice(member.Type(), 0, 0))
		} else {
			member.SetString("x")
		}
	}
	if err := a.Check(); err != nil {
		t.Error(err)
	}
}

func TestAddingASetChangesNoArtifact(t *testing.T) {
	for _, source := range []string{plainRule, pausesRule} {
		t.Run(source, func(t *testing.T) {
			stored := compiled(t, source)
			bytecode.AddSet(t)
			if again := compiled(t, source); !bytes.Equal(again, stored) {
				t.Errorf("it compiled to\n%s\nand now compiles to\n%s", stored, again)
			}
			if got := loadedSet(t, stored); got != bytecode.StrictSet {
				t.Errorf("it loads with set %d, want %d", got, bytecode.StrictSet)
			}
		})
	}
}

func TestTheTableDecidesWhatIsEmittedAndWhatIsLoaded(t *testing.T) {
	for name, source := range map[string]string{
		"slugify": "Respond with slugify title",
		"callers": "Callers:\n  The shop\n" + plainRule,
		"clock":   "Permissions:\n  Clock\n" + plainRule,
	} {
		t.Run(name, func(t *testing.T) {
			added := bytecode.AddSet(t, name)
			artifact := compiled(t, source)
			if got := loadedSet(t, artifact); got != added {
				t.Errorf("a rule that uses it has set %d, want %d", got, added)
			}
			if got := loadedSet(t, compiled(t, plainRule)); got != bytecode.StrictSet {
				t.Errorf("a rule that does not use it has set %d", got)
			}
			wantRefused(t, declaring(artifact, added-1), `"`+name+`"`)
		})
	}
}

func TestAnArtifactMayNotUseMoreThanItDeclares(t *testing.T) {
	wantRefused(t, declaring(compiled(t, pausesRule), 1), `instruction set 1, which has no op "pause"`)
	wantRefused(t, declaring(compiled(t, plainRule), 0), "no instruction set 0")
	withClock := compiled(t, "Permissions:\n  Clock\n"+plainRule)
	wantRefused(t, bytes.Replace(withClock, []byte(`"clock"`), []byte(`"radio"`), 1), `no permission "radio"`)
}

// A set may change how old ops behave, so the declared set counts even if a lower one has all the ops.
func TestTheVMSeesTheDeclaredSet(t *testing.T) {
	for set := 1; set <= bytecode.NewestSet(); set++ {
		if got := loadedSet(t, declaring(compiled(t, plainRule), set)); got != set {
			t.Errorf("declared %d, and the VM sees %d", set, got)
		}
	}
}

func TestALaterSetIsNewerWhateverItHolds(t *testing.T) {
	later := string(declaring(compiled(t, plainRule), bytecode.NewestSet()+1))
	for _, change := range [][2]string{
		{"", ""},
		{`"add `, `"look_up `},
		{`"header":{}`, `"header":{"types":{}}`},
		{`"temporaries":1`, `"tables":[],"temporaries":{"small":1}`},
	} {
		_, err := bytecode.Decode([]byte(strings.Replace(later, change[0], change[1], 1)))
		if !errors.Is(err, bytecode.ErrNewer) || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("with %s: got %v", change[1], err)
		}
	}
}
