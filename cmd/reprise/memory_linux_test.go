//go:build !race

package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// This file is not built with the race detector, which uses several times as much memory as the program.

var limitMiB = flag.Int("memory", 64, "the memory limit to measure runs under, in MiB")

// fixedMiB is what docs/language.md allows in addition to twice the limit: the program itself, and its buffers.
const fixedMiB = 64

func looping(rounds int, body string) string {
	return fmt.Sprintf("i equals 0\nWhile i < %d:\n  i equals i + 1\n  %s\n", rounds, body)
}

// longText returns statements that set s to a text of the given size.
func longText(mebibytes int) string {
	return `s equals "` + strings.Repeat("x", mebibytes) + "\"\n" + looping(20, "s equals s plus s")
}

func listOf(element string, count int) string {
	return `{"c":[` + strings.Repeat(element+",", count-1) + element + "]}"
}

func TestARunTakesAtMostTwiceItsMemoryLimit(t *testing.T) {
	const forever = 1 << 30
	limit := *limitMiB
	maxMembers := limit << 20 / 32
	for name, c := range map[string]struct {
		rule, input, data string
		overLimit         bool
	}{
		"list":      {rule: looping(forever, "Append i to xs"), overLimit: true},
		"records":   {rule: looping(forever, "Set r.a to i\n  Append r to xs\n  r equals nil"), overLimit: true},
		"set":       {rule: looping(maxMembers*2/5, "Append i to xs") + "Respond with count of (unique of xs)"},
		"output":    {rule: longText(limit*5/16) + "Respond with list of s, s, s"},
		"variables": {rule: longText(limit * 5 / 8)},
		"prints":    {rule: longText(1) + looping(limit*7/8, "Print s")},
		"write":     {rule: longText(limit*5/16) + "Write s to \"out\"\nRespond with 1"},
		"input":     {rule: "Respond with c", input: listOf("0", maxMembers-10)},
		"read JSON": {rule: `Read JSON from "data" as x`, data: listOf(`{"a":1}`, maxMembers/2-10), overLimit: true},
		"read CSV": {
			rule:      `Read CSV from "data" as x`,
			data:      "w,x,y,z\n" + strings.Repeat("a,b,c,d\n", maxMembers/5),
			overLimit: true,
		},
		"read, again": {
			rule:      looping(forever, `Read text from "data" as x`),
			data:      strings.Repeat("line\n", 1<<20),
			overLimit: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.prefix = []string{"peak", "peak.txt"}
			s.env = append(s.env, "GOMEMLIMIT=", "GOGC=")
			s.write("reprise.toml", fmt.Sprintf("[limits]\nmemory_bytes = %d\ninstructions = %d\n", limit<<20, forever))
			s.writeRule("r.dvl", "Permissions:\n  Write files\n  Read changing files\ninputs:\n  c\n"+c.rule)
			s.write("data", c.data)
			s.write("input", cmp.Or(c.input, "{}"))
			command := "run r.dvl --input @input"
			code := 0
			if c.overLimit {
				code = 1
			}
			for _, flags := range []string{"", "--audit-log log --journal journal"} {
				p := s.start(command, flags)
				p.exits(code)
				if c.overLimit && !strings.Contains(p.stderr(), "Memory limit reached") {
					t.Fatalf("it failed for another reason: %s", p.stderr())
				}
				peak := must(strconv.Atoi(string(must(os.ReadFile(filepath.Join(s.dir, "peak.txt")))))) >> 10
				t.Logf("%s, journal %t: %d MiB", name, flags != "", peak)
				if peak > 2*limit+fixedMiB {
					t.Errorf("that is more than %d MiB", 2*limit+fixedMiB)
				}
			}
		})
	}
}
