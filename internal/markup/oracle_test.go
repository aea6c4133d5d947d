package markup

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/browsertest"
	"github.com/reprise/reprise/internal/test/testenv"
)

func TestMain(m *testing.M) { os.Exit(browsertest.Main(m)) }

func pick(random *rand.Rand, from ...string) string { return from[random.IntN(len(from))] }

// checkOracle requires documents with equal values to have equal descriptions.
func checkOracle(t *testing.T, read reader, documents, descriptions []string) {
	first := map[string]int{}
	pairs, failures := 0, 0
	for i, document := range documents {
		v := show(read, document)
		j, seen := first[v]
		switch {
		case !seen:
			first[v] = i
		case v == "refused" || document == documents[j]:
		case descriptions[i] == descriptions[j]:
			pairs++
		default:
			t.Errorf("%q and %q are equal, but are read as\n%s\n%s",
				document, documents[j], descriptions[i], descriptions[j])
			failures++
			if failures == 8 {
				t.FailNow()
			}
		}
	}
	if pairs < len(documents)/10 {
		t.Errorf("only %d of %d documents equal another", pairs, len(documents))
	}
}

// randomBody has "_" wherever white space might go. Some of its elements are not closed.
func randomBody(random *rand.Rand, depth int) string {
	body := "_"
	for range 1 + random.IntN(3) {
		if depth == 0 || random.IntN(3) == 0 {
			body += pick(random, "a", "b", "c_d", "&nbsp;", "&#x200b;", "<br>", "<hr>", "<img width=9 height=9>",
				"<input>", "<wbr>", "<input type=hidden>", "<!--c-->", "<style></style>",
				"<svg width=9 height=9>_<g/>_</svg>", "<select>_<option>_a_b_</select>") + "_"
			continue
		}
		tag := pick(random, "b", "span", "a href=x", "label", "x-y", "p", "div", "li", "h1", "pre", "button", "q",
			"textarea", "template", "span hidden", "div hidden", "div style=display:inline", "dialog", "details",
			"b style=white-space:pre", "table><td", "form", "object", "ruby", "fieldset><legend")
		name, _, _ := strings.Cut(strings.ReplaceAll(tag, ">", " "), " ")
		body += "<" + tag + ">" + randomBody(random, depth-1)
		if random.IntN(10) > 0 {
			body += "</" + name + ">_"
		}
	}
	return body
}

// describeLayout is a script that lays out each body, and lists where its elements and visible characters are.
//
// It writes into an element that the debugger has not been told of. Each change to <body> itself sends events, and
// chromedp deadlocks when more than 4,096 arrive while it is still asking for the document.
const describeLayout = `.map(body => {
	const stage = document.getElementById("stage");
	stage.innerHTML = body;
	const parts = [];
	const place = r => r.width && r.height ? [r.x, r.y, r.width].map(Math.round).join() : "";
	const nodes = document.createTreeWalker(stage, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
	for (let n; n = nodes.nextNode(); ) {
		if (n.tagName) {
			parts.push(n.cloneNode().outerHTML, n.value, !!n.form);
			continue;
		}
		for (const word of n.data.matchAll(/[^ \n]/g)) {
			const range = new Range();
			range.setStart(n, word.index);
			range.setEnd(n, word.index + 1);
			parts.push(word[0], place(range.getBoundingClientRect()));
		}
	}
	return parts.join(" ");
})`

func TestEqualPagesLookTheSameInABrowser(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var bodies, pages []string
	for range 150 {
		parts := strings.Split(randomBody(random, 1+random.IntN(2)), "_")
		spaces := make([]string, len(parts))
		for range 12 {
			spaces[random.IntN(len(spaces))] = pick(random, "", " ", " ", "\n  ")
			body := ""
			for i, part := range parts {
				body += part + spaces[i]
			}
			bodies = append(bodies, body)
			pages = append(pages, "<!doctype html><body>"+body)
		}
	}
	tab := browsertest.Open(t)
	tab.Load([]byte(`<!doctype html><body style="font: 20px monospace"><div><div id=stage></div></div>`))
	list, _ := json.Marshal(bodies)
	checkOracle(t, HTML, pages, browsertest.Eval[[]string](tab, string(list)+describeLayout))
}

func randomElement(random *rand.Rand, depth int) string {
	name := pick(random, "a", "a", "b", "p:a", "q:a")
	text := "<" + name + pick(random, "", "", "", " xmlns='1'", " xmlns:p='2'", " p:x='1'", " q:x='1'",
		" x='1 2'", " x='1\n2'", " x='1&#10;2'", " x='1' x='1'", " x='1'y='1'", " x='1' y='1'") + ">"
	for range random.IntN(3) {
		if depth > 0 && random.IntN(3) == 0 {
			text += randomElement(random, depth-1)
		} else {
			text += pick(random, " ", "\n", "\r\n", "&#13;", "x", "&#120;", "<![CDATA[x]]>", "<![CDATA[]]>",
				"]]>", "]]&gt;")
		}
	}
	return text + "</" + name + ">"
}

func TestEqualDocumentsReadTheSameInExpat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var documents []string
	for range 10_000 {
		root := "<r xmlns:p='1' xmlns:q='" + pick(random, "1", "2") + "'>" + randomElement(random, 1) + "</r>"
		documents = append(documents, pick(random, "", "\n")+pick(random, "", "<?xml version='1.0'?>")+root)
	}
	list, _ := json.Marshal(documents)
	cmd := exec.Command(testenv.Need(t, "python3"), "testdata/describe.py")
	cmd.Stdin = bytes.NewReader(list)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	var descriptions []string
	if err != nil || json.Unmarshal(out, &descriptions) != nil {
		t.Fatalf("%v: %.200s", err, out)
	}
	for i, document := range documents {
		if _, ok := XML([]byte(document)); ok != (descriptions[i] != "") {
			t.Fatalf("%q: ok is %v, and expat reads %q", document, ok, descriptions[i])
		}
	}
	checkOracle(t, XML, documents, descriptions)
}
