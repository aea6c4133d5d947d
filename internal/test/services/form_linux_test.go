package services

import (
	"cmp"
	"crypto/rand"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// fields holds what a user enters in a form, by the name of each control. Naming a button presses it.
type fields map[string]string

// An entry is a name and a value that a form sends.
type entry struct {
	name, value string
	isFile      bool
}

// submit fills in the first form that has a control with this name, or this text in its action, and posts it.
func (p *page) submit(which string, typed fields) *page {
	c := p.client
	c.Helper()
	form := p.form(which)
	entries := entriesOf(form, typed)
	for name := range typed {
		if !slices.ContainsFunc(entries, func(e entry) bool { return e.name == name }) {
			p.fail("the form has no control named %s", name)
		}
	}
	for _, e := range entries {
		if credentialName.MatchString(e.name) {
			c.secret("field "+e.name, e.value)
		}
	}
	contentType := "application/x-www-form-urlencoded"
	body := urlEncoded(entries)
	// Gitea's script posts the forms of this class as FormData.
	scripted := strings.Contains(attribute(form, "class"), "form-fetch-action")
	if scripted || attribute(form, "enctype") == "multipart/form-data" {
		contentType, body = p.multipart(entries)
	}
	return c.send(http.MethodPost, p.resolve(attribute(form, "action")), body,
		"Content-Type", contentType, "Origin", c.origin, "Referer", p.url.String())
}

func (p *page) form(which string) *html.Node {
	p.client.Helper()
	for _, form := range elements(p.document(), "form") {
		named := slices.ContainsFunc(controls(form), func(n *html.Node) bool { return attribute(n, "name") == which })
		if strings.EqualFold(attribute(form, "method"), "get") {
			continue
		}
		if named || strings.Contains(attribute(form, "action"), which) {
			return form
		}
	}
	p.fail("no form has %q", which)
	return nil
}

func controls(form *html.Node) []*html.Node {
	return elements(form, "input", "textarea", "select", "button")
}

func entriesOf(form *html.Node, typed fields) (entries []entry) {
	for _, control := range controls(form) {
		name := attribute(control, "name")
		if name == "" || hasAttribute(control, "disabled") {
			continue
		}
		values := initialValues(control)
		if value, ok := typed[name]; ok {
			values = []string{value}
		}
		for _, value := range values {
			entries = append(entries, entry{name, value, attribute(control, "type") == "file"})
		}
	}
	return entries
}

// initialValues returns what a control sends if the user leaves it alone.
func initialValues(control *html.Node) (values []string) {
	kind := attribute(control, "type")
	switch {
	case control.Data == "button", kind == "submit":
		return nil
	case control.Data == "textarea":
		return []string{textOf(control)}
	case control.Data == "select":
		options := elements(control, "option")
		for _, option := range options {
			if hasAttribute(option, "selected") {
				values = append(values, attribute(option, "value"))
			}
		}
		if values == nil && len(options) > 0 && !hasAttribute(control, "multiple") {
			return []string{attribute(options[0], "value")}
		}
		return values
	case kind == "checkbox", kind == "radio":
		if !hasAttribute(control, "checked") {
			return nil
		}
		return []string{cmp.Or(attribute(control, "value"), "on")}
	}
	return []string{attribute(control, "value")}
}

// urlEncoded keeps the order of the form, as a browser does and url.Values does not.
func urlEncoded(entries []entry) string {
	pairs := make([]string, len(entries))
	for i, e := range entries {
		pairs[i] = url.QueryEscape(e.name) + "=" + url.QueryEscape(e.value)
	}
	return strings.Join(pairs, "&")
}

func (p *page) multipart(entries []entry) (contentType, body string) {
	var text strings.Builder
	parts := multipart.NewWriter(&text)
	must(p.client, parts.SetBoundary("----FormBoundary"+rand.Text()))
	for _, e := range entries {
		if !e.isFile {
			must(p.client, parts.WriteField(e.name, e.value))
			continue
		}
		filename := ""
		if e.value != "" {
			filename = e.name + ".txt"
		}
		part, err := parts.CreateFormFile(e.name, filename)
		must(p.client, err)
		_, err = io.WriteString(part, e.value)
		must(p.client, err)
	}
	must(p.client, parts.Close())
	return parts.FormDataContentType(), text.String()
}
