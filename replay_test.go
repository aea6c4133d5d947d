package reprise_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
)

var ledgerMembers = regexp.MustCompile(`"format":1,|"kind":"run",|"prev_sha256":[^,]*,|,"timestamp":\d+`)

// forge appends a changed copy of the first record and its journal, with every hash
// recomputed. Anyone who can write to the log could do that.
func forge(s *audittest.Site, inJournal, inRecord *strings.Replacer) {
	ctx := s.T.Context()
	run, stored := s.Record(1)
	journal := inJournal.Replace(string(must(s.Journal.Get(ctx, run.Journal))))
	lines := strings.Split(strings.TrimSpace(journal), "\n")
	inner := func(line string) ledger.Digest {
		return ledger.Sum([]byte(line[strings.Index(line, ":")+1 : len(line)-1]))
	}
	w := must(s.Journal.NewWriter(ctx))
	defer w.Close()
	members := strings.NewReplacer(
		run.Journal.String(), must(w.Put(ctx, []byte(journal))).String(),
		run.Input.String(), inner(lines[1]).String(),
		run.Output.String(), inner(lines[len(lines)-1]).String(),
	).Replace(inRecord.Replace(ledgerMembers.ReplaceAllString(string(stored.Raw), "")))
	must(s.Log.Append(ctx, ledger.Draft{Kind: record.KindRun, Members: []byte(members)}))
}

func TestReplayCatchesForgeries(t *testing.T) {
	const (
		read  = `{"ability":"file","args":{"path":"a.txt"},"op":"read_text","result":"A","seq":1}` + "\n"
		check = `{"ability":"file","args":{"path":"b.txt"},"op":"exists","result":false,"seq":2}` + "\n"
	)
	// Both effects are inside a Try whose errors change nothing, so only the tape can tell.
	program := audittest.Governed(`Try:
  Read text from file as a
Try:
  Check if "b.txt" exists as b
Respond with record with n plus 1 as total
`)
	swapped := strings.Replace(check, ":2}", ":1}", 1) + strings.Replace(read, ":1}", ":2}", 1)
	type change []string
	for name, c := range map[string]struct {
		journal, record change
		reason          string
		effect          int
		path            string
	}{
		"nothing": {},
		"the output": {
			journal: change{`"total":2`, `"total":3`},
			reason:  "output differs", path: "output.response.total",
		},
		"the input": {
			journal: change{`"n":1`, `"n":5`},
			reason:  "output differs", path: "output.response.total",
		},
		"an argument": {
			journal: change{`"path":"b.txt"`, `"path":"c.txt"`},
			reason:  "effect 2 (file.exists) differs", effect: 2, path: "args.path",
		},
		"an op":     {journal: change{`"exists"`, `"info"`}, reason: "effect 2", effect: 2, path: "op"},
		"the order": {journal: change{read + check, swapped}, reason: "effect 1", effect: 1},
		"one dropped": {
			journal: change{check, ""},
			reason:  "effect 2 (file.exists) is not in the journal", effect: 2,
		},
		"all dropped": {
			journal: change{read + check, ""},
			reason:  "effect 1 (file.read_text) is not in the journal", effect: 1,
		},
		"one left over": {
			journal: change{check, check + strings.Replace(check, ":2}", ":3}", 1)},
			reason:  "never asked for", effect: 3,
		},
		"one hidden": {
			journal: change{check, check + strings.Replace(check, ":2}", `:3,"within":2}`, 1)},
			reason:  "effect 3",
		},
		"the limits":  {journal: change{`"instructions":100000000`, `"instructions":3`}, reason: "effect 1"},
		"the success": {record: change{`"success":true`, `"success":false`}, reason: "success", path: "success"},
		"the pause":   {record: change{`"rule_id"`, `"paused":true,"rule_id"`}, reason: "paused", path: "paused"},
		"the count": {
			record: change{`"instruction_count":`, `"instruction_count":1`},
			reason: "instructions", path: "instruction_count",
		},
		"the id":        {record: change{"t.rule", "t.other"}, reason: "the artifact is t.rule@1.0.0"},
		"the version":   {record: change{"1.0.0", "1.0.1"}, reason: "the artifact is t.rule@1.0.0"},
		"the salt":      {record: change{`"success"`, `"salted":true,"success"`}, reason: "salt"},
		"a lost member": {record: change{`"rule_id":"t.rule",`, ""}, reason: "rule_id is missing"},
		"the input hash": {
			record: change{`"input_sha256":"`, `"input_sha256":"` + strings.Repeat("1", 64) + `","input_was":"`},
			reason: "input_sha256",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := audittest.NewSite(t)
			s.Unsalted = true
			s.Write("a.txt", "A")
			s.Run(program, `{"file": "a.txt", "n": 1}`)
			forge(s, strings.NewReplacer(c.journal...), strings.NewReplacer(c.record...))
			if c.reason == "" {
				s.WantReplays(2)
				return
			}
			_, verdicts := s.Replay()
			if len(verdicts) != 1 {
				t.Fatalf("verdicts: %+v", verdicts)
			}
			v := verdicts[0]
			if v.Line != 2 || v.Outcome != reprise.Failed || !strings.Contains(v.Reason, c.reason) ||
				c.effect != 0 && v.Effect != c.effect || c.path != "" && !slices.Contains(v.Paths, c.path) {
				t.Errorf("got %+v", v)
			}
		})
	}
}

func TestVerifyChecksARecordsEndingAgainstItsJournal(t *testing.T) {
	for body, change := range map[string][]string{
		"Respond with 1\n":   {`"success":true`, `"success":false`},
		"Fail with \"no\"\n": {`"success":false`, `"success":true`},
		"x equals 1\n":       {`"rule_id"`, `"paused":true,"rule_id"`},
		"x equals 1\nExpect x equals 1 as \"one\"\nCheckpoint \"go on?\"\n": {`"paused":true,`, ""},
	} {
		s := audittest.NewSite(t)
		s.Run(audittest.Governed(body), "{}")
		s.Verify()
		forge(s, strings.NewReplacer(), strings.NewReplacer(change...))
		_, err := reprise.Verify(t.Context(), s.Log, reprise.VerifyOptions{Journal: s.Journal})
		if fault, ok := errors.AsType[*reprise.VerifyError](err); !ok || fault.Line != 2 {
			t.Errorf("%q: %v", body, err)
		}
	}
}

func TestLargeEffectsAreAttachments(t *testing.T) {
	s := audittest.NewSite(t)
	s.Write("big.txt", strings.Repeat("é", tape.SpillSize))
	program := audittest.Governed("Read text from \"big.txt\" as a\nRespond with length of a\n")
	s.Run(program, "{}")
	s.WantReplays(1)
	parts := []ledger.Digest{ledger.Sum([]byte(strings.Repeat("é", tape.SpillSize)))}
	if err := s.Journal.Remove(t.Context(), ledgertest.Choosing(parts...)); err != nil {
		t.Fatal(err)
	}
	if counts, _ := s.Replay(); counts != (outcome.Counts{Failed: 1}) {
		t.Errorf("without the attachment: %+v", counts)
	}
}

func TestRecordsOfOtherKindsVerifyAndAreNotPassed(t *testing.T) {
	s := audittest.NewSite(t)
	must(s.Log.Append(t.Context(), ledger.Draft{Kind: "note"}))
	if counts, _ := s.Replay(); s.Verify().Records != 1 || counts != (outcome.Counts{Unsupported: 1}) || counts.OK() {
		t.Errorf("got %+v", counts)
	}
}

// anyRule draws a rule that mixes values of every kind, so that many of its statements fail.
func anyRule(t *rapid.T) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
	// The compiler refuses a slip that it can see, so every value passes through a list of mixed kinds.
	hidden := func(expression string) string { return "(first of (list of " + expression + ", given))" }
	var expression func(depth int) string
	expression = func(depth int) string {
		if depth == 0 {
			return hidden(pick("a", "b", "c", "given", "2", "-0.35", "7", `"x y"`, `"12"`, "nil", "yes",
				`"2028-02-29"`, "last_error"))
		}
		form := pick("(%s plus %s)", "(%s times %s)", "(%s / %s)", "(%s modulo %s)", "(list of %s, %s)",
			"(record with %s as k and %s as l)", "(%s > %s)", "(%s is %s)", "(join %s with %s)",
			"(map %s to list of item, %s)", "(union of %s and %s)", "(add %s days to %s)")
		return hidden(fmt.Sprintf(form, expression(rapid.IntRange(0, depth-1).Draw(t, "")), expression(depth-1)))
	}
	var block func(indent string) string
	block = func(indent string) (text string) {
		for range rapid.IntRange(1, 4).Draw(t, "") {
			form := pick("V equals E", "V equals E", "Append E to V", "Pop from a and save as V", "Set V.k to E",
				"Print E", "Get the current time as V", "Draw a random number between 0 and 9 as V",
				"Read JSON from E as V", `Read CSV from "t.csv" as V`,
				`Append E to file "out.txt"`, `Read text from "out.txt" as V`, "Call probe service with E as V",
				"If E:", "If E is present:", "Try:", "Try:", "For each V in list of E, 1:",
				"Respond with E if given > 7", "Checkpoint E")
			if strings.HasSuffix(form, ":") && len(indent) > 2 {
				continue
			}
			form = regexp.MustCompile(`\b[VE]\b`).ReplaceAllStringFunc(form, func(hole string) string {
				if hole == "V" {
					return pick("a", "b", "c")
				}
				return expression(rapid.IntRange(0, 2).Draw(t, ""))
			})
			text += indent + form + "\n"
			if strings.HasSuffix(form, ":") {
				text += block(indent+" ") + indent + " Print 0\n"
			}
		}
		return text
	}
	source := fmt.Sprintf("a equals %s\nb equals %s\nc equals %s\n", hidden("(list of 1, 2)"), hidden("3"), hidden("nil")) +
		block("") + block("")
	if strings.Contains(source, "Respond") {
		source += "Respond with a\n"
	}
	return source
}

func TestAnyRunReplays(t *testing.T) {
	s := audittest.NewSite(t)
	s.Packed = true
	s.Write("t.csv", "k;l\n1;2\n")
	calls := 0
	s.Services = map[string]reprise.Service{"probe": func(context.Context, []byte) ([]byte, error) {
		calls++
		if calls%3 == 0 {
			return nil, fmt.Errorf("call %d failed \xff", calls)
		}
		return fmt.Append(nil, calls), nil
	}}
	const rules = 300
	endings := map[string]int{}
	for seed := range rules {
		s.Salted = seed%2 == 0
		program := audittest.Governed(rapid.Custom(anyRule).Example(seed))
		result := s.Run(program, fmt.Sprintf(`{"given": %d}`, seed%10))
		endings[string(result.Status)]++
	}
	if len(endings) != 4 {
		t.Errorf("the rules do not end in all four ways: %v", endings)
	}
	before := calls
	s.WantReplays(rules)
	if s.Verify().Journals != rules || calls != before {
		t.Error("a journal was not checked, or the replay made a live call")
	}
}

func TestAnyChangedByteIsCaught(t *testing.T) {
	s := audittest.NewSite(t)
	s.Write("t.csv", "k\n1\n")
	s.Run(audittest.Governed(rapid.Custom(anyRule).Example(1)), `{"given": 1}`)
	s.Packed = true
	s.Run(audittest.Governed("Get the current time as now\n"), "{}")
	must(s.Log.Append(t.Context(), ledger.Draft{Kind: "note"}))

	caught := func() (byVerify, byReplay bool) {
		log, err := ledger.OpenFile(t.Context(), s.Path("audit.jsonl"), ledger.Options{})
		if err != nil {
			return true, true
		}
		defer log.Close()
		store := must(ledger.OpenDir(t.Context(), s.Path("journal"), ledger.Options{}))
		defer store.Close()
		found, verifyErr := reprise.Verify(t.Context(), log, reprise.VerifyOptions{Journal: store})
		summary, err := reprise.Replay(t.Context(), log, store, reprise.ReplayOptions{})
		return verifyErr != nil || found.Torn > 0, err != nil || !summary.Counts.OK()
	}
	if byVerify, byReplay := caught(); byVerify || byReplay {
		t.Fatal("the untouched log does not pass")
	}
	// Each stretch is a file's linked records, or an attachment wherever it is stored.
	log := must(os.ReadFile(s.Path("audit.jsonl")))
	stretches := [][]byte{log[:bytes.LastIndexByte(log[:len(log)-1], '\n')]}
	if err := s.Journal.Walk(t.Context(), func(_ ledger.Digest, data []byte) error {
		stretches = append(stretches, bytes.Clone(data))
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	tried := 0
	err := filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		whole := must(os.ReadFile(path))
		for _, stretch := range stretches {
			start := bytes.Index(whole, stretch)
			// Every byte of the records, and every fifth of the attachments, which one hash covers.
			step := 5
			if path == s.Path("audit.jsonl") {
				step = 1
			}
			for i := 0; start >= 0 && i < len(stretch); i += step {
				changed := bytes.Clone(whole)
				changed[start+i] ^= 1 << (i % 8)
				err = errors.Join(err, os.WriteFile(path, changed, 0o600))
				if byVerify, byReplay := caught(); !byVerify || !byReplay {
					t.Errorf("%s: byte %d: caught by Verify %t, by Replay %t", path, start+i, byVerify, byReplay)
				}
				tried++
			}
		}
		return errors.Join(err, os.WriteFile(path, whole, 0o600))
	})
	if err != nil || len(stretches) != 5 || tried < 1200 {
		t.Fatal(err, len(stretches), tried)
	}
}

func TestARunOfAnUnknownRuntimeIsInconclusive(t *testing.T) {
	s := audittest.NewSite(t)
	s.Unsalted = true
	s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
	forge(s, strings.NewReplacer(), strings.NewReplacer(`"native"`, `"wasm"`))
	counts, _ := s.Replay()
	found := s.Verify()
	if found.Conclusive() || found.UnknownRuntime != 1 || counts != (outcome.Counts{Passed: 1, Inconclusive: 1}) {
		t.Errorf("verification gives %+v, and replay %+v", found, counts)
	}
}
