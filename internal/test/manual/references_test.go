package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	code    = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
)

func TestLinksLeadSomewhere(t *testing.T) {
	all := append(pages(t), readPage(t, repo+"/CHANGELOG.md"))
	examples, _ := filepath.Glob(repo + "/examples/*/README.md")
	for _, path := range examples {
		all = append(all, readPage(t, path))
	}
	for _, p := range all {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(p.text, "code"), -1) {
			target := p.path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(p.path), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", p.path, err)
			} else if m[2] != "" && !anchors(target)[m[2]] {
				t.Errorf("%s: %s has no heading for #%s", p.path, target, m[2])
			}
		}
	}
}

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(path string) map[string]bool {
	text, _ := os.ReadFile(path)
	names := map[string]bool{}
	for _, m := range heading.FindAllStringSubmatch(string(text), -1) {
		name := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), "")
		names[strings.ReplaceAll(name, " ", "-")] = true
	}
	return names
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	all := pages(t)
	readme := all[len(all)-1]
	for _, p := range all[:len(all)-1] {
		if !strings.Contains(readme.text, "](docs/"+p.name()+".md)") {
			t.Errorf("no link to %s", p.name())
		}
	}
}
