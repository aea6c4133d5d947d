package archive

import (
	"testing"

	"github.com/reprise/reprise/rule"
)

func TestAnArtifactInUseIsDecodedOnce(t *testing.T) {
	load := func(source string) *rule.Program {
		compiled, err := rule.Compile("t.dvl", []byte(source), rule.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		program, err := Load(compiled.Artifact())
		if err != nil {
			t.Fatal(err)
		}
		return program
	}
	first := load("Respond with 1\n")
	if load("Respond with 2\n") == first || load("Respond with 1\n") != first {
		t.Error("programs are not shared by artifact")
	}
}
