package compare_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

func TestBindings(t *testing.T) {
	uuids := strings.NewReplacer("$A", uuidA, "$B", uuidB, "$C", uuidC, "$D", uuidD)
	order := step{was: `{"id":7}`, now: `{"id":8}`, creates: true}
	for name, steps := range map[string][]step{
		"a UUID is expected wherever it stood": {
			{was: `["$A"]`, now: `["$B"]`},
			{was: "X-Key: pay-$A\n\nsee /o/$A.", now: "X-Key: pay-$B\n\nsee /o/$B."},
			{was: `{"$A":1}`, now: `{"$B":1}`},
			{was: `["$A"]`, differs: "body[0]"},
			{was: `["$A"]`, now: `["$C"]`, differs: "body[0]"},
			{was: `["pay-$A"]`, now: `["buy-$B"]`, differs: "body[0]"},
		},
		"one to one in a message":  {{was: `["$A","$C"]`, now: `["$B","$B"]`, differs: "body[1]"}},
		"and the other way":        {{was: `["$A","$A"]`, now: `["$B","$C"]`, differs: "body[1]"}},
		"one to one in a replay":   {{was: "$A", now: "$B"}, {was: "$C", now: "$B", differs: "body"}},
		"moved is not fresh":       {{was: `["$A","$B"]`, now: `["$B","$A"]`, differs: "body"}},
		"seen unchanged is stable": {{was: "$A"}, {was: "$A", now: "$B", differs: "body"}},
		"a hashed UUID is stable": {
			{was: uuidA[:14] + "5" + uuidA[15:], now: uuidB[:14] + "5" + uuidB[15:], differs: "body"},
		},
		"a hash is not fresh": {{was: "9f86d081884c7d659a2feaa0", now: "60303ae22b998861bce3b28f", differs: "body"}},
		"keys pair by their members": {
			{was: `{"$A":"x","$C":"y"}`, now: `{"$D":"y","$B":"x"}`},
			{was: "$A $C", now: "$B $D"},
		},
		"a read gives no short id": {{was: `{"id":7}`, now: `{"id":8}`, differs: "body.id"}},
		"a short id binds to its kind": {
			order,
			{was: `{"order_id":7,"url":"/orders/7"}`, now: `{"order_id":8,"url":"/orders/8"}`},
			{was: `{"user_id":7,"url":"/users/7","total":7,"text":"/orders/7.5"}`},
			{was: `{"order_id":7}`, differs: "body.order_id"},
			{was: `{"user_id":7,"total":7}`, now: `{"user_id":8,"total":8}`, differs: "body.total body.user_id"},
			{was: "/orders/7", now: "/orders/80", differs: "body"},
			{was: `{"id":9}`, now: `{"id":8}`, creates: true, differs: "body.id"},
		},
		"a link before its id": {
			{was: `{"url":"/orders/7","id":7}`, now: `{"url":"/orders/8","id":8}`, creates: true},
		},
		"a number beside an id": {
			{was: `{"id":1,"number":1}`, now: `{"id":101,"number":1}`, creates: true},
			{was: "/orders/1"},
		},
		"a Location": {
			{was: "Location: /v1/orders/7\n\n", now: "Location: /v1/orders/8\n\n", creates: true},
			{was: "Location: /v1/x\n\n", now: "Location: /v2/x\n\n", creates: true, differs: "header.location"},
		},
		"an element with attributes": {
			{was: xml(`<order><id t="i">7</id></order>`), now: xml(`<order><id t="i">8</id></order>`), creates: true},
		},
		"an id keeps its form": {
			{was: `{"id":"ord_8f3a1c"}`, now: `{"id":"usr_77b2e0"}`, creates: true, differs: "body.id"},
			{was: `{"id":"$A"}`, now: `{"id":"12"}`, creates: true, differs: "body.id"},
			{was: `{"id":"ord_8f3a1c"}`, now: `{"id":"null"}`, creates: true, differs: "body.id"},
			{was: `{"id":5}`, now: `{"id":0}`, creates: true, differs: "body.id"},
			{was: `{"id":"ord_8f3a1c"}`, now: `{"id":"ord_77b2e0"}`, creates: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range steps {
				steps[i].was = uuids.Replace(steps[i].was)
				steps[i].now = uuids.Replace(steps[i].now)
			}
			newReplay(t, compare.Options{}).run(steps...)
		})
	}
}

func TestOneChangeIsOneDifference(t *testing.T) {
	ordered := []step{
		{was: `[1,2,3,4]`, now: `[1,3,4]`, differs: "body[1]"},
		{was: `[1,2,3]`, now: `[0,1,2,3]`, differs: "body[0]"},
		{was: `[1,2,3]`, now: `[3,1,2]`, differs: "body"},
		{was: "a\nb\nc\n", now: "a\nx\nb\nc\n", differs: "body[1]"},
		{was: "a\nb\n", now: "a\nb", differs: "body[1]"},
		{was: html("<p>a<p>b"), now: html("<p>a"), differs: "body.html.body.p[1]"},
	}
	newReplay(t, compare.Options{}).run(ordered...)
	newReplay(t, compare.Options{}).with(compare.Paths{Unordered: []string{"body"}}).run(
		step{was: `[1,2,3]`, now: `[3,1,2]`},
		step{was: `[1,1,2]`, now: `[1,2,2]`, differs: "body[1]"},
		step{was: `[1,2,3]`, now: `[3,1]`, differs: "body[1]"},
		step{was: `[{"k":"a","n":1},{"k":"b","n":2}]`, now: `[{"k":"b","n":3},{"k":"a","n":1}]`, differs: "body[1].n"},
		step{
			was: `[{"k":"a","v":"x","w":1},{"k":"b","v":"y","w":2}]`,
			now: `[{"k":"b","v":"p","w":2},{"k":"a","v":"q","w":1}]`, differs: "body[0].v body[1].v",
		},
		step{was: `[[1,2],[3]]`, now: `[[3],[2,1]]`, differs: "body[0]"},
	)
}

func TestAPathCanBePastedBack(t *testing.T) {
	for path, page := range map[string]string{
		"body.html.body.a.@href":       html(`<a href="/%s">x</a>`),
		"body.html.body.ul.li[1]":      html(`<ul><li>a<li>%s</ul>`),
		"body.html.body.p.#text":       html(`<p class=c>%s</p>`),
		"body.html.body.div.@data-x":   html(`<div data-x=%s></div>`),
		"body.html.body.script[1]":     html("<script>a()\n%s()\n</script>"),
		"body.feed.entry[1].@term":     xml(`<feed><entry term="a"/><entry term="%s"/></feed>`),
		`body["a.b"]`:                  `{"a.b":"%s"}`,
		"header.set-cookie.theme.path": "Set-Cookie: theme=dark; Path=/%s\n\n",
	} {
		was, now := fmt.Sprintf(page, "one"), fmt.Sprintf(page, "two")
		newReplay(t, compare.Options{}).run(step{was: was, now: now, differs: path})
		newReplay(t, compare.Options{}).with(compare.Paths{Ignore: []string{path}}).run(step{was: was, now: now})
	}
}

func TestAnIgnoredPartKeepsItsTypeAndBinds(t *testing.T) {
	newReplay(t, compare.Options{}).with(compare.Paths{Ignore: []string{"body.x"}}).run(
		step{was: `{"x":1}`, now: `{"x":"1"}`, differs: "body.x"},
		step{was: `{"x":[1,"` + uuidA + `"]}`, now: `{"x":[2,"` + uuidB + `"]}`},
		step{was: uuidA, differs: "body"},
	)
}

func TestCalls(t *testing.T) {
	for _, c := range []struct {
		was, now string
		match    bool
	}{
		{`{"path":["a"],"body":{"jsonrpc":"2.0","id":1}}`, `{"path":["a"],"body":{"jsonrpc":"2.0","id":2}}`, true},
		{`{"path":["a"],"body":{"id":1}}`, `{"path":["a"],"body":{"id":2}}`, false},
		{`{"path":["a","` + uuidA + `"]}`, `{"path":["a","` + uuidB + `"]}`, true},
		{`{"path":["a"]}`, `{"path":["a"],"body":"more"}`, false},
		{`{"body":"a","body_type":"text"}`, `{"body":"a","body_type":"bytes"}`, false},
	} {
		m := newReplay(t, compare.Options{}).comparer.Matcher
		m.Call(compare.Message{Site: proto.Site{}}, must(value.ParseString(c.was)), must(value.ParseString(c.now)))
		if match := m.Distance() == 0; match != c.match {
			t.Errorf("%s and %s: match is %v", c.was, c.now, match)
		}
	}
}

// repeat joins n texts, in each of which %[1]d is its position plus first.
func repeat(n, first int, format, separator string) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, first+i)
	}
	return strings.Join(texts, separator)
}

// Each of these takes minutes or more if the time grows faster than it should.
func TestLargeInput(t *testing.T) {
	const n, depth = 10_000, 40
	list := func(n, first int, format string) string { return "[" + repeat(n, first, format, ",") + "]" }
	nested := func(sibling, leaf string) string {
		return strings.Repeat("["+sibling+",", depth) + leaf + strings.Repeat("]", depth)
	}
	const uuid = "%08[1]x-52a7-4d38-9c41-7e2d8a5f3b60"
	record := func(first int) string { return "{" + repeat(n, first, `"`+uuid+`":1`, ",") + "}" }
	for name, c := range map[string]struct {
		was, now string
		passes   bool
	}{
		"new ids":          {list(n, 1, `"`+uuid+`"`), list(n, n+1, `"`+uuid+`"`), true},
		"new keys":         {record(1), record(n + 1), true},
		"one line":         {repeat(n, 1, uuid, "/"), repeat(n, n+1, uuid, "/"), true},
		"one path":         {repeat(n, 1, "%d", "/"), repeat(n, 2, "%d", "/"), false},
		"nothing matches":  {list(n, 1, `{"n":%d}`), list(n+500, 2*n, `{"n":%d}`), false},
		"deep":             {nested(`"a"`, "1"), nested(`"a"`, "2"), false},
		"deep, all differ": {nested(`["a"]`, "1"), nested(`["b"]`, "2"), false},
		"page":             {html(repeat(n, 1, "<p>%d", "")), html(repeat(n+1, n+1, "<p>%d", "")), false},
	} {
		t.Run(name, func(t *testing.T) {
			for _, paths := range []compare.Paths{{}, {Unordered: []string{"body", "body.**"}}} {
				differences := newReplay(t, compare.Options{}).with(paths).compare(c.was, c.now).Differences
				if passes := len(differences) == 0; passes != c.passes {
					t.Errorf("with %v, passes is %v", paths, passes)
				}
			}
		})
	}
}

func BenchmarkOneNewID(b *testing.B) {
	body := func(id string) value.Value {
		others := repeat(40, 1, `"field%[1]d":"some text %[1]d"`, ",")
		return must(value.ParseString(`{"id":"` + id + `",` + others + "}"))
	}
	was, now := body(uuidA), body(uuidB)
	root := value.Path{{Key: "body"}}
	m := newReplay(b, compare.Options{}).comparer.Matcher
	b.ReportAllocs()
	for b.Loop() {
		m.Run(compare.Message{Creates: true}, func() { m.Compare(root, proto.Content, "", was, now) })
	}
}

func TestAnIDIsRequiredBeforeItsFirstPlaceToo(t *testing.T) {
	for _, link := range []string{"/o/ord_8f3a1c", `/o/ord\u005f8f3a1c`} {
		body := func(id string) string { return `{"link":"` + link + `","id":"` + id + `"}` }
		newReplay(t, compare.Options{}).run(
			step{was: body("ord_8f3a1c"), now: body("ord_77b2e0"), creates: true, differs: "body.link"})
	}
}
