package compat

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// userDocs is the code that the user documentation shows, with one string for each page or example file.
// Names are found in it as words, without resolving types. That can only promise too much, never too little.
type userDocs []string

var (
	codeInMarkdown = regexp.MustCompile("(?ms)^```.*?^```|`[^`\n]+`")
	identifier     = regexp.MustCompile(`\w+`)
)

// manualPages returns the paths of the pages for users. architecture.md is for those who change reprise.
func manualPages(repo string) []string {
	pages := append(must(filepath.Glob(repo+"/docs/*.md")), repo+"/README.md")
	return slices.DeleteFunc(pages, func(path string) bool { return filepath.Base(path) == "architecture.md" })
}

func readUserDocs(repo string) (docs userDocs) {
	for _, path := range manualPages(repo) {
		docs = append(docs, goCodeOf(read(path)))
	}
	for _, pattern := range []string{"example_test.go", "*/example_test.go", "*/*/example_test.go", "examples/agent/*.go"} {
		for _, path := range must(filepath.Glob(repo + "/" + pattern)) {
			docs = append(docs, read(path))
		}
	}
	return docs
}

// goCodeOf returns the code spans and Go blocks of a page.
func goCodeOf(markdown string) string {
	code := slices.DeleteFunc(codeInMarkdown.FindAllString(markdown, -1), func(code string) bool {
		return strings.HasPrefix(code, "```") && !strings.HasPrefix(code, "```go\n")
	})
	return strings.Join(code, "\n")
}

// showsName reports whether the docs show a package's top-level name: as pkg.Name anywhere,
// or at the start of a code span on a page that mentions the package. Showing a type shows its constructor.
func (docs userDocs) showsName(pkg, name string) bool {
	if constructed, ok := strings.CutPrefix(name, "New"); ok && constructed != "" && docs.showsName(pkg, constructed) {
		return true
	}
	qualified := regexp.MustCompile(`\b` + pkg + `\.` + name + `\b`)
	bare := regexp.MustCompile("(?m)^`\\*?" + name + "[`.(]")
	return slices.ContainsFunc(docs, func(code string) bool {
		if !strings.Contains(code, name) || !strings.Contains(code, pkg+".") {
			return false
		}
		return qualified.MatchString(code) || bare.MatchString(code)
	})
}

// showsMember reports whether the docs use a word, and so perhaps a field or method with that name.
func (docs userDocs) showsMember(name string) bool {
	return slices.ContainsFunc(docs, func(code string) bool {
		return strings.Contains(code, name) && slices.Contains(identifier.FindAllString(code, -1), name)
	})
}

func TestWhatAPageShows(t *testing.T) {
	docs := userDocs{
		goCodeOf("Call `p.Open` or `Create(path)`, and Prose.\n```go\nx := p.New(p.Options{Depth: 1})\n```\n```sh\np.Shell\n```\n"),
		goCodeOf("Another package has `q.Run` and `Stop`."),
	}
	for name, want := range map[string]bool{
		"Open": true, "Create": true, "New": true, "Options": true, "NewOptions": true,
		"Option": false, "Prose": false, "Shell": false, "Run": false, "Stop": false, "Depth": false,
	} {
		if docs.showsName("p", name) != want {
			t.Errorf("p.%s is shown: %t, want %t", name, !want, want)
		}
	}
	if !docs.showsMember("Depth") || docs.showsMember("Dep") || docs.showsMember("Prose") {
		t.Error("a member must be a whole word of code")
	}
}
