package release

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

func versionOf(program *rule.Program) *Version {
	v := &Version{Evidence: new(Evidence), artifact: new(proposedArtifact)}
	v.artifact.program.Store(program)
	return v
}

func largeProgram(version string) *rule.Program {
	return compile(version, strings.Repeat("# "+strings.Repeat("x", 1022)+"\n", largeArtifact>>10)+"Respond with 1\n")
}

func (d *fixture) publishLarge(version string) {
	program := largeProgram(version)
	evidence, _ := try(d.t, program, passing)
	must(d.Propose(d.t.Context(), program, evidence, "ann"))
	d.all("approve "+version+" bob", "replace "+version)
}

func isInvalid(err error) bool {
	_, ok := errors.AsType[*InvalidError](err)
	return ok
}

func TestALargeArtifactIsLoadedWhenItIsUsed(t *testing.T) {
	d := newFixture(t)
	d.publishLarge("1.0.0")
	d.publishLarge("2.0.0")
	asGitMayLeaveIt := "\uFEFF" + strings.ReplaceAll(string(must(os.ReadFile(d.Path))), "\n", "\r\n")
	must(0, os.WriteFile(d.Path, []byte(asGitMayLeaveIt), 0o600))
	for _, read := range []func(context.Context, string, []seal.PublicKey) (*Registry, error){Read, Open} {
		for _, v := range must(read(t.Context(), d.Path, nil)).All() {
			if v.artifact.program.Load() != nil {
				t.Errorf("%v was kept in memory", v)
			}
			if first := must(v.Program()); first.Hash() != v.Artifact || must(v.Program()) != first {
				t.Errorf("%v has another program", v)
			}
		}
	}
}

func TestARefreshKeepsOnlyThePublishedPrograms(t *testing.T) {
	d := newFixture(t)
	d.publishLarge("1.0.0")
	r := must(Open(t.Context(), d.Path, nil))
	program := must(r.Version(id("1.0.0")).Program())
	d.all("propose 2.0.0 ann", "approve 2.0.0 bob")
	r = must(r.Refresh(t.Context()))
	if must(r.Version(id("1.0.0")).Program()) != program {
		t.Error("the published program was loaded again")
	}
	d.all("replace 2.0.0")
	if must(r.Refresh(t.Context())).Version(id("1.0.0")).artifact.program.Load() != nil {
		t.Error("the retired program was kept")
	}
}

func TestAnArtifactThatChangedAfterTheReadIsNotLoaded(t *testing.T) {
	d := newFixture(t)
	program := largeProgram("1.0.0")
	evidence, _ := try(t, program, passing)
	must(d.Propose(t.Context(), program, evidence, "ann"))
	v := must(Open(t.Context(), d.Path, nil)).Version(id("1.0.0"))
	stored := must(os.ReadFile(d.Path))
	for _, changed := range [][]byte{bytes.Replace(stored, []byte("xxx"), []byte("xyx"), 1), nil} {
		must(0, os.WriteFile(d.Path, changed, 0o600))
		if _, err := v.Program(); !isInvalid(err) {
			t.Errorf("with %d bytes: %v", len(changed), err)
		}
	}
}

func TestAMalformedLargeArtifactNeitherVerifiesNorAdvances(t *testing.T) {
	d := newFixture(t)
	d.all("propose 0.1.0 ann")
	before := must(Read(t.Context(), d.Path, nil))
	program := largeProgram("1.0.0")
	malformed := bytes.Replace(program.Artifact(), []byte(`"finish`), []byte(`"vanish`), 1)
	evidence, _ := try(t, program, passing)
	evidence.Artifact = ledger.Sum(malformed)
	evidence.rehash()
	must(d.append(t.Context(), before.Head.Hash, &step{
		Action: Propose, RuleID: "t.rule", RuleVersion: "1.0.0", By: "ann",
		ArtifactHash: evidence.Artifact, Artifact: malformed,
		EvidenceHash: evidence.Hash, Evidence: value.AppendJSON(nil, evidence.value()),
	}, time.Now()))

	_, readErr := Read(t.Context(), d.Path, nil)
	_, refreshErr := before.Refresh(t.Context())
	_, loadErr := must(Open(t.Context(), d.Path, nil)).Version(id("1.0.0")).Program()
	for i, err := range []error{readErr, refreshErr, loadErr, d.do("approve 1.0.0 bob")} {
		if !isInvalid(err) || !strings.Contains(err.Error(), "vanish") {
			t.Errorf("%d: %v", i, err)
		}
	}
}
