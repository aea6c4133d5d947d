package host_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// run returns a rule's response, or "error: " and its message, and all that a journal would hold.
func run(t *testing.T, s host.Settings, source string) (response, journal string) {
	t.Helper()
	program, err := rule.Compile("t.dvl", []byte(strings.ReplaceAll(source, "|", "\n")), rule.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	h, err := host.New(program.Header(), s)
	if err != nil {
		return "settings: " + err.Error(), ""
	}
	recorder := tape.NewRecorder(tape.AsStored)
	result, err := program.Run(t.Context(), []byte("{}"),
		rule.Options{Frames: func(ability string) *tape.Frame { return recorder.Wrap(h.Frame(ability)) }})
	if err != nil {
		t.Fatal(err)
	}
	journal = string(recorder.Tape().AuditJSON()) + string(result.Output)
	if result.Status == rule.Failed {
		return "error: " + result.Error, journal
	}
	return string(result.Response), journal
}

// each runs rules, whose lines are divided by "|". An expected result that ends in "…" is a prefix.
func each(t *testing.T, s host.Settings, header string, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		got, _ := run(t, s, header+c[0]+"|Respond with x|x equals nil")
		if prefix, open := strings.CutSuffix(c[1], "…"); got != c[1] && (!open || !strings.HasPrefix(got, prefix)) {
			t.Errorf("%s%s\n got %s\nwant %s", header, c[0], got, c[1])
		}
	}
}

const deniedAnyhow = "error: Permission denied…"

// tree makes files. A text that starts with "->" makes a link.
func tree(t *testing.T, files map[string]string) host.Settings {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			if err := os.Symlink(target, path); err != nil {
				testenv.Lacks(t, "allow symbolic links to run this test: "+err.Error())
			}
		} else if err = errors.Join(err, os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return host.Settings{Dir: dir}
}

func TestFiles(t *testing.T) {
	s := tree(t, map[string]string{
		"d/a.txt": "\uFEFFné\r\n", "d/sub/b.txt": "\xff\xfeh\x00i\x00", "d/c.json": `{"n": 19.990, "big": 9007199254740993}`,
		"latin.txt": "n\xe9", "bad.json": "{", "huge.json": "1e200", "old.txt": "old", "large.txt": strings.Repeat("x", 501),
		"t.csv":    "Rates 2027\n\nUnit Price (€)\tName\t#\r\n1.5\t\"a\t\"\"b\"\"\"\t\r\n\t\t\r\n2\t\t7\r\n",
		"wide.csv": "a,b\n1,2,,\n1,2,3\n", "open.csv": "a,b\n1,\"2\n3,4\n", "twice.csv": "A,a\n1,2\n",
		"one.csv": "name\nx\ny\n", "none.csv": "\n\n",
	})
	s.ResponseBytes = 500
	each(t, s, "", [][2]string{
		{`Read text from "d/a.txt" as x`, `"né\r\n"`},
		{`Read text from "d/sub/b.txt" as x`, `"hi"`},
		{`Read text from "latin.txt" as x`, `error: Cannot read "latin.txt": it is not UTF-8…`},
		{`Read text from "absent" as x`, `error: Cannot read "absent": …`},
		{`Read text from "d" as x`, `error: Cannot read "d": it is not a regular file`},
		{
			`Read text from "large.txt" as x`,
			`error: Cannot read "large.txt": it is larger than 500 bytes (limits.response_bytes)`,
		},
		{`Read JSON from "d/c.json" as x`, `{"big":9007199254740993,"n":19.99}`},
		{`Read JSON from "bad.json" as x`, `error: Cannot read "bad.json": invalid JSON at column 2…`},
		{`Read JSON from "huge.json" as x`, `error: The result of file.read_json cannot be used…`},
		{
			`Read CSV from "t.csv" as x`,
			`[{"field":"","name":"a\t\"b\"","unit_price":"1.5"},{"field":"7","name":"","unit_price":"2"}]`,
		},
		{`Read CSV from "one.csv" as x`, `[{"name":"x"},{"name":"y"}]`},
		{`Read CSV from "none.csv" as x`, `[]`},
		{`Read CSV from "wide.csv" as x`, `error: Cannot read "wide.csv": the row on line 3 has 3 cells…`},
		{
			`Read CSV from "open.csv" as x`,
			`error: Cannot read "open.csv": the row on line 2 has a quote that is not closed…`,
		},
		{`Read CSV from "twice.csv" as x`, `error: Cannot read "twice.csv": columns 1 and 2…`},
		{
			`Check if "d" exists as a|Check if "no/such" exists as b|Check if "d/a.txt/x" exists as c|x equals list of a, b, c`,
			`[true,false,false]`,
		},
		{
			`Get file info for "old.txt" as i|x equals list of i.path, i.type, i.size, (i.modified > 1000000000)`,
			`["old.txt","file",3,true]`,
		},
		{`Get file info for "d" as i|x equals i.type`, `"directory"`},
		{`List files in "d" as x`, `["a.txt","c.json","sub"]`},
		{`Find files matching "**/*.txt" in "d/" as x`, `["d/a.txt","d/sub/b.txt"]`},
		{`Find files matching "?/[a-b].*" in "." as x`, `["d/a.txt"]`},
		{`Find files matching "../*" in "d" as x`, `error: "../*" is not a pattern…`},
		{`Write 1.50 to "new/deep/f"|Append "!" to file "new/deep/f"|Read text from "new/deep/f" as x`, `"1.5!"`},
		{`Append "a" to file "fresh/log"|Overwrite "b" to file "old.txt"|Read text from "old.txt" as x`, `"b"`},
		{
			`Export list of (record with "=1" as a and "x,y" as b) to "e.csv" as CSV|Read text from "e.csv" as x`,
			`"a,b\n'=1,\"x,y\""`,
		},
	})
	if info, err := os.Stat(filepath.Join(s.Dir, "old.txt")); err != nil || info.Mode().Perm()&0o040 == 0 {
		t.Errorf("overwriting changed the file's mode: %v, %v", info, err)
	}
}

func TestPathScopes(t *testing.T) {
	s := tree(t, map[string]string{
		"data/in.txt": "in", "data-old/x": "out", "secret": "out", "other/deep/x": "out",
		"data/leak": "->../secret", "data/door": "->../other/deep", "data/trap": "->../made", "data/alias": "->in.txt",
		"way": "->data",
	})
	each(t, s, `Permissions:|  Filesystem operations on "data"|`, [][2]string{
		{`Read text from "data/in.txt" as x`, `"in"`},
		{`Read text from "way/alias" as x`, `"in"`},
		{`Read text from "data-old/x" as x`, deniedAnyhow},
		{`Read text from "data/../secret" as x`, deniedAnyhow},
		{`Read text from "data/absent/../../secret" as x`, deniedAnyhow},
		{`Read text from "data/leak" as x`, deniedAnyhow},
		{`Read text from "data/door/../deep/x" as x`, deniedAnyhow},
		{`Check if "absent" exists as x`, deniedAnyhow},
		{`Get file info for "data/leak" as x`, deniedAnyhow},
		{`List files in "data/door" as x`, deniedAnyhow},
		{`Find files matching "**/x" in "data" as x`, `[]`},
		{`Find files matching "door/*" in "data" as x`, `error: Cannot read…`},
		{`Append "x" to file "data/trap"`, deniedAnyhow},
		{`Write "x" to "data/door/new"`, deniedAnyhow},
		{`Write "x" to "data/a/b"`, `null`},
	})
	each(t, s, `Permissions:|  Read files from "secret"|  Write files to "report.txt"|`, [][2]string{
		{`Read text from "secret" as x|Write x to "report.txt"`, `"out"`},
		{`Write "x" to "secret"`, deniedAnyhow},
		{`Read text from "report.txt" as x`, deniedAnyhow},
	})
	each(t, s, `Boundaries:|  No writes outside "data"|`, [][2]string{
		{`Read text from "secret" as x|Write x to "data/ok"`, `"out"`},
		{`Write "x" to "secret"`, deniedAnyhow},
	})
	if _, err := os.Stat("/proc/self/environ"); err == nil {
		each(t, s, "", [][2]string{{`Read text from "/proc/self/environ" as x`, deniedAnyhow}})
	}
}

func TestAGovernedRuleNeedsEachPermission(t *testing.T) {
	s := tree(t, nil)
	for _, header := range []string{"Rule:|  id: t|  version: 1.0.0|", "Permissions:|  Call other service|"} {
		each(t, s, header, [][2]string{
			{`Get the current time as x`, deniedAnyhow}, {`Get the current date as x`, deniedAnyhow},
			{`Draw a random number between 0 and 1 as x`, deniedAnyhow}, {`List files in "." as x`, deniedAnyhow},
			{`Write 1 to "f"`, deniedAnyhow}, {`Ask the model with "hi" as x`, deniedAnyhow},
			{`Call fraud check service with 1 as x`, deniedAnyhow},
		})
	}
}

func TestClockRandomnessAndServices(t *testing.T) {
	s := host.Settings{
		Now: func() time.Time { return time.Date(2027, 3, 1, 23, 30, 0, 250e6, time.FixedZone("", -3600)) },
		Services: map[string]func(context.Context, []byte) ([]byte, error){
			"Fraud Check": func(_ context.Context, request []byte) ([]byte, error) { return request, nil },
			"broken":      func(context.Context, []byte) ([]byte, error) { return []byte("{"), nil },
			"slow": func(ctx context.Context, _ []byte) ([]byte, error) {
				<-ctx.Done()
				return nil, context.Cause(ctx)
			},
		},
		Timeout: time.Millisecond,
	}
	each(t, s, "", [][2]string{
		{`Get the current time as x`, `1803947400.25`},
		{`Get the current date as x`, `"2027-03-02"`},
		{
			`While count of x < 3:|  Draw a random whole number between -1.5 and 1 as n|  x equals sort union of x and (list of n)`,
			`[-1,0,1]`,
		},
		{
			`While count of x < 2:|  Draw a random number between 0 and 0.000000001 as n|  x equals sort union of x and (list of n)`,
			`[0,0.000000001]`,
		},
		{`Draw a random number between 2 and 1 as x`, `error: There is no number to draw…`},
		{`Call the fraud check service with list of 1.0 as x`, `[1]`},
		{`Call broken service with 1 as x`, `error: The answer of the broken service is invalid JSON…`},
		{`Call slow service with 1 as x`, `error: no answer within 1ms (limits.effect_timeout)`},
		{`Call absent service with 1 as x`, `error: No handler is registered for the absent service…`},
	})
}
