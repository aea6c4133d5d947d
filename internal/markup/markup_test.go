package markup

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

type reader func([]byte) (value.Value, bool)

// show returns a document's value as JSON, or "refused".
func show(read reader, text string) string {
	v, ok := read([]byte(text))
	if !ok {
		return "refused"
	}
	return string(value.Marshal(v))
}

func TestHTMLValues(t *testing.T) {
	const page = `{"#doctype":"html","#order":"#doctype html","html":{"#order":"head body","@lang":"en",` +
		`"body":"Hi","head":{"title":"A b"}}}`
	got := show(HTML, "<!DOCTYPE HTML>\n<html lang=en>\n<title> A\n b </title>\n<body>\n Hi\n</html>\n")
	if got != page {
		t.Errorf("the page is %s", got)
	}
	for text, want := range map[string]string{
		"<ul>\n <li>a\n <li> <a href=/b> b </a>\n</ul>": `{"ul":{"li":["a",{"a":{"#text":"b","@href":"/b"}}]}}`,
		"a  <b>b</b>\n<!--c-->d": `{"#comment":"c","#order":"#text b #text #comment #text",` +
			`"#text":["a "," ","d"],"b":"b"}`,
		"<pre> a  <b> b </b></pre>":           `{"pre":{"#order":"#text b","#text":" a  ","b":" b "}}`,
		"<tr><td>1<td>2":                      `{"tr":{"td":["1","2"]}}`,
		"<td>1</td>":                          `{"td":"1"}`,
		"<p><template><tr><td>1</template>":   `{"p":{"template":{"tr":{"td":"1"}}}}`,
		"<p><noscript><img src=a></noscript>": `{"p":{"noscript":"<img src=a>"}}`,
		"<svg>\n<use xlink:href=#a />\n<clipPath/></svg>": `{"svg":{"#order":"use clipPath",` +
			`"clipPath":"","use":{"@xlink:href":"#a"}}}`,
		"caf\xe9": `"café"`,
	} {
		v, _ := HTML([]byte(text))
		if got := string(value.Marshal(v.Field("html").Field("body"))); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestXMLValues(t *testing.T) {
	for text, want := range map[string]string{
		`<?xml version="1.0"?><s:Envelope xmlns:s="urn:s"> ` +
			`<s:Body><Sent xmlns="urn:m">1</Sent></s:Body> </s:Envelope>`: `{"Envelope":{"#namespace":"urn:s",` +
			`"Body":{"Sent":{"#namespace":"urn:m","#text":"1"}}}}`,
		`<a n="1"><b> x<![CDATA[<y>]]> </b><b/><?go on?></a>`: `{"a":{"#instruction":"go on",` +
			`"#order":"b b #instruction","@n":"1","b":[" x<y> ",""]}}`,
		`<!DOCTYPE a><a xmlns:p="urn:p" p:n="1" xml:lang="en"/>`: `{"#doctype":"a","#order":"#doctype a",` +
			`"a":{"@xml:lang":"en","@{urn:p}n":"1"}}`,
		"\xff\xfe<\x00a\x00/\x00>\x00": `{"#encoding":"UTF-16LE","a":""}`,
	} {
		if got := show(XML, text); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

// checkGroups requires the documents of each group to be equal, and to differ from all others.
func checkGroups(t *testing.T, read reader, groups [][]string) {
	seen := map[string]string{"refused": "a refused one"}
	for _, group := range groups {
		want := show(read, group[0])
		if other, ok := seen[want]; ok {
			t.Errorf("%q equals %q", group[0], other)
		}
		seen[want] = group[0]
		for _, text := range group[1:] {
			if got := show(read, text); got != want {
				t.Errorf("%q is %s, but %q is %s", text, got, group[0], want)
			}
		}
	}
}

func TestWhatDiffersInHTML(t *testing.T) {
	checkGroups(t, HTML, [][]string{
		{`<p id=a class="x y">é`, "<P CLASS='x y'\nid=\"a\" id=b>\n&eacute;\n</P>"},
		{`<p id=a class="y x">é`},
		{"<p id=a class='x y'>\xe9"},
		{"<b>a</b> <i>b</i>", " <b>a</b>\n\t<i> b </i> "},
		{"<b>a</b><i>b</i>"},
		{"<b>a</b>&nbsp;<i>b</i>"},
		{"<i>b</i> <b>a</b>"},
		{"<textarea>a b</textarea>"},
		{"<textarea>a  b</textarea>"},
		{"<script>'a b'</script>"},
		{"<script>'a  b'</script>"},
		{"<p style='white-space: pre'>a b"},
		{"<p style='white-space: pre'>a  b"},
		{"<p>a <script>b()</script> c"},
		{"<p>a <script>b()</script>c"},
		{"<noscript><img></noscript>"},
		{"<noscript></noscript><img>"},
		{"<!doctype html>", "<!DOCTYPE  HTML >"},
		{"<!doctype html x>"},
		{"", " "},
		{"<tr><td>a"},
		{"<tr><th>a"},
		{"a"},
		{"\ufeffa"},
		{"<table><form></form><tr><td><input></table>"},
	})
}

func TestWhatDiffersInXML(t *testing.T) {
	const xsi = `="http://www.w3.org/2001/XMLSchema-instance"`
	checkGroups(t, XML, [][]string{
		{`<a x="1" y='2'><b/></a>`,
			"<?xml version='1.0' encoding='utf-8'?>\n<a y=\"2\"\n x=\"&#49;\">\n <b></b>\n</a>\n"},
		{`<p:a xmlns:p="urn:1"><p:b/></p:a>`, `<a xmlns="urn:1" xmlns:unused="urn:2"><b/></a>`},
		{`<p:a xmlns:p="urn:1"><b/></p:a>`},
		{`<p:a xmlns:p="urn:2"><p:b/></p:a>`},
		{`<a xmlns:i` + xsi + ` xmlns:p="urn:1" i:type="p:T"/>`,
			`<a xmlns:j` + xsi + ` xmlns:q="urn:1" j:type="q:T"/>`},
		{`<a xmlns:i` + xsi + ` xmlns:p="urn:2" i:type="p:T"/>`},
		{`<faultcode xmlns:p="urn:1">p:Server</faultcode>`, `<faultcode xmlns:q="urn:1">q:Server</faultcode>`},
		{`<a xmlns:p="urn:1">/p:b</a>`},
		{`<a xmlns:p="urn:2">/p:b</a>`},
		{"<a x='1 2'/>", "<a x='1\n2'/>", "<a x='1\r\n2'/>"},
		{"<a x='1&#10;2'/>"},
		{"<a/>", "<a><![CDATA[]]></a>"},
		{"<a> </a>"},
		{"<a>x<b/> <b/></a>"},
		{"<a>x<b/><b/></a>"},
		{"<a xml:space='preserve'><b/></a>"},
		{"<a xml:space='preserve'> <b/></a>"},
		{"<a>é</a>"},
		{"<a>\xe9</a>"},
		{"<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>"},
		{"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xe9</a>"},
	})
}

func TestRefusals(t *testing.T) {
	for _, text := range []string{
		"", "a", "<a>", "<a></b>", "</a>", "<a/><a/>", "<a/>b", "<a/><![CDATA[ ]]>", "<a x='1' x='2'/>",
		"<a x='1'y='2'/>", "<p:a/>", "<a p:x='1'/>", "<a xmlns:p='u' xmlns:q='u' p:x='1' q:x='1'/>",
		"<p:a xmlns:p='u' xmlns:q='u'></q:a>", "\n<?xml version='1.0'?><a/>", "<?xml?><a/>", "<a/><!DOCTYPE a>",
		"<a>&#xD800;</a>", "<a>&nbsp;</a>", `<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>`, "\xff\xfe<\x00a\x00/\x00>",
		strings.Repeat("<a>", maxDepth+1) + strings.Repeat("</a>", maxDepth+1),
	} {
		if got := show(XML, text); got != "refused" {
			t.Errorf("the XML %.60q is %.100s", text, got)
		}
	}
	for _, text := range []string{
		"<div></div><tr><td>1", "<tr><td>1<body class=a>", "<table><form><tr><td><input></form></table>",
		strings.Repeat("<div>", maxDepth+1),
	} {
		if got := show(HTML, text); got != "refused" {
			t.Errorf("the HTML %.60q is %.100s", text, got)
		}
	}
}

func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func TestMemoryIsLinear(t *testing.T) {
	const n = 10_000
	for name, c := range map[string]struct {
		read reader
		text string
	}{
		"rows":           {HTML, "<table>" + numbered("<tr><td><a href=/%d>x</a>\n", n)},
		"copied tags":    {HTML, "<p>" + numbered("<b id=%d>", 100) + strings.Repeat("<p>x", n)},
		"copied members": {HTML, "<p><b" + numbered(" a%d", 500) + ">" + strings.Repeat("<p>x", n)},
		"ignored ends": {HTML, "<div>" + numbered("<b id=%d><table></b></table>", 100) +
			strings.Repeat("</div><div>x", n)},
		"merged members":  {HTML, numbered("<body a%d>", n)},
		"text in a table": {HTML, "<table>" + strings.Repeat("text<tr>", n)},
		"distinct tags":   {XML, "<a>" + numbered("<b%d/>", n) + "</a>"},
		"pieces of text":  {XML, "<a>" + strings.Repeat("x<![CDATA[y]]>", n) + "</a>"},
		"long namespace":  {XML, "<a xmlns:p='" + strings.Repeat("u", n) + "'" + numbered(" p:a%d=''", n) + "/>"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		c.read([]byte(c.text))
		runtime.ReadMemStats(&after)
		if perByte := (after.TotalAlloc - before.TotalAlloc) / uint64(len(c.text)); perByte > 300 {
			t.Errorf("%s: %d bytes allocated for each one read", name, perByte)
		}
	}
}

func FuzzValuesAreValid(f *testing.F) {
	f.Add("<!doctype html><p a=1>b <b>c</p><tr><svg><title>\xe9</svg><!--d-->")
	f.Add("<?xml version='1.0'?><!DOCTYPE a><a xmlns:p='u' p:b='p:c\n'>d<![CDATA[e]]><?f g?><p:h/></a>")
	f.Fuzz(func(t *testing.T, text string) {
		for _, read := range []reader{HTML, XML} {
			v, ok := read([]byte(text))
			if !ok {
				continue
			}
			data := value.Marshal(v)
			if again, err := value.Parse(data); err != nil || !utf8.Valid(data) || !value.Equal(v, again) {
				t.Fatalf("%s does not read back: %v", data, err)
			}
		}
	})
}

func BenchmarkHTML(b *testing.B) {
	text := []byte("<table>" + numbered("<tr class=row>\n  <td><a href=/orders/%d>An order</a></td>\n</tr>\n", 1000))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		HTML(text)
	}
}
