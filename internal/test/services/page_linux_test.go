package services

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/html"
)

// A page is a response, and the client that got it. Its methods end the test if it is not as they expect.
type page struct {
	client *client
	url    *url.URL
	status int
	header http.Header
	body   string
}

func (p *page) fail(format string, args ...any) {
	p.client.Helper()
	p.client.Fatalf("%s: %s\n%.1500s", p.url, fmt.Sprintf(format, args...), p.body)
}

// expect checks the status, and that the body has each text.
func (p *page) expect(status int, texts ...string) *page {
	p.client.Helper()
	if p.status != status {
		p.fail("the status is %d, want %d", p.status, status)
	}
	for _, text := range texts {
		if !strings.Contains(p.body, text) {
			p.fail("the body lacks %q", text)
		}
	}
	return p
}

func (p *page) shows(texts ...string) *page {
	p.client.Helper()
	return p.expect(http.StatusOK, texts...)
}

func (p *page) lacks(text string) *page {
	p.client.Helper()
	if strings.Contains(p.body, text) {
		p.fail("the body has %q", text)
	}
	return p
}

// find returns what the one group of a regular expression matches in the body.
func (p *page) find(pattern string) string {
	p.client.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(p.body)
	if match == nil {
		p.fail("nothing matches %s", pattern)
	}
	return match[1]
}

// member returns a string or a number from a JSON body. path is such as "items.0.id".
func (p *page) member(path string) string {
	p.client.Helper()
	var at any
	if err := json.Unmarshal([]byte(p.body), &at); err != nil {
		p.fail("%v", err)
	}
	for name := range strings.SplitSeq(path, ".") {
		members, _ := at.(map[string]any)
		items, _ := at.([]any)
		at = members[name]
		if i, err := strconv.Atoi(name); err == nil && i < len(items) {
			at = items[i]
		}
	}
	if at == nil {
		p.fail("the body has no %s", path)
	}
	return fmt.Sprint(at)
}

// nextLink returns the address of the next page of a list, from the Link header.
func (p *page) nextLink() string {
	p.client.Helper()
	match := regexp.MustCompile(`<([^>]+)>; rel="next"`).FindStringSubmatch(p.header.Get("Link"))
	if match == nil {
		p.fail("it links to no next page")
	}
	return match[1]
}

func (p *page) resolve(reference string) string {
	p.client.Helper()
	address, err := p.url.Parse(reference)
	must(p.client, err)
	address.Fragment = ""
	return address.String()
}

// open goes to an address from this page.
func (p *page) open(reference string) *page {
	p.client.Helper()
	return p.client.get(p.resolve(reference), "Referer", p.url.String())
}

// click follows the first link with this text.
func (p *page) click(text string) *page {
	p.client.Helper()
	for _, link := range elements(p.document(), "a") {
		if strings.TrimSpace(textOf(link)) == text {
			return p.open(attribute(link, "href"))
		}
	}
	p.fail("no link reads %q", text)
	return nil
}

// await gets an address again and again, as a waiting user would, until its body has the text.
func (c *client) await(address, text string) *page {
	c.Helper()
	for range 200 {
		if p := c.get(address).shows(); strings.Contains(p.body, text) {
			return p
		}
		time.Sleep(300 * time.Millisecond)
	}
	c.Fatalf("%s never had %q", address, text)
	return nil
}

// loadFiles fetches up to n of the page's styles, scripts and images, and revalidates those that it has fetched before.
func (p *page) loadFiles(n int) *page {
	c := p.client
	c.Helper()
	files := slices.DeleteFunc(elements(p.document(), "link", "script", "img"), func(e *html.Node) bool {
		return attribute(e, "src") == "" && attribute(e, "rel") != "stylesheet"
	})
	if len(files) == 0 {
		p.fail("it uses no file")
	}
	for _, file := range files[:min(n, len(files))] {
		address := p.resolve(cmp.Or(attribute(file, "src"), attribute(file, "href")))
		header := []string{"Referer", p.url.String(), "Accept", "*/*"}
		cached := c.cache[address]
		if cached == nil {
			c.cache[address] = c.get(address, header...).shows()
			continue
		}
		if etag := cached.header.Get("ETag"); etag != "" {
			header = append(header, "If-None-Match", etag)
		}
		if modified := cached.header.Get("Last-Modified"); modified != "" {
			header = append(header, "If-Modified-Since", modified)
		}
		c.get(address, header...).expect(http.StatusNotModified)
	}
	return p
}

func (p *page) document() *html.Node {
	document, err := html.Parse(strings.NewReader(p.body))
	must(p.client, err)
	return document
}

func elements(under *html.Node, names ...string) (found []*html.Node) {
	for n := range under.Descendants() {
		if n.Type == html.ElementNode && slices.Contains(names, n.Data) {
			found = append(found, n)
		}
	}
	return found
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func hasAttribute(n *html.Node, name string) bool {
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name })
}

func textOf(under *html.Node) string {
	var text strings.Builder
	for n := range under.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		}
	}
	return text.String()
}
