package cli

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
)

func TestGovernScripts(t *testing.T) {
	t.Setenv(trustedKeysEnv, "")
	runScripts(t, "testdata/govern", map[string]func(*testscript.TestScript, bool, []string){
		// rewrite FROM TO OLD NEW... copies a file with some text changed.
		"rewrite": func(ts *testscript.TestScript, _ bool, args []string) {
			text := ts.ReadFile(args[0])
			changed := strings.NewReplacer(args[2:]...).Replace(text)
			if changed == text {
				ts.Fatalf("%s has no %q", args[0], args[2])
			}
			ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(changed), 0o600))
		},
	})
}

func TestAChangeIsPrintedAsItMarshals(t *testing.T) {
	full := reprise.BacktestRun{
		Line: 7, Outcome: backtest.Changed, Version: "1.0.0", Labels: map[string]string{"b": `"`, "a": ""}, Reason: "why", Request: `{"a":1}`,
		Parts: 3, LargestDelta: "-1", Divergence: &backtest.Divergence{Version: "1.0.0"},
		Differences: []backtest.Difference{{Path: `response["a b"]`, Old: "2", New: "1", Delta: "-1"}, {Path: "effects.file.write", New: "{}", Write: "added"}},
	}
	for paths, run := range map[string]reprise.BacktestRun{`"response[\"a b\"]","effects.file.write"`: full, "": {Outcome: backtest.Changed}} {
		parting, _ := json.Marshal(run.Divergence)
		want, err := json.Marshal(run, json.Deterministic(true))
		want = bytes.Replace(want, []byte(`"differences"`), []byte(`"paths":[`+paths+`],"differences"`), 1)
		if err != nil || !bytes.Equal(appendChange(nil, &run, parting), want) {
			t.Errorf("got %s\nwant %s, %v", appendChange(nil, &run, parting), want, err)
		}
	}
}
