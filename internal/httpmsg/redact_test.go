package httpmsg

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/value"
)

func newRedactor(t testing.TB, opts RedactOptions) *Redactor {
	t.Helper()
	r, err := NewRedactor(opts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func post(contentType, body string) Request {
	return Request{Method: "POST", URL: "http://h/", Message: Message{
		Header: Header{{"Content-Type", contentType}}, Body: Body{Data: []byte(body)},
	}}
}

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data; boundary=B"
)

func multipartBody(boundary string, parts ...string) string {
	var b strings.Builder
	for i := 0; i < len(parts); i += 2 {
		fmt.Fprintf(&b, "--%s\r\nContent-Disposition: form-data; name=%s\r\n\r\n%s\r\n", boundary, parts[i], parts[i+1])
	}
	return b.String() + "--" + boundary + "--\r\n"
}

// shorthand turns <1> into the placeholder of cred1.
var shorthand = strings.NewReplacer("<1>", "__redacted_cred1__", "<2>", "__redacted_cred2__", "<3>", "__redacted_cred3__")

func TestRedactBodies(t *testing.T) {
	const jwt = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmVk"
	for _, c := range []struct{ name, contentType, body, want, paths string }{
		{"layout is kept", jsonType, `{ "user":"a",  "Password" : "x" }`, `{ "user":"a",  "Password" : "<1>" }`, "body.Password"},
		{"nothing secret", jsonType, `{"max_tokens":5,"next_page_token":"p"}`, "", ""},
		{"labels", jsonType, `[{"token":"a"},{"token":"b"},{"token":"a"}]`, `[{"token":"<1>"},{"token":"<2>"},{"token":"<1>"}]`, "body[0].token body[1].token body[2].token"},
		{"types are kept", jsonType, `{"pin":1234,"secret":null,"auth":true}`, `{"pin":0,"secret":null,"auth":true}`, "body.pin"},
		{"inside a secret", jsonType, `{"credentials":{"k":["a"]}}`, `{"credentials":{"k":["<1>"]}}`, "body.credentials.k[0]"},
		{"escaped name", jsonType, `{"passwor\u0064":"x"}`, `{"passwor\u0064":"<1>"}`, "body.password"},
		{"repeated name", jsonType, `{"token":"a","token":"b"}`, `{"token":"<1>","token":"<2>"}`, "body.token"},
		{"byte-order mark", jsonType, "\ufeff{\"token\":\"a\"}", "\ufeff{\"token\":\"<1>\"}", "body.token"},
		{"JSON in a string", jsonType, `{"p":"{\"api_key\":\"x\"}"}`, `{"p":"{\"api_key\":\"<1>\"}"}`, "body.p"},
		{"link in a string", jsonType, `{"u":"http://h/?a=1\u0026token=x"}`, `{"u":"http://h/?a=1&token=<1>"}`, "body.u"},
		{"password in a link", jsonType, `{"u":"postgres://me:pw@db/x"}`, `{"u":"postgres://me:<1>@db/x"}`, "body.u"},
		{"configured", jsonType, `{"c":{"ssn":"1","vip":true},"ssn":"2"}`, `{"c":{"ssn":"<1>","vip":false},"ssn":"2"}`, "body.c.ssn body.c.vip"},
		{"kept", jsonType, `{"coin":{"token":"EUR"}}`, "", ""},
		{"echo", jsonType, `{"note":"is abc-12345!","token":"abc-12345"}`, `{"note":"is <1>!","token":"<1>"}`, "body.token body.note"},
		{"echo as a number", jsonType, `{"n":4242424242424242,"card_number":"4242424242424242"}`, `{"n":0,"card_number":"<1>"}`, "body.card_number body.n"},
		{"a common word is no echo", jsonType, `{"password":"password"}`, `{"password":"<1>"}`, "body.password"},
		{"JSON called a form", formType, `{"password":"x"}`, `{"password":"<1>"}`, "body.password"},
		{"JSON called text", "text/plain", `{"password":"x"}`, `{"password":"<1>"}`, "body.password"},
		{"form", formType, "a=1&client%5Fsecret=x+y&user[password]=z", "a=1&client%5Fsecret=<1>&user[password]=<2>", `body.client_secret body["user[password]"]`},
		{"a form called text", "text/plain", "password=x&a=1", "password=<1>&a=1", "body"},
		{"common names", formType, "key=a&code=b", "", ""},
		{"common names that hold secrets", formType, "key=AIzaX&code=b&grant_type=c", "key=<1>&code=<2>&grant_type=c", "body.key body.code"},
		{"several links", "text/plain", "h://a:x@h?token=y h://a:x@h?pin=y", "h://a:<2>@h?token=<1> h://a:<2>@h?pin=<1>", "body"},
		{"JSON in a form", formType, "p=%7B%22token%22%3A%22x%22%7D", "p=%7B%22token%22%3A%22<1>%22%7D", "body.p"},
		{"multipart", multipartType, multipartBody("B", "a", "1", "password", "x", "j", `{"token":"y"}`), multipartBody("B", "a", "1", "password", "<1>", "j", `{"token":"<2>"}`), "body.password body.j.token"},
		{"lines", "application/x-ndjson", "{\"a\":1}\n{\"token\":\"x\"}\n", "{\"a\":1}\n{\"token\":\"<1>\"}\n", "body.token"},
		{"events", "text/event-stream", "event: e\ndata: {\"token\":\"x\"}\n\ndata: [DONE]\n\n", "event: e\ndata: {\"token\":\"<1>\"}\n\ndata: [DONE]\n\n", "body.token"},
		{"echo in entities", jsonType, `{"token":"a/b+c=1'2é3","p":"a&#x2F;b&plus;c&#61;1&apos;2&eacute;3 &ampx; &"}`, `{"token":"<1>","p":"<1> &ampx; &"}`, "body.token body.p"},
		{"echo in escaped entities", jsonType, `{"token":"a<b>12345","p":"a\u0026lt;b\u0026gt;12345"}`, `{"token":"<1>","p":"<1>"}`, "body.token body.p"},
		{"a token by its shape", jsonType, `{"access":"` + jwt + `","u":"/in/` + jwt + `"}`, `{"access":"<1>","u":"/in/<1>"}`, "body.access body.u"},
		{"such a token in a form", formType, "t=" + jwt, "t=<1>", "body.t"},
		{"such a token, kept", jsonType, `{"coin":"` + jwt + `"}`, "", ""},
		{"a cursor is no token", jsonType, `{"after":"eyJpZCI6MX0.a.b"}`, "", ""},
		{"XML", "text/xml", `<a><w:Password T="/">a&amp;b </w:Password><pin/>1<token><![CDATA[<y>]]></token><auth> <b>2</b></auth></a>`,
			`<a><w:Password T="/"><1> </w:Password><pin/>1<token><![CDATA[<2>]]></token><auth> <b>2</b></auth></a>`, "body.Password body.token"},
		{"XML that is cut off", "application/soap+xml", `<u>/?token=x</u><secret>y?token=z`, `<u>/?token=<1></u><secret><3>`, "body body.secret"},
		{"link in a page", "text/html", `<a href="/r?a=1&amp;token=x">`, `<a href="/r?a=1&amp;token=<1>">`, "body"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRedactor(t, RedactOptions{Paths: []string{"body.c"}, Keep: []string{"body.coin"}})
			if c.name != "configured" {
				r.paths = nil
			}
			if c.want == "" {
				c.want = c.body
			}
			original := post(c.contentType, c.body)
			req := original
			for range 2 {
				r.Request(&req)
				if got, want := string(req.Body.Data), shorthand.Replace(c.want); got != want {
					t.Errorf("body is %s (%s), want %s", got, req.Body.Omitted, want)
				}
				if got := strings.Join(req.Redacted, " "); got != c.paths || req.ContentRedacted() != (got != "") {
					t.Errorf("paths are %q, want %q", got, c.paths)
				}
			}
			if string(original.Body.Data) != c.body {
				t.Error("the original was changed")
			}
		})
	}
}

func TestUndecodableBodyKeepsOnlyItsLength(t *testing.T) {
	gzipped := post("text/plain", "not gzip")
	gzipped.Header = append(gzipped.Header, Field{"Content-Encoding", "gzip"})
	for _, req := range []Request{
		post(jsonType, `{"password":"x"`), post("text/plain", `{"password":"x"`), post(formType, "a=%zz"),
		post(multipartType, "--B\r\n\r\nno end"), post("text/event-stream", `data: {"token":"x`), gzipped,
	} {
		want := Body{Omitted: Undecodable, Size: req.Body.Len()}
		newRedactor(t, RedactOptions{}).Request(&req)
		if diff := cmp.Diff(want, req.Body); diff != "" {
			t.Errorf("%v: %s", req.Header, diff)
		}
	}
}

func TestRedactHeadersAndURL(t *testing.T) {
	r := newRedactor(t, RedactOptions{Paths: []string{"header.X-Tenant"}})
	req := Request{Method: "GET", URL: "http://h/a?x=1&api_key=k", Message: Message{Header: Header{
		{"authorization", "Bearer tok-123456"}, {"Cookie", "a=k; b=tok-123456"}, {"X-Tenant", "t"}, {"Accept", "*/*"},
	}}}
	r.Request(&req)
	resp := Response{Status: 302, Message: Message{Header: Header{
		{"Set-Cookie", "sid=k; Path=/"}, {"Location", "/cb#access_token=t"}, {"X-Debug", "saw tok%2D123456"},
	}}}
	r.Response(&resp)
	got := fmt.Sprint(req.URL, req.Header, resp.Header)
	want := shorthand.Replace("http://h/a?x=1&api_key=<2>[{authorization Bearer <1>} {Cookie a=<2>; b=<1>} {X-Tenant <3>} {Accept */*}] " +
		"[{Set-Cookie sid=<2>; Path=/} {Location /cb#access_token=<3>} {X-Debug saw <1>}]")
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if label := Label(req.Header.Get("Authorization")); label != "cred1" {
		t.Errorf("label is %q", label)
	}
	later := Request{Method: "DELETE", URL: "https://me:pw@h/sessions/tok-123456"}
	r.Request(&later)
	if Unlabel(later.URL) != "https://__redacted__@h/sessions/__redacted__" || !later.ContentRedacted() {
		t.Errorf("URL is %s", later.URL)
	}
	if got := r.Text("Get http://h/?token=zz: refused tok-123456"); strings.Contains(got, "zz") || strings.Contains(got, "123456") {
		t.Errorf("text is %s", got)
	}
}

func TestRedactUnderEachCoding(t *testing.T) {
	for _, coding := range []string{"gzip", "deflate", "br", "zstd", "gzip, br"} {
		req := post(jsonType, "")
		req.Header = append(req.Header, Field{"Content-Encoding", coding}, Field{"Content-Length", "0"})
		if err := req.SetDecoded([]byte(`{"token":"x"}`)); err != nil {
			t.Fatal(err)
		}
		newRedactor(t, RedactOptions{}).Request(&req)
		plain, err := req.Decoded(Limits{})
		if string(plain) != shorthand.Replace(`{"token":"<1>"}`) || req.Header.Get("Content-Length") != fmt.Sprint(len(req.Body.Data)) {
			t.Errorf("%s: %s, %v, %v", coding, plain, err, req.Header)
		}
	}
	zlibbed, _ := encode("deflate", []byte("bare"))
	if plain, err := decode("deflate", zlibbed[2:len(zlibbed)-4], 10); string(plain) != "bare" {
		t.Errorf("deflate without its header: %q, %v", plain, err)
	}
}

func TestBombKeepsLengthAndHash(t *testing.T) {
	req := post("text/plain", "")
	req.Header = append(req.Header, Field{"Content-Encoding", "gzip"})
	if err := req.SetDecoded(make([]byte, 1<<20)); err != nil {
		t.Fatal(err)
	}
	want := Oversized(req.Body.Data)
	newRedactor(t, RedactOptions{Limits: Limits{MaxBody: 1 << 16}}).Request(&req)
	if diff := cmp.Diff(want, req.Body); diff != "" {
		t.Error(diff)
	}
}

func TestSecretSplitAcrossChunks(t *testing.T) {
	resp := Response{Status: 200, Message: Message{Body: Body{Data: []byte("a s3cr3t b"), Chunks: []int{4, 5, 1}}}}
	newRedactor(t, RedactOptions{Secrets: []string{"s3cr3t"}}).Response(&resp)
	if got := string(bytes.Join(resp.Body.Pieces(), []byte("|"))); got != shorthand.Replace("a <1>| |b") {
		t.Errorf("pieces are %s", got)
	}
}

func TestManySecretsAreAllRemembered(t *testing.T) {
	r := newRedactor(t, RedactOptions{})
	for i := range 200 {
		r.Request(&Request{URL: fmt.Sprintf("http://h/?token=%04d-abcdef", i)})
	}
	if got := r.Text("0000-abcdef and 0199-abcdef"); got != "__redacted_cred1__ and __redacted_cred200__" {
		t.Error(got)
	}
}

func TestBadRedactionPath(t *testing.T) {
	for _, path := range []string{"ssn", "body..x", "."} {
		if _, err := NewRedactor(RedactOptions{Paths: []string{path}}); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}

func TestMeaning(t *testing.T) {
	get := func(url string) Request { return Request{Method: "GET", URL: url} }
	for i, c := range []struct {
		a, b Request
		want string // the paths that differ
	}{
		{post(jsonType, `{"a":1.0,"b":2}`), post(jsonType, `{ "b":2, "a":1 }`), ""},
		{post(jsonType, `{"id":9007199254740993}`), post(jsonType, `{"id":9007199254740992}`), "body.id"},
		{post(jsonType, `{"a":1,"a":2}`), post(jsonType, `{"a":3,"a":2}`), "body"},
		{post(jsonType, `{"a":"1"}`), post(formType, "a=1"), "body_type"},
		{post(formType, "a=x+y&b=2"), post(formType, "b=2&a=x%20y"), ""},
		{post(formType, "a=1&a=2"), post(formType, "a=2&a=1"), "body.a[0] body.a[1]"},
		{post(multipartType, multipartBody("B", "a", "1")), post("multipart/form-data; boundary=C", multipartBody("C", "a", "1")), ""},
		{post(multipartType, multipartBody("B", "a", "1")), post(multipartType, multipartBody("B", "a", "1\r\n--Bx")), "body.a"},
		{post(multipartType, multipartBody("B", "f; filename=a", "1")), post(multipartType, multipartBody("B", "f; filename=b", "1")), "body.f.filename"},
		{get("https://H:443?a=1&b=2"), get("https://h/?b=2&a=1"), ""},
		{get("http://h/a%2Fb"), get("http://h/a/b"), "url"},
		{get("http://h/?a"), get("http://h/?a="), "query.a"},
		{get("http://h/?t=__redacted_cred1__"), get("http://h/?t=__redacted_cred7__"), ""},
	} {
		a, _ := c.a.Meaning(nil, Limits{})
		b, _ := c.b.Meaning(nil, Limits{})
		var paths []string
		for _, d := range value.Diff(a, b) {
			paths = append(paths, d.Path.String())
		}
		if got := strings.Join(paths, " "); got != c.want {
			t.Errorf("case %d: differs at %q, want %q", i, got, c.want)
		}
	}
	sizeOnly := Request{Message: Message{Body: Body{Omitted: Undecodable, Size: 3}}}
	if _, exact := sizeOnly.Meaning(nil, Limits{}); exact {
		t.Error("a size alone counts as exact")
	}
}

func TestEntryIsCanonicalAndReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), asString))
		var m Message
		for range rapid.IntRange(0, 2).Draw(t, "fields") {
			m.Header = append(m.Header, Field{text.Draw(t, "name"), text.Draw(t, "value")})
			m.Trailer, m.Redacted, m.Version = m.Header, []string{"body"}, "HTTP/1.0"
		}
		if data := text.Draw(t, "body"); len(data) > 1 {
			m.Body = Body{Data: []byte(data), Chunks: []int{1, len(data) - 1}}
		} else if data != "" {
			m.Body = Oversized([]byte(data))
		}
		req := Request{"GET", text.Draw(t, "url"), m}
		resp := Response{200, text.Draw(t, "reason"), m, []Response{{Status: 100}}}
		for _, data := range [][]byte{req.AppendJSON(nil), resp.AppendJSON(nil)} {
			if canonical, err := value.Canonical(data); !bytes.Equal(canonical, data) {
				t.Fatalf("%s is not canonical: %v", data, err)
			}
		}
		gotReq, _ := ParseRequest(req.AppendJSON(nil))
		gotResp, _ := ParseResponse(resp.AppendJSON(nil))
		if diff := cmp.Diff(req, gotReq) + cmp.Diff(resp, gotResp); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestWireKeepsOrderCaseAndChunks(t *testing.T) {
	const wire = "POST /a?b HTTP/1.1\r\nx-b: 1\r\nHost: h\r\nX-B: 2\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n2\r\nbc\r\n0\r\nSum: 3\r\n\r\n"
	req, err := ReadRequest(bufio.NewReaderSize(strings.NewReader(wire), 16), io.Discard, "http", Limits{})
	if err != nil || req.URL != "http://h/a?b" || !slices.Equal(req.Body.Chunks, []int{1, 2}) {
		t.Fatalf("%+v, %v", req, err)
	}
	if again, err := req.AppendWire(nil); string(again) != wire {
		t.Errorf("%q, %v", again, err)
	}
	req.Header[0].Value = "1\r\nEvil: yes"
	if _, err := req.AppendWire(nil); err == nil {
		t.Error("a line break in a header was written")
	}
}

func TestLongBodyWithNoLength(t *testing.T) {
	body := strings.Repeat("0123456789abcdefg", 200_000)
	for limit, want := range map[int64]Body{int64(len(body)): {Data: []byte(body)}, int64(len(body)) - 1: Oversized([]byte(body))} {
		resp, err := ReadResponse(bufio.NewReader(strings.NewReader("HTTP/1.1 200 OK\r\n\r\n"+body)), "GET", Limits{MaxBody: limit}, nil)
		if err != nil || !bytes.Equal(resp.Body.Data, want.Data) || resp.Body.SHA256 != want.SHA256 || resp.Body.Len() != want.Len() {
			t.Errorf("under a limit of %d: %d bytes, %v", limit, resp.Body.Len(), err)
		}
	}
}

func FuzzRedact(f *testing.F) {
	f.Add(jsonType, `{"token":"abc-12345","a":["abc-12345",{"u":"x://a:b@c?token=1"}]}`)
	f.Add(formType, "password=abc-12345&b=%7B%7D")
	f.Add(multipartType, multipartBody("B", "password", "x", "a", ""))
	f.Add("text/xml", "<a:pin b>1&lt;</pin><token><![CDATA[")
	f.Add("text/event-stream", "data: {\"token\":1}\n\n")
	f.Fuzz(func(t *testing.T, contentType, body string) {
		req := post(contentType, body)
		req.URL += body
		req.Header = append(req.Header, Field{"Cookie", body}, Field{"Link", body})
		req.View(Limits{})
		newRedactor(t, RedactOptions{}).Request(&req)
		if contentType == jsonType && validJSON([]byte(body)) && req.Body.Omitted == "" && !validJSON(req.Body.Data) {
			t.Fatalf("%s is no longer JSON", req.Body.Data)
		}
	})
}

func TestACredentialInAWebhooksPathGoes(t *testing.T) {
	for _, shape := range []string{
		"https://hooks.slack.com/services/T01/B02/%s",
		"https://HOOKS.slack.com:443/workflows/T01/A02/345/%s?x=1",
		"https://discord.com/api/v10/webhooks/123/%s/messages/9",
		"https://api.telegram.org/bot123:%s/sendMessage",
		"https://api.telegram.org/file/bot123%%3A%s/photos/1.jpg",
		"https://acme.webhook.office.com/webhookb2/a-1@b-2/IncomingWebhook/%s/c-3",
	} {
		r, sent := newRedactor(t, RedactOptions{}), Request{Method: "POST", URL: fmt.Sprintf(shape, "madeUp0Secret")}
		stored := sent
		r.Request(&stored)
		want := fmt.Sprintf(shape, "__redacted_cred1__")
		if text := r.Text(`Post "` + sent.URL + `": EOF`); stored.URL != want || text != `Post "`+want+`": EOF` {
			t.Errorf("%s is stored as %s, and in an error as %s", sent.URL, stored.URL, text)
		}
		// A tape that has it in clear must go on matching.
		if differences := value.Diff(sent.View(Limits{}), stored.View(Limits{})); differences != nil {
			t.Errorf("%s: %v", sent.URL, differences)
		}
	}
	one, other := Request{URL: "https://hooks.slack.com/services/T01/B02/x"}, Request{URL: "https://hooks.slack.com/services/T01/B03/x"}
	if one.ComparablePath() == other.ComparablePath() {
		t.Error("another channel is no difference")
	}
}
