package release

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
)

// A case may answer a read that the artifact answers itself, as one that was made from an older run does. Such a copy
// is never used. It must agree with the artifact, or the case would seem to test data that the rule does not have.

// splitAnswers returns the answers that the run has to use, and those that it may. It fails if a copy differs.
func (t *caseRunner) splitAnswers(all []Answer) (needed, spare []Answer, _ *Failure) {
	for _, a := range all {
		form := vm.FormOfEffect[a.Op]
		r := vm.FileRequest{Form: form, Path: a.Args.Field("path").Text(), Detail: a.Args.Field("layout")}
		if form == bytecode.AsMatches {
			r.Detail = a.Args.Field("pattern")
		}
		switch {
		case a.Ability != vm.AbilityFile || form == "":
			needed = append(needed, a)
		case a.Args.IsNil() && t.isSomeOwnFile(a):
			spare = append(spare, a) // it could also be meant for a live read
		case r.Path == "" || t.program.Code.IsLive(r):
			needed = append(needed, a)
		default:
			if failure := t.checkCopy(a, r); failure != nil {
				return nil, nil, failure
			}
		}
	}
	return needed, spare, nil
}

func (t *caseRunner) checkCopy(a Answer, r vm.FileRequest) *Failure {
	own, err := t.program.Code.Answer(r)
	switch {
	case err != nil && a.Error == err.Error():
		return nil
	case err != nil:
		return &Failure{Reason: fmt.Sprintf("the rule never used the answer to %s; it is told: %v; %s",
			request(a.Ability, a.Op, a.Args), err, dropIt)}
	case a.Error != "":
		return ownCopy(strconv.Quote(r.Path), nil)
	case !value.Equal(a.asStored(), own):
		return ownCopy(strconv.Quote(r.Path), differences(value.Path{}.Key("result"), a.asStored(), own))
	}
	return nil
}

const dropIt = `drop that entry from the case's "effects"`

func ownCopy(of string, found []Difference) *Failure {
	return &Failure{
		Reason:      fmt.Sprintf("it has its own copy of %.200s, which differs from the one in the version; %s", of, dropIt),
		Differences: found,
	}
}

// asStored returns a's result as an artifact would have it.
func (a *Answer) asStored() value.Value {
	if a.Op == vm.OpReadText && a.Result.Kind() == value.KindText {
		return value.Text(strings.ReplaceAll(a.Result.Text(), "\r\n", "\n"))
	}
	return a.Result
}

// isSomeOwnFile reports whether an answer that names no path is what the artifact gives for some path.
func (t *caseRunner) isSomeOwnFile(a Answer) bool {
	form := vm.FormOfEffect[a.Op]
	return a.Error == "" && slices.ContainsFunc(t.program.Artifact.Data, func(f bytecode.DataFile) bool {
		return f.Form == form && (form == bytecode.AsExistence || value.Equal(a.asStored(), f.Value))
	})
}

// unusedCopy fails a case whose run left an answer that names no path, and that is of a form that the artifact has.
func (t *caseRunner) unusedCopy() *Failure {
	for _, a := range t.unused {
		var paths []string
		for _, f := range t.program.Artifact.Data {
			if a.Ability == vm.AbilityFile && a.Args.IsNil() && f.Form == vm.FormOfEffect[a.Op] {
				paths = append(paths, strconv.Quote(f.Path))
			}
		}
		if paths != nil {
			return ownCopy(strings.Join(paths, " or "), nil)
		}
	}
	return nil
}
