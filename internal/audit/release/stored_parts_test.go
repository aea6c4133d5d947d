package release

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

const ruleWithParts = `Rule:
  id: t
  version: 1.0.0
Permissions:
  Filesystem operations
Table verdicts from "verdicts.csv" by age, score with hit policy priority
  verdict: one of "decline", "approve"
Table fees from "fees.csv" by age with hit policy collect sum of fee
Read CSV from "data/" plus name plus ".csv" as rows
  rate: number
Write (look up fees for age) to "out.txt"
Respond with list of (look up verdicts for age, score), (date from at in zone "Europe/Paris")
`

func TestApprovalChecksStoredPartsAgainstTheSource(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"r.dvl":        {Data: []byte(ruleWithParts)},
		"verdicts.csv": {Data: []byte("age,score,verdict\n< 18,-,decline\n-,>= 0,approve\n")},
		"fees.csv":     {Data: []byte("age,fee,cost\n< 18,1,2\n-,3,4\n")},
		"data/a.csv":   {Data: []byte("rate\n1\n")},
	}); err != nil {
		t.Fatal(err)
	}
	artifact := must(rule.CompileFile(filepath.Join(dir, "r.dvl"), rule.Limits{})).Artifact()
	const notItsSource = "is not what its source compiles to"
	for name, c := range map[string]struct {
		alter func(*bytecode.Artifact)
		want  string
	}{
		"nothing":   {func(*bytecode.Artifact) {}, ""},
		"file":      {func(a *bytecode.Artifact) { a.Tables[0].File = "other.csv" }, "in its file"},
		"policy":    {func(a *bytecode.Artifact) { a.Tables[0].Policy = table.First }, "in its hit policy"},
		"aggregate": {func(a *bytecode.Artifact) { a.Tables[1].Aggregate = "cost" }, "in its hit policy"},
		"inferred":  {func(a *bytecode.Artifact) { a.Tables[0].By[0].Inferred = false }, "in its column age"},
		"order of keys": {func(a *bytecode.Artifact) {
			a.Tables[0].By[0].Key = "score"
			a.Tables[0].By[1].Key = "age"
		}, `in its columns after "by"`},
		"order of priority": {func(a *bytecode.Artifact) {
			a.Tables[0].Results[0].Type.Choices = []value.Value{value.Text("approve"), value.Text("decline")}
		}, "in its column verdict"},
		"type of a cell": {func(a *bytecode.Artifact) {
			a.Data[0].Value = must(value.ParseString(`[{"rate":"1"}]`))
		}, "the rate of row 1 is not as declared"},
		"layout": {func(a *bytecode.Artifact) { a.Data[0].Layout = types.Layout{} }, notItsSource},
		"extra file": {func(a *bytecode.Artifact) {
			a.Data = append(a.Data, bytecode.DataFile{Path: "z.json", Form: bytecode.AsJSON})
		}, notItsSource},
		"what is live": {func(a *bytecode.Artifact) { a.Written = []bytecode.PathPattern{{}} }, notItsSource},
		"zone":         {func(a *bytecode.Artifact) { a.Zones[0].Offsets[1] += 60 }, "time zone Europe/Paris in"},
	} {
		t.Run(name, func(t *testing.T) {
			a := must(bytecode.Decode(bytes.Clone(artifact)))
			c.alter(a)
			err := checkIsCompiledFromItsSource(versionOf(must(rule.Load(must(a.Encode())))))
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
