// Summarize reads the output of "go test -json" and prints what plain "go test" would: a line for each
// package, and the output of what failed. It exits 1 if a test failed or was skipped, or if none passed.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

func main() {
	if err := summarize(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// event is a line of the input; see "go doc test2json" and "go help buildjson".
type event struct{ Action, Package, Test, Output string }

type summary struct {
	out io.Writer
	// pending is the output of the tests that have not ended, by package and test. A package's own is under "".
	pending         map[string]map[string][]string
	passed          int
	failed, skipped []string
}

func summarize(in io.Reader, out io.Writer) error {
	s := &summary{out: out, pending: map[string]map[string][]string{}}
	for lines := bufio.NewReader(in); ; {
		line, err := lines.ReadBytes('\n')
		var e event
		if json.Unmarshal(line, &e) == nil {
			s.handle(e)
		} else {
			fmt.Fprintf(out, "%s", line)
		}
		if errors.Is(err, io.EOF) {
			return s.verdict()
		} else if err != nil {
			return err
		}
	}
}

func (s *summary) handle(e event) {
	name := strings.TrimSpace(e.Package + " " + e.Test)
	switch {
	case e.Action == "build-output":
		fmt.Fprint(s.out, e.Output)
	case e.Action == "output":
		if s.pending[e.Package] == nil {
			s.pending[e.Package] = map[string][]string{}
		}
		s.pending[e.Package][e.Test] = append(s.pending[e.Package][e.Test], e.Output)
	case e.Action == "fail" && e.Test == "":
		s.failed = append(s.failed, name)
		s.printPackage(e.Package)
	case e.Action == "fail":
		s.failed = append(s.failed, name)
		s.print(e.Package, e.Test)
	case e.Action == "skip" && e.Test != "":
		s.skipped = append(s.skipped, name)
		s.print(e.Package, e.Test)
	case e.Action == "pass" && e.Test != "":
		s.passed++
		delete(s.pending[e.Package], e.Test)
	case e.Action == "pass", e.Action == "skip": // a package is "skipped" if it has no tests
		if lines := s.pending[e.Package][""]; e.Action == "pass" && len(lines) > 0 {
			fmt.Fprint(s.out, lines[len(lines)-1])
		}
		delete(s.pending, e.Package)
	}
}

func (s *summary) print(pkg, test string) {
	for _, line := range s.pending[pkg][test] {
		if !strings.HasPrefix(line, "=== ") { // RUN, PAUSE, CONT and NAME only tell whose output follows
			fmt.Fprint(s.out, line)
		}
	}
	delete(s.pending[pkg], test)
}

// printPackage includes the tests that never ended, since a panic or a timeout is reported under one of them.
func (s *summary) printPackage(pkg string) {
	for _, test := range slices.Sorted(maps.Keys(s.pending[pkg])) {
		if test != "" {
			s.print(pkg, test)
		}
	}
	s.print(pkg, "")
	delete(s.pending, pkg)
}

func (s *summary) verdict() error {
	for _, pkg := range slices.Sorted(maps.Keys(s.pending)) {
		s.failed = append(s.failed, pkg+" (it never ended)")
		s.printPackage(pkg)
	}
	var problems []string
	for _, name := range s.failed {
		problems = append(problems, "failed: "+name)
	}
	for _, name := range s.skipped {
		problems = append(problems, "skipped, which CI does not allow: "+name)
	}
	if len(problems) > 0 || s.passed == 0 {
		return errors.New(cmp.Or(strings.Join(problems, "\n"), "no test ran"))
	}
	fmt.Fprintf(s.out, "%d tests passed, and none was skipped\n", s.passed)
	return nil
}
