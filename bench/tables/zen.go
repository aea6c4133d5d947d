package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

const zenPackage = "@gorules/zen-engine@0.54.0"

//go:embed zen.js
var zenScript []byte

// zen is a Node process that runs GoRules ZEN.
type zen struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *json.Decoder
}

func startZen(dir string) (*zen, error) {
	install := exec.Command("npm", "install", "--prefix", dir, "--no-audit", "--no-fund", "--ignore-scripts", zenPackage)
	if out, err := install.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("npm install: %w: %s", err, out)
	}
	script := filepath.Join(dir, "zen.js")
	if err := os.WriteFile(script, zenScript, 0o600); err != nil {
		return nil, err
	}
	z := &zen{cmd: exec.Command("node", script)}
	z.cmd.Stderr = os.Stderr
	z.requests = must(z.cmd.StdinPipe())
	z.answers = json.NewDecoder(must(z.cmd.StdoutPipe()))
	return z, z.cmd.Start()
}

func (z *zen) stop() {
	check(z.requests.Close())
	check(z.cmd.Wait())
}

type object = map[string]any

func (z *zen) call(request object, answer any) {
	check(json.NewEncoder(z.requests).Encode(request))
	check(z.answers.Decode(answer))
}

// load gives ZEN a table, and returns its answer to each input. It uses the hit policy "first", ZEN's fastest.
func (z *zen) load(name string, rows []row, inputs []input) []float64 {
	rules := make([]object, len(rows))
	for i, r := range rows {
		rules[i] = object{"_id": strconv.Itoa(i), "s": strconv.Quote(r.State), "a": r.band(), "r": strconv.Itoa(r.Rate)}
	}
	column := func(id, field string) object { return object{"id": id, "name": field, "field": field} }
	table := object{
		"hitPolicy": "first",
		"inputs":    []object{column("s", "state"), column("a", "age")},
		"outputs":   []object{column("r", "rate")},
		"rules":     rules,
	}
	graph := object{
		"nodes": []object{
			{"id": "in", "name": "in", "type": "inputNode"},
			{"id": "table", "name": "table", "type": "decisionTableNode", "content": table},
			{"id": "out", "name": "out", "type": "outputNode"},
		},
		"edges": []object{
			{"id": "1", "sourceId": "in", "targetId": "table"},
			{"id": "2", "sourceId": "table", "targetId": "out"},
		},
	}
	var loaded struct{ Answers []float64 }
	z.call(object{"op": "load", "name": name, "graph": graph, "inputs": inputs}, &loaded)
	return loaded.Answers
}

// zenTime is microseconds a look-up: as Node sees it, and as ZEN reports for its Rust core.
type zenTime struct{ Total, Core float64 }

func (z *zen) time(name string) (t zenTime) {
	z.call(object{"op": "time", "name": name}, &t)
	return t
}
