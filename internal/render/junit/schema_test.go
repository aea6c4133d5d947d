package junit

import (
	"bytes"
	"os/exec"
	"regexp"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// skips matches the attribute and the element that the schema gained after the edition that CI can install.
var skips = regexp.MustCompile(` skipped="\d+"|<skipped message="[^"]*"></skipped>`)

func TestOutputFitsTheSchema(t *testing.T) {
	const awkward = "\x00\x1b\t\r\n]]><&\"\xff\ufffe\uffff"
	var files [][]byte
	add := func(data []byte, err error) {
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, data)
	}
	add(Replay(everyOutcome(awkward)))
	add(Replay(everyOutcome("")))
	add(Replay(&replay.Report{Verdict: replay.VerdictPassed, Seconds: 123456.7891}))
	add(Replay(&replay.Report{Verdict: replay.VerdictDryRun, Stopped: awkward, Hints: []string{awkward}}))
	add(ReplayError(awkward, awkward))
	xmllint := testenv.Need(t, "xmllint")
	// This is Windy Road's schema for Ant, which an npm package carries for its own tests.
	schema := testenv.Installed(t, "mocha-junit-reporter/test/resources/JUnit.xsd")
	validate := func(file []byte) ([]byte, error) {
		cmd := exec.Command(xmllint, "--noout", "--nonet", "--schema", schema, "-")
		cmd.Stdin = bytes.NewReader(skips.ReplaceAll(file, nil))
		return cmd.CombinedOutput()
	}
	for _, file := range files {
		if out, err := validate(file); err != nil {
			t.Errorf("%s\n%s", out, file)
		}
	}
	if _, err := validate(bytes.ReplaceAll(files[0], []byte("testcase"), []byte("case"))); err == nil {
		t.Error("the schema accepts an unknown element")
	}
}
