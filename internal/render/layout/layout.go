// Package layout is what the viewer's pages and the HTML reports share: the layout, the
// stylesheet, the template functions and the charts. Start at [MustParse].
//
// A page is one self-contained document. It has no script, fetches nothing, and names its
// stylesheet by hash in its own content security policy, so templates cannot use style attributes.
package layout

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"io/fs"
	"strings"

	"github.com/reprise/reprise/internal/build"
	"github.com/reprise/reprise/internal/text"
)

var (
	//go:embed *.html
	shared embed.FS
	//go:embed style.css
	styleFile string

	stylesheet = unixLines(styleFile)
)

// unixLines removes the carriage returns that a checkout on Windows may add. A browser drops them before it hashes
// a stylesheet, so the hash in the policy would not match.
func unixLines(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// Policy is the content security policy of every page.
func Policy() string {
	sum := sha256.Sum256([]byte(stylesheet))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; img-src data:; base-uri 'none'; form-action 'self'"
}

// Page is the parts of a document outside its body.
type Page struct {
	Title   string
	Nav     []Link // none in a report
	Subject string // what the page is about, such as the log's name
}

// Link is an entry of the navigation bar.
type Link struct {
	Text, URL string
	Current   bool
}

// Templates is a set of page bodies. It is safe for concurrent use.
type Templates struct{ set *template.Template }

// MustParse parses each *.html file at the root of files as a template named after the file.
// The templates can use this package's functions and templates, and the functions in more.
func MustParse(files fs.FS, more template.FuncMap) *Templates {
	set := template.New("").Funcs(funcs).Funcs(more)
	for _, dir := range []fs.FS{shared, files} {
		names, err := fs.Glob(dir, "*.html")
		if err != nil {
			panic(err)
		}
		for _, name := range names {
			text, err := fs.ReadFile(dir, name)
			if err != nil {
				panic(err)
			}
			template.Must(set.New(name).Parse(unixLines(string(text))))
		}
	}
	return &Templates{set}
}

// Write writes a whole document whose body is the named template, or nothing if the template fails.
// Characters that could hide or reorder text are escaped, wherever the template prints them.
func (t *Templates) Write(w io.Writer, name string, page Page, data any) error {
	var body, document strings.Builder
	if err := t.set.ExecuteTemplate(&body, name, data); err != nil {
		return err
	}
	err := t.set.ExecuteTemplate(&document, "layout.html", struct {
		Page
		Policy, Version string
		Style           template.CSS
		Body            template.HTML
	}{
		page,
		Policy(),
		build.Version(),
		template.CSS(stylesheet),
		template.HTML(body.String()),
	})
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, text.EscapeLines(document.String()))
	return err
}
