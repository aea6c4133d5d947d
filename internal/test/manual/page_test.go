package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const repo = "../../.."

type page struct{ path, text string }

func (p page) name() string { return strings.TrimSuffix(filepath.Base(p.path), ".md") }

func readPage(t *testing.T, path string) page {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return page{path, strings.ReplaceAll(string(text), "\r", "")}
}

// pages returns every page under docs, and then the README.
func pages(t *testing.T) (all []page) {
	paths, _ := filepath.Glob(repo + "/docs/*.md")
	for _, path := range append(paths, repo+"/README.md") {
		all = append(all, readPage(t, path))
	}
	return all
}

// A step is a command that a page gives, or an edit that it asks for.
type step struct {
	command string
	exit    int            // from a comment "# exits N"
	prints  *regexp.Regexp // what a console block shows, in which "…" is any text
	diff    string
}

var (
	// The shop's walk-throughs need the source tree, and have tests of their own.
	walkThrough = regexp.MustCompile(`(?s)<!-- [\w-]+ walk-through -->.*?<!-- end -->`)
	blocks      = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$|^((?:    [^\n]*\n)+)")
	isCommand   = regexp.MustCompile(`^(\w+=\S* )*(reprise|curl|export|go run \./cmd/reprise) `)
	exitComment = regexp.MustCompile(`# exits (\d)`)
)

// steps returns the commands of sh, console and indented blocks, and the edits of diff blocks.
func (p page) steps() (steps []step) {
	add := func(command string, prints *regexp.Regexp) {
		s := step{command: command, prints: prints}
		if code := exitComment.FindStringSubmatch(command); code != nil {
			s.exit, _ = strconv.Atoi(code[1])
		}
		steps = append(steps, s)
	}
	for _, block := range blocks.FindAllStringSubmatch(walkThrough.ReplaceAllString(p.text, ""), -1) {
		text := strings.ReplaceAll(block[2]+block[3], "\\\n", "")
		switch language := block[1]; {
		case language == "diff":
			steps = append(steps, step{diff: text})
		case language == "console":
			for _, exchange := range regexp.MustCompile(`(?m)^\$ `).Split(text, -1)[1:] {
				command, shown, _ := strings.Cut(exchange, "\n")
				add(command, regexp.MustCompile(`(?s)^`+strings.ReplaceAll(regexp.QuoteMeta(shown), "…", ".+")+`$`))
			}
		case language == "sh", block[3] != "":
			for line := range strings.Lines(text) {
				line = strings.TrimSpace(line)
				if isCommand.MatchString(line) {
					add(line, nil)
				}
			}
		}
	}
	return steps
}
