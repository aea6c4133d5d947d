package rule_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/rule"
)

// A large result is not copied, so neither the runner nor the caller's input may share its memory.
func TestAClonedResultOutlastsItsInputAndLaterRuns(t *testing.T) {
	for _, body := range []string{
		"Respond with s",
		"Fail with s",
		"Print 1\nPrint s\nExpect s equals 1 as \"\\\"outputs\\\":[\"",
	} {
		program, err := rule.Compile("r.dvl", []byte("inputs:\n  s\n"+body), rule.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		runner, err := program.NewRunner(rule.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var input []byte
		var texts []string
		var results []*rule.Result
		for i, length := range []int{2 << 20, 10, 1<<20 - 40, 1<<20 - 40, 2 << 20, 17 << 20, 100 << 10, 10} {
			text := strings.Repeat(fmt.Sprint(i), length)
			input = fmt.Appendf(input[:0], `{"s":"%s"}`, text)
			result, err := runner.Run(t.Context(), input)
			if err != nil {
				t.Fatal(err)
			}
			texts = append(texts, text)
			results = append(results, result.Clone())
			clear(input)
			runner.Release()
		}
		for i, r := range results {
			quoted := `"` + texts[i] + `"`
			whole := map[rule.Status]bool{
				rule.Responded: string(r.Response) == quoted,
				rule.Failed:    r.Error == texts[i],
				rule.Finished:  string(bytes.Join(r.Prints, []byte(" "))) == "1 "+quoted,
			}
			if !whole[r.Status] || !bytes.Contains(r.Output, []byte(quoted)) {
				t.Errorf("%s: result %d has changed: %.80s", body, i, r.Output)
			}
		}
	}
}
