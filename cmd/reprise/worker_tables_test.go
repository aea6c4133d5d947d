//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/testserver"
)

func TestWorkersCountTheSameRowsAsOneProcess(t *testing.T) {
	s := newShell(t)
	location := testserver.UsePostgres(t).NewDatabase(t)
	const body = "Table t from \"t.csv\" by n\nRespond with look up t for n\n"
	s.writeRule("r.dvl", body)
	s.write("t.csv", "n,rate\n< 10,1\n[10..30),2\n>= 30,3\n")
	var inputs strings.Builder
	for n := range 40 {
		fmt.Fprintf(&inputs, `{"n":%d}`+"\n", n)
	}
	s.write("in.jsonl", inputs.String())
	s.run(0, "run r.dvl --inputs in.jsonl --journal j --audit-log", location)

	s.writeRule("draft.dvl", "inputs:\n  n: number at least 2\n"+body)
	s.write("t.csv", "n,rate\n< 10,1\n[10..30),5\n[30..35),3\n>= 35,4\n")
	s.start("worker --journal j", location)
	single := s.run(0, "backtest draft.dvl --json --journal j", location)
	merged := s.run(0, "backtest draft.dvl --json --distribute --range-size 7", location)
	if single != merged || !strings.Contains(merged, `"use":{"runs":10,"changed":5}`) {
		t.Errorf("got\n%s\nalone, and from workers\n%s", single, merged)
	}
}
