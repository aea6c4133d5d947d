package release

import (
	"bytes"
	"testing"

	"github.com/reprise/reprise/rule"
)

func TestAProposalInInstructionSet1IsWhatItsSourceCompilesTo(t *testing.T) {
	r, err := Read(t.Context(), "../../compat/testdata/v1/registry.jsonl", nil)
	if err != nil {
		t.Fatal(err)
	}
	v := r.All()[0]
	released := must(v.Program())
	if !bytes.Contains(released.Artifact(), []byte(`"checkpoint `)) || checkIsCompiledFromItsSource(v) != nil {
		t.Error("a released artifact with a checkpoint cannot be approved")
	}
	forged, err := rule.Load(bytes.Replace(released.Artifact(), []byte("amount > 1000"), []byte("amount > 10"), 1))
	if err != nil || checkIsCompiledFromItsSource(versionOf(forged)) == nil {
		t.Errorf("an artifact with another's source can be approved, or %v", err)
	}
}
