package redact

import (
	"cmp"
	"hash/maphash"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// This file remembers the forms in which pages have shown a password input, and recognises their submissions.

// Bounds on what is remembered of forms.
const (
	maxPasswordNames = 1024
	maxFormsPerName  = 64
	maxFormFields    = 16 // of each sort
	maxFieldName     = 256
)

// A pathHash stands for a URL's path, which may be long and may hold a secret.
type pathHash uint64

var pathSeed = maphash.MakeSeed()

func hashPath(path string) pathHash { return pathHash(maphash.String(pathSeed, path)) }

// A shownForm is a form that has a password input. It is not changed once it is remembered.
type shownForm struct {
	page, action pathHash
	byGet        bool
	siblings     []string // the short names of its other inputs that a user types into
}

func (f *shownForm) equal(other *shownForm) bool {
	return f.page == other.page && f.action == other.action && f.byGet == other.byGet &&
		slices.Equal(f.siblings, other.siblings)
}

// formMemory holds the latest forms by the short names of their password inputs. It is safe for concurrent use.
type formMemory struct {
	mu     sync.RWMutex
	byName map[string][]*shownForm // a list is replaced, and never changed
}

func (m *formMemory) withPassword(name string) []*shownForm {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.byName[name]
}

func (m *formMemory) add(name string, form *shownForm) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName == nil {
		m.byName = map[string][]*shownForm{}
	}
	forms := slices.DeleteFunc(slices.Clone(m.byName[name]), form.equal)
	if len(forms) == maxFormsPerName {
		forms = forms[1:]
	}
	// So many names come from a site that makes them up for each page, and then any may go.
	for other := range m.byName {
		if len(m.byName) < maxPasswordNames {
			break
		}
		delete(m.byName, other)
	}
	m.byName[name] = append(forms, form)
}

// isPasswordInput reports whether an input's type or its autocomplete attribute says that it takes a password.
func isPasswordInput(text string, t tag) bool {
	inputType := strings.ToLower(t.attribute(text, "type").value(text))
	if inputType == "password" {
		return true
	}
	for word := range strings.FieldsSeq(strings.ToLower(t.attribute(text, "autocomplete").value(text))) {
		if word == "current-password" || word == "new-password" || word == "one-time-code" {
			return !slices.Contains(captionTypes, inputType)
		}
	}
	return false
}

// A formReader collects the inputs of a page's forms. Inputs outside any form, which a script sends, count as one too.
type formReader struct {
	memory *formMemory // nil if nothing is to be learned
	page   string

	start               tag // of the open form, if there is one
	passwords, siblings []string
}

func (p *Pass) newFormReader() formReader {
	if p.rules != ForRecording || p.Side != Response || p.sweeping {
		return formReader{}
	}
	return formReader{memory: &p.forms, page: p.Target.Path}
}

func (r *formReader) read(text string, t tag) {
	switch {
	case r.memory == nil:
	case t.is("form"):
		r.finish(text)
		if !t.closes {
			r.start = t
		}
	case t.is("input") && !t.closes:
		name := shortName(fieldName(text, t))
		inputType := strings.ToLower(t.attribute(text, "type").value(text))
		switch {
		case name == "" || len(name) > maxFieldName:
		case isPasswordInput(text, t):
			r.passwords = appendName(r.passwords, name)
		case inputType != "hidden" && !slices.Contains(captionTypes, inputType):
			r.siblings = appendName(r.siblings, name)
		}
	}
}

func appendName(names []string, name string) []string {
	if len(names) == maxFormFields {
		return names
	}
	return append(names, strings.Clone(name))
}

// finish remembers the inputs that have been read, and starts anew.
func (r *formReader) finish(text string) {
	if len(r.passwords) > 0 {
		form := &shownForm{page: hashPath(r.page), action: hashPath(r.action(text)), siblings: r.siblings}
		form.byGet = r.start.is("form") && !strings.EqualFold(r.start.attribute(text, "method").value(text), "post")
		for _, name := range r.passwords {
			r.memory.add(name, form)
		}
	}
	*r = formReader{memory: r.memory, page: r.page}
}

// action returns the path to which the open form is sent.
func (r *formReader) action(text string) string {
	action, err := url.Parse(strings.TrimSpace(r.start.attribute(text, "action").value(text)))
	page, pageErr := url.ParseRequestURI(r.page)
	if err != nil || pageErr != nil {
		return r.page
	}
	return cmp.Or(page.ResolveReference(action).EscapedPath(), "/")
}

// A submission is the fields of one form or object in a request.
type submission struct {
	path, referer   pathHash
	writes, inQuery bool
	names           map[string]bool
}

func newSubmission(to Target, fields []Field, inQuery bool) submission {
	s := submission{path: hashPath(to.Path), writes: to.Writes, inQuery: inQuery, names: map[string]bool{}}
	if referer, err := url.Parse(to.Referer); err == nil && to.Referer != "" {
		s.referer = hashPath(cmp.Or(referer.EscapedPath(), "/"))
	}
	for _, f := range fields {
		s.names[shortName(f.Name)] = true
	}
	return s
}

// comesFrom reports whether the field by a name is that password input of a form.
func (s submission) comesFrom(form *shownForm, name string) bool {
	present := 0
	for _, sibling := range form.siblings {
		if s.names[sibling] {
			present++
		}
	}
	// A script may send a form elsewhere than to its action.
	fromPage := s.writes && !s.inQuery && s.referer == form.page
	switch {
	case s.path != form.action && !fromPage:
		return s.writes && present > 0 && present == len(form.siblings)
	case present > 0:
		return true
	case s.inQuery && !form.byGet:
		return false
	}
	// Many sites have one path for everything, where a name of a letter or two has other uses.
	return len(form.siblings) == 0 || len(name) > 2
}
