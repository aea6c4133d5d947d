//go:build samples

package junit

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// notInSurefire matches what Ant's schema requires around the cases, and Surefire's does not allow.
var notInSurefire = regexp.MustCompile(
	`(?s)</?testsuites>| timestamp="[^>]*|<system-out>.*</system-err>`)

func TestOutputFitsTheSchemas(t *testing.T) {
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
	for _, file := range files {
		for schema, data := range map[string][]byte{
			"junit-10.xsd":      file,
			"ant-windyroad.xsd": file,
			"surefire.xsd":      notInSurefire.ReplaceAll(file, nil),
		} {
			path := filepath.Join(testenv.Samples(t), "junit", schema)
			cmd := exec.Command(testenv.Need(t, "xmllint"), "--noout", "--nonet", "--schema", path, "-")
			cmd.Stdin = bytes.NewReader(data)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s: %s\n%s", schema, out, data)
			}
		}
	}
}
