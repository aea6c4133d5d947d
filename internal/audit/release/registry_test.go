package release

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/test/faulttest"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// A fixture is a registry under test.
type fixture struct {
	t *testing.T
	Writer
}

func newFixture(t *testing.T) *fixture {
	return &fixture{t, Writer{Path: filepath.Join(t.TempDir(), "registry.jsonl")}}
}

func id(version string) Identity { return Identity{"t.rule", version} }

const passing = `[{"name":"one","expected":1}]`

// do takes a step: "propose V AUTHOR [FROM [UNTIL]]", "approve V NAME", "publish V", "replace V" or "retire V".
func (d *fixture) do(command string) (err error) {
	words := append(strings.Split(command, " "), "", "", "")
	switch ctx, v := d.t.Context(), id(words[1]); words[0] {
	case "propose":
		header := ""
		for i, end := range []string{"from", "until"} {
			if day := words[3+i]; day != "" {
				header += "  effective " + end + " " + day + "\n"
			}
		}
		program := compile(v.Version, header+"Respond with 1\n")
		evidence, _ := try(d.t, program, passing)
		_, err = d.Propose(ctx, program, evidence, words[2])
	case "approve":
		_, err = d.Approve(ctx, v, words[2])
	case "retire":
		_, err = d.Retire(ctx, v, "")
	default:
		_, _, err = d.Publish(ctx, v, "", words[0] == "replace")
	}
	return err
}

func (d *fixture) all(commands ...string) {
	d.t.Helper()
	for _, command := range commands {
		if err := d.do(command); err != nil {
			d.t.Fatalf("%s: %v", command, err)
		}
	}
}

// refuses checks that a step is refused for a reason, and that the file stays as it was.
func (d *fixture) refuses(command, reason string) {
	d.t.Helper()
	before, _ := os.ReadFile(d.Path)
	err := d.do(command)
	if after, _ := os.ReadFile(d.Path); !is[*RefusalError](err) || !strings.Contains(err.Error(), reason) ||
		!bytes.Equal(before, after) {
		d.t.Errorf("%s: got %v, want %q", command, err, reason)
	}
}

func (d *fixture) read() *Registry { return must(Read(d.t.Context(), d.Path, d.Trusted)) }

func (d *fixture) statuses() string {
	var list []string
	for _, v := range d.read().All() {
		list = append(list, v.Version+" "+string(v.Status))
	}
	return strings.Join(list, ", ")
}

func TestVersionLifecycle(t *testing.T) {
	d := newFixture(t)
	for _, command := range []string{"approve 1.9.0 bob", "publish 1.9.0", "retire 1.9.0"} {
		if err := d.do(command); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", command, err)
		}
	}
	program := compile("1.9.0", "Respond with 2\n")
	failing, _ := try(t, program, passing)
	foreign, _ := try(t, compile("1.9.0", "Respond with 1\n"), passing)
	for _, evidence := range []*Evidence{failing, foreign} {
		if _, err := d.Propose(t.Context(), program, evidence, "ann"); !is[*RefusalError](err) {
			t.Errorf("failing or foreign evidence was accepted: %v", err)
		}
	}
	if files := must(os.ReadDir(filepath.Dir(d.Path))); len(files) > 0 {
		t.Fatalf("a refusal made %v", files)
	}

	d.all("propose 1.9.0 ann")
	d.refuses("propose 1.9.0 bob 2030-01-01", "new version")
	d.refuses("publish 1.9.0", "not approved")
	d.refuses("approve 2.0.0 bob", "has not been proposed")
	d.all("approve 1.9.0 bob")
	d.refuses("approve 1.9.0 cy", "already approved")
	d.refuses("retire 1.9.0", "only a published version")
	d.all("publish 1.9.0", "propose 1.10.0 bob", "approve 1.10.0 ann")
	d.refuses("publish 1.9.0", "already published")
	d.refuses("publish 1.10.0", "overlap")
	d.all("replace 1.10.0")
	d.refuses("publish 1.9.0", "overlap")
	d.all("retire 1.10.0", "publish 1.9.0")

	v := must(d.read().InForce("t.rule", "2027-01-01"))
	var story []string
	for line := range int64(9) {
		story = append(story, string(v.StatusAt(line)))
	}
	if got := strings.Join(story, " "); got != " proposed approved published published published retired retired "+
		"published" ||
		d.statuses() != "1.9.0 published, 1.10.0 retired" || v.History[3].ReplacedBy != "1.10.0" ||
		!v.History[4].Rollback || v.History[2].Rollback {
		t.Errorf("got %q, %s, %+v", got, d.statuses(), v.History)
	}
}

func TestTheAuthorCannotApprove(t *testing.T) {
	d := newFixture(t)
	program := compile("1.0.0", "  author: Pricing Team\nRespond with 1\n")
	evidence, _ := try(t, program, passing)
	must(d.Propose(t.Context(), program, evidence, "Zoë Strauß"))
	for _, name := range []string{
		"zoë strauß", " ZOË  STRAUSS ", "ZoëStrauß", "Zoe\u0308\u00a0Strauß", "Zo\u200bë Strauß", "Ｚoë Strauß",
		"pricing  team",
	} {
		if _, err := d.Approve(t.Context(), id("1.0.0"), name); !is[*RefusalError](err) {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, name := range []string{"", " \u200b", "a\nb", "\xff"} {
		if _, err := d.Approve(t.Context(), id("1.0.0"), name); err == nil {
			t.Errorf("%q approved", name)
		}
	}
	d.all("approve 1.0.0 Zoë")
}

func TestEffectiveDates(t *testing.T) {
	days := []string{"", "2027-01-01", "2027-01-02", "2027-01-03"}
	var windows []*Version
	for _, from := range days {
		for _, until := range days {
			if until == "" || from <= until {
				windows = append(windows, &Version{From: from, Until: until})
			}
		}
	}
	for _, v := range windows {
		for _, w := range windows {
			apart := v.Until != "" && v.Until < w.From || w.Until != "" && w.Until < v.From
			if v.Dates().Overlap(w.Dates()) == apart {
				t.Errorf("%s and %s", v.Dates(), w.Dates())
			}
		}
	}

	d := newFixture(t)
	d.on("2027-06-30")
	d.all("propose 1.0.0 a 2027-01-01 2027-06-30", "propose 2.0.0 a 2027-07-01", "propose 3.0.0 a 2027-06-30 2027-06-30",
		"approve 1.0.0 b", "approve 2.0.0 b", "approve 3.0.0 b", "publish 1.0.0", "publish 2.0.0")
	r := d.read()
	for day, want := range map[string]string{
		"2026-12-31": "",
		"2027-01-01": "1.0.0",
		"2027-06-30": "1.0.0",
		"2027-07-01": "2.0.0",
	} {
		if v, err := r.InForce("t.rule", day); want == "" && !is[*RefusalError](err) ||
			want != "" && (err != nil || v.Version != want) {
			t.Errorf("%s: %+v, %v", day, v, err)
		}
	}
	d.all("replace 3.0.0")
	if d.statuses() != "1.0.0 retired, 2.0.0 published, 3.0.0 published" {
		t.Error(d.statuses())
	}
}

// forge appends a well-chained record that no Writer would.
func (d *fixture) forge(s step) {
	must(d.append(d.t.Context(), d.read().Head.Hash, &s, forgedAt))
}

var forgedAt = time.Unix(1_800_000_000, 0)

func stepOn(v *Version, action Action, by string) step {
	return step{
		Action:       action,
		RuleID:       v.ID,
		RuleVersion:  v.Version,
		ArtifactHash: v.Artifact,
		EvidenceHash: v.Evidence.Hash,
		By:           by,
	}
}

func TestForgedRecordsDoNotVerify(t *testing.T) {
	evil := compile("2.0.0", "Respond with 666\n")
	for name, change := range map[string]func(s *step, v *Version){
		"self-approval":    func(s *step, _ *Version) { s.By = "ANN" },
		"nobody approves":  func(s *step, _ *Version) { s.By = "" },
		"no approval":      func(s *step, _ *Version) { s.Action = Publish },
		"another artifact": func(s *step, _ *Version) { s.ArtifactHash = evil.Hash() },
		"borrowed evidence": func(s *step, v *Version) {
			s.Action = Propose
			s.RuleVersion = "2.0.0"
			s.Artifact = evil.Artifact()
			s.ArtifactHash = evil.Hash()
			s.Evidence = v.Evidence.JSON()
		},
		"an artifact that is not the hash's": func(s *step, _ *Version) {
			good, _ := try(t, compile("2.0.0", "Respond with 1\n"), passing)
			s.Action = Propose
			s.RuleVersion = "2.0.0"
			s.Artifact = evil.Artifact()
			s.ArtifactHash = good.Artifact
			s.Evidence = good.JSON()
			s.EvidenceHash = good.Hash
		},
	} {
		d := newFixture(t)
		d.all("propose 1.0.0 ann")
		v := d.read().All()[0]
		s := stepOn(v, Approve, "bob")
		change(&s, v)
		d.forge(s)
		_, err := Read(t.Context(), d.Path, nil)
		if fault, ok := errors.AsType[*InvalidError](err); !ok || fault.Line != 2 || d.do("propose 3.0.0 ann") == nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func newKey(t *testing.T, name string) (*seal.Key, seal.PublicKey) {
	stem := filepath.Join(t.TempDir(), name)
	public := must(seal.CreateKeyFiles(stem, name))
	return new(must(seal.ReadKey(stem + ".key"))), public
}

func TestSignedApprovals(t *testing.T) {
	ann, annPublic := newKey(t, "ann")
	bob, bobPublic := newKey(t, "bob")
	stranger, _ := newKey(t, "bob")
	trusted := []seal.PublicKey{annPublic, bobPublic}
	for _, c := range []struct {
		proposer, approver *seal.Key
		untrusted          string
	}{
		{ann, bob, ""}, {nil, bob, "proposal is not signed"}, {ann, nil, "approval is not signed"},
		{stranger, bob, "on its proposal is not a trusted key's"},
		{ann, stranger, "on its approval is not a trusted key's"}, {ann, ann, "one key signed both"},
	} {
		d := newFixture(t)
		d.Key = c.proposer
		d.all("propose 1.0.0 ann")
		d.Key = c.approver
		d.Trusted = trusted
		if c.untrusted != "" {
			d.refuses("approve 1.0.0 bob", "")
		}
		d.Trusted = nil
		if c.approver == c.proposer {
			d.refuses("approve 1.0.0 bob", "this key signed the proposal")
			s := stepOn(d.read().All()[0], Approve, "bob")
			s.Signature = must(ann.Sign(s.purpose(), s.statement(d.read().Head.Hash, forgedAt)))
			d.forge(s)
		} else {
			d.all("approve 1.0.0 bob")
		}
		d.Key = nil
		d.Trusted = trusted
		if c.untrusted != "" {
			d.refuses("publish 1.0.0", c.untrusted)
		}
		d.Trusted = nil
		d.all("publish 1.0.0")
		must(d.read().InForce("t.rule", "2027-01-01"))

		d.Trusted = trusted
		_, err := d.read().InForce("t.rule", "2027-01-01")
		if faults := d.read().CheckSignatures(); (err == nil) != (c.untrusted == "") ||
			(faults == nil) != (err == nil) || !strings.Contains(fmt.Sprint(err), c.untrusted) {
			t.Errorf("got %v and %v, want %q", err, faults, c.untrusted)
		}
		d.all("retire 1.0.0")
	}
}

func TestASignatureIsValidOnlyAtItsOwnPosition(t *testing.T) {
	ann, annPublic := newKey(t, "ann")
	bob, bobPublic := newKey(t, "bob")
	for name, change := range map[string]func(*fixture, *step){
		"":                func(*fixture, *step) {},
		"another name":    func(_ *fixture, s *step) { s.By = "cy" },
		"another history": func(d *fixture, _ *step) { d.all("propose 2.0.0 ann") },
		"another time": func(d *fixture, s *step) {
			s.Signature = must(bob.Sign(s.purpose(), s.statement(d.read().Head.Hash, forgedAt.Add(time.Second))))
		},
		"another purpose": func(d *fixture, s *step) {
			s.Signature = must(bob.Sign("release propose", s.statement(d.read().Head.Hash, forgedAt)))
		},
	} {
		d := newFixture(t)
		d.Key = ann
		d.Trusted = []seal.PublicKey{annPublic, bobPublic}
		d.all("propose 1.0.0 ann")
		s := stepOn(d.read().All()[0], Approve, "bob")
		s.Signature = must(bob.Sign(s.purpose(), s.statement(d.read().Head.Hash, forgedAt)))
		change(d, &s)
		d.forge(s)
		if (d.read().CheckSignatures() == nil) != (name == "") {
			t.Errorf("%q: %v", name, d.read().CheckSignatures())
		}
	}
}

func TestConcurrentReleases(t *testing.T) {
	d := newFixture(t)
	d.Key, _ = newKey(t, "ann")
	const writers = 8
	race := func(want int64, command func(i int) string) {
		t.Helper()
		var won atomic.Int64
		var group sync.WaitGroup
		for i := range writers {
			group.Go(func() {
				if err := d.do(command(i)); err == nil {
					won.Add(1)
				} else if !is[*RefusalError](err) {
					t.Error(err)
				}
			})
		}
		group.Wait()
		if won.Load() != want {
			t.Fatalf("%s: %d succeeded, want %d", command(0), won.Load(), want)
		}
	}
	race(writers/2, func(i int) string { return fmt.Sprintf("propose 1.0.%d ann", i/2) })
	d.Key = nil
	race(writers/2, func(i int) string { return fmt.Sprintf("approve 1.0.%d bob", i/2) })
	race(1, func(i int) string { return fmt.Sprintf("publish 1.0.%d", i/2) })
	if got := d.statuses(); d.read().Head.Line != writers+1 || strings.Count(got, "published") != 1 {
		t.Error(got)
	}
}

func TestEveryStepSurvivesEveryFault(t *testing.T) {
	story := []struct{ command, after string }{
		{"propose 1.0.0 ann", "1.0.0 proposed"}, {"approve 1.0.0 bob", "1.0.0 approved"},
		{"publish 1.0.0", "1.0.0 published"},
		{"propose 2.0.0 ann", "1.0.0 published, 2.0.0 proposed"},
		{"approve 2.0.0 bob", "1.0.0 published, 2.0.0 approved"},
		{"replace 2.0.0", "1.0.0 retired, 2.0.0 published"}, {"retire 2.0.0", "1.0.0 retired, 2.0.0 retired"},
	}
	lead := newFixture(t)
	for i, step := range story {
		text, _ := os.ReadFile(lead.Path)
		before := ""
		if i > 0 {
			before = story[i-1].after
		}
		if strings.HasPrefix(step.command, "retire") {
			text = append(text, `{"action":"ret`...) // setting a torn line aside is what renames
		}
		t.Run(step.command, func(t *testing.T) {
			faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
				d := &fixture{t, Writer{Path: filepath.Join(dir, "registry.jsonl")}}
				if text != nil {
					if err := os.WriteFile(d.Path, text, 0o600); err != nil {
						t.Fatal(err)
					}
				}
				var err error
				broken(func() { err = d.do(step.command) })
				got := ""
				if _, absent := os.Stat(d.Path); absent == nil {
					got = d.statuses()
				}
				if got != step.after && (err == nil || got != before) || err != nil && !is[*WriteError](err) {
					t.Fatalf("it gave %v and left %q", err, got)
				}
				if got == before {
					d.all(step.command)
				}
				if r := d.read(); d.statuses() != step.after || r.Head.Line != int64(i+1) || r.Torn != 0 {
					t.Errorf("afterwards: %s, %+v", d.statuses(), r)
				}
			})
		})
		lead.all(step.command)
	}
}

func TestRefresh(t *testing.T) {
	d := newFixture(t)
	d.all("propose 1.0.0 ann", "approve 1.0.0 bob", "publish 1.0.0")
	first := d.read()
	text := must(os.ReadFile(d.Path))
	if must(first.Refresh(t.Context())) != first {
		t.Error("it read an unchanged file again")
	}
	d.all("retire 1.0.0")
	second := must(first.Refresh(t.Context()))
	if first.All()[0].Status != Published || second.All()[0].Status != Retired {
		t.Error("the retirement is not in the refreshed registry alone")
	}
	asWindowsHasIt := append([]byte("\uFEFF"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
	if err := os.WriteFile(d.Path, asWindowsHasIt, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := second.Refresh(t.Context()); !is[*InvalidError](err) || d.read().Head != first.Head {
		t.Errorf("a cut registry gave %v", err)
	}
}

// A different compiler is simulated with artifacts whose source this one would compile otherwise, or not at all.
func TestPublishedVersionsRunAfterACompilerUpgrade(t *testing.T) {
	for _, statement := range []string{"Respond with 2", "Answer thus: 1"} {
		d := newFixture(t)
		dir := filepath.Dir(d.Path)
		write := func(name, text string) string {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return filepath.Join(dir, name)
		}
		const source = "Rule:\n  id: t.rule\n  version: 1.0.0\nImport \"lib.dvl\"\nRespond with 1\n"
		write("lib.dvl", "x equals 1\n")
		artifact := must(rule.CompileFile(write("r.dvl", source), rule.Limits{})).Artifact()
		program := must(rule.Load(bytes.Replace(artifact, []byte("Respond with 1"), []byte(statement), 1)))
		evidence, _ := try(t, program, passing)
		must(d.Propose(t.Context(), program, evidence, "ann"))
		d.refuses("approve 1.0.0 bob", "not what its source compiles to")
		d.forge(stepOn(d.read().All()[0], Approve, "bob")) // as the other compiler would
		d.all("publish 1.0.0")

		path := write("r.dvl", "\uFEFF"+strings.NewReplacer("Respond with 1", statement, "\n", "\r\n").Replace(source))
		v := must(d.read().ForFile(path, rule.Limits{}))
		if got := must(must(v.Program()).Run(t.Context(), []byte("{}"), rule.Options{})); string(got.Response) != "1" {
			t.Errorf("it did not run the approved artifact: %s", got.Output)
		}
		write("lib.dvl", "x equals 2\n")
		if _, err := d.read().ForFile(path, rule.Limits{}); !is[*RefusalError](err) {
			t.Errorf("with a changed import: %v", err)
		}
	}
}

func TestAuditNamesEachRunThatWasNotAllowed(t *testing.T) {
	d := newFixture(t)
	heads := []ledger.Digest{{}}
	for _, command := range []string{
		"propose 1.0.0 ann 2020-01-01", "approve 1.0.0 bob", "publish 1.0.0", "retire 1.0.0", "propose 2.0.0 ann",
	} {
		d.all(command)
		heads = append(heads, d.read().Head.Hash)
	}
	r := d.read()
	approved := must(r.All()[0].Program())
	now := time.Now().Add(-time.Hour)
	log := must(ledger.OpenFile(t.Context(), d.Path+".log", ledger.Options{
		Write: true,
		Now:   func() time.Time { return now },
	}))
	defer log.Close()
	runs := []struct {
		program      *rule.Program
		head         ledger.Digest
		asOf, breach string
	}{
		{approved, heads[3], "", ""},
		{approved, heads[0], "", "without --governed"},
		{approved, ledger.Digest{1}, "", "does not have"},
		{approved, heads[2], "", "was approved, not published"},
		{approved, heads[4], "", "was retired, not published"},
		{compile("1.0.0", "Respond with 2\n"), heads[3], "", "is not the one in the registry"},
		{must(r.All()[1].Program()), heads[3], "", "had not been proposed"},
		{approved, heads[3], "2020-01-01", ""},
	}
	for i, run := range runs {
		if i == len(runs)-1 {
			now = now.Add(2 * time.Hour)
		}
		must(reprise.Run(t.Context(), run.program, []byte("{}"),
			reprise.Options{Log: log, Registry: run.head, AsOf: run.asOf}))
	}
	a := NewAudit(r)
	must(reprise.Verify(t.Context(), log, reprise.VerifyOptions{Also: []func() ledger.Worker{a.Worker}}))
	if a.Published != 2 || a.Unpublished != 6 || len(a.Breaches) != 6 || a.Late != 1 || a.FirstLate != 8 {
		t.Fatalf("got %+v", a)
	}
	for _, b := range a.Breaches {
		if want := runs[b.Line-1].breach; want == "" || !strings.Contains(b.Reason, want) {
			t.Errorf("got %+v, want %q", b, want)
		}
	}
}

func TestOnceAPublicationIsSignedEachMustBe(t *testing.T) {
	ann, annPublic := newKey(t, "ann")
	bob, bobPublic := newKey(t, "bob")
	stranger, _ := newKey(t, "ann")
	for _, forger := range []*seal.Key{nil, stranger} {
		d := newFixture(t)
		d.Trusted = []seal.PublicKey{annPublic, bobPublic}
		as := func(key *seal.Key, commands ...string) { d.Key = key; d.all(commands...) }
		as(ann, "propose 1.0.0 ann", "propose 2.0.0 ann")
		as(bob, "approve 1.0.0 bob", "approve 2.0.0 bob")
		as(nil, "publish 1.0.0")
		allowed := d.read().Head.Hash
		as(ann, "replace 2.0.0")
		as(forger, "retire 2.0.0")
		d.refuses("publish 1.0.0", "publication")
		if r := d.read(); r.CheckSignatures() != nil || r.UnsignedSteps() != 2 {
			t.Fatal(r.CheckSignatures(), r.UnsignedSteps())
		}

		s := stepOn(d.read().All()[0], Publish, "ann")
		if forger != nil {
			s.Signature = must(forger.Sign(s.purpose(), s.statement(d.read().Head.Hash, forgedAt)))
		}
		d.forge(s)
		forged := d.read().Head.Hash
		if _, err := d.read().InForce("t.rule", "2027-01-01"); !is[*RefusalError](err) {
			t.Errorf("the rollback runs: %v", err)
		}
		as(bob, "retire 1.0.0", "publish 1.0.0")
		r := d.read()
		v := must(r.InForce("t.rule", "2027-01-01"))
		for head, ok := range map[ledger.Digest]bool{allowed: true, forged: false, r.Head.Hash: true} {
			run := &reprise.Record{
				RuleID:      v.ID,
				RuleVersion: v.Version,
				Registry:    head,
				Artifact:    v.Artifact,
				Runtime:     record.RuntimeNative,
			}
			if breach := r.Breach(run); (breach == "") != ok {
				t.Errorf("a run at line %d: %q", r.LineOf(head), breach)
			}
		}
		if faults := r.CheckSignatures(); len(faults) != 1 || !strings.HasPrefix(faults[0].Error(), "line 8: ") {
			t.Error(faults)
		}
	}
}

func TestImportsCompileAgainFromTheArtifact(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"devlish.toml": {},
		"main.dvl": {
			Data: []byte("Import \"a/one.dvl\"\nImport \"b/two.dvl\"\nImport \"a/common.dvl\"\n" +
				"Import \"shared.dvl\"\nRespond with x plus y plus z\n"),
		},
		"a/one.dvl":      {Data: []byte("Import \"shared.dvl\"\nImport \"common.dvl\"\nImport \"../main.dvl\"\n")},
		"a/common.dvl":   {Data: []byte("x equals 1\n")},
		"a/three.dvl":    {Data: []byte("Import \"common.dvl\"\n")},
		"b/two.dvl":      {Data: []byte("Import \"../a/three.dvl\"\nImport \"common.dvl\"\nImport \"shared.dvl\"\n")},
		"b/common.dvl":   {Data: []byte("y equals 2\n")},
		"lib/shared.dvl": {Data: []byte("z equals 3\n")},
	}); err != nil {
		t.Fatal(err)
	}
	artifact := must(rule.CompileFile(filepath.Join(dir, "main.dvl"), rule.Limits{})).Artifact()
	check := func(artifact []byte) error {
		return checkIsCompiledFromItsSource(versionOf(must(rule.Load(artifact))))
	}
	if check(artifact) != nil {
		t.Error("an artifact that matches its source was refused")
	}
	if check(bytes.Replace(artifact, []byte("y equals 2"), []byte("y equals 7"), 1)) == nil {
		t.Error("an import whose source does not match its bytecode was accepted")
	}
}
