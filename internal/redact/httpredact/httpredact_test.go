package httpredact

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

func newRedactor(t testing.TB, opts redact.Options) *redact.Redactor {
	t.Helper()
	opts.Roots = Roots
	r, err := redact.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func post(contentType, body string) httpmsg.Request {
	return httpmsg.Request{Method: "POST", URL: "http://h/", Message: httpmsg.Message{
		Header: httpmsg.Header{{Name: "Content-Type", Value: contentType}}, Body: httpmsg.Body{Data: []byte(body)},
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
		{"layout is kept", jsonType, `{ "user":"a",  "Password" : "x" }`, `{ "user":"a",  "Password" : "<1>" }`,
			"body.Password"},
		{"nothing secret", jsonType, `{"max_tokens":5,"next_page_token":"p"}`, "", ""},
		{"labels", jsonType, `[{"token":"a"},{"token":"b"},{"token":"a"}]`,
			`[{"token":"<1>"},{"token":"<2>"},{"token":"<1>"}]`, "body[0].token body[1].token body[2].token"},
		{"types are kept", jsonType, `{"pin":1234,"secret":null,"auth":true}`, `{"pin":0,"secret":null,"auth":true}`,
			"body.pin"},
		{"inside a secret", jsonType, `{"credentials":{"k":["a"]}}`, `{"credentials":{"k":["<1>"]}}`,
			"body.credentials.k[0]"},
		{"escaped name", jsonType, `{"passwor\u0064":"x"}`, `{"passwor\u0064":"<1>"}`, "body.password"},
		{"repeated name", jsonType, `{"token":"a","token":"b"}`, `{"token":"<1>","token":"<2>"}`, "body.token"},
		{"byte-order mark", jsonType, "\ufeff{\"token\":\"a\"}", "\ufeff{\"token\":\"<1>\"}", "body.token"},
		{"JSON in a string", jsonType, `{"p":"{\"api_key\":\"x\"}"}`, `{"p":"{\"api_key\":\"<1>\"}"}`, "body.p"},
		{"URL in a string", jsonType, `{"u":"http://h/?a=1\u0026token=x"}`, `{"u":"http://h/?a=1&token=<1>"}`, "body.u"},
		{"password in a URL", jsonType, `{"u":"postgres://me:pw@db/x"}`, `{"u":"postgres://me:<1>@db/x"}`, "body.u"},
		{"configured", jsonType, `{"c":{"ssn":"1","vip":true},"ssn":"2"}`, `{"c":{"ssn":"<1>","vip":false},"ssn":"2"}`,
			"body.c.ssn body.c.vip"},
		{"kept", jsonType, `{"coin":{"token":"EUR"}}`, "", ""},
		{"echo", jsonType, `{"note":"is abc-12345!","token":"abc-12345"}`, `{"note":"is <1>!","token":"<1>"}`,
			"body.token body.note"},
		{"echo as a number", jsonType, `{"n":4242424242424242,"card_number":"4242424242424242"}`,
			`{"n":0,"card_number":"<1>"}`, "body.card_number body.n"},
		{"a common word is not an echo", jsonType, `{"password":"password"}`, `{"password":"<1>"}`, "body.password"},
		{"JSON declared as a form", formType, `{"password":"x"}`, `{"password":"<1>"}`, "body.password"},
		{"JSON declared as text", "text/plain", `{"password":"x"}`, `{"password":"<1>"}`, "body.password"},
		{"form", formType, "a=1&client%5Fsecret=x+y&user[password]=z", "a=1&client%5Fsecret=<1>&user[password]=<2>",
			`body.client_secret body["user[password]"]`},
		{"a form declared as text", "text/plain", "password=x&a=1", "password=<1>&a=1", "body"},
		{"common names", formType, "key=a&code=b", "", ""},
		{"common names that hold secrets", formType, "key=AIzaX&code=b&grant_type=c", "key=<1>&code=<2>&grant_type=c",
			"body.key body.code"},
		{"several URLs", "text/plain", "h://a:x@h?token=y h://a:x@h?pin=y",
			"h://a:<2>@h?token=<1> h://a:<2>@h?pin=<1>", "body"},
		{"JSON in a form", formType, "p=%7B%22token%22%3A%22x%22%7D", "p=%7B%22token%22%3A%22<1>%22%7D", "body.p"},
		{"multipart", multipartType, multipartBody("B", "a", "1", "password", "x", "j", `{"token":"y"}`),
			multipartBody("B", "a", "1", "password", "<1>", "j", `{"token":"<2>"}`), "body.password body.j.token"},
		{"lines", "application/x-ndjson", "{\"a\":1}\n{\"token\":\"x\"}\n", "{\"a\":1}\n{\"token\":\"<1>\"}\n",
			"body.token"},
		{"events", "text/event-stream", "event: e\ndata: {\"token\":\"x\"}\n\ndata: [DONE]\n\n",
			"event: e\ndata: {\"token\":\"<1>\"}\n\ndata: [DONE]\n\n", "body.token"},
		{"echo in entities", jsonType, `{"token":"a/b+c=1'2é3","p":"a&#x2F;b&plus;c&#61;1&apos;2&eacute;3 &ampx; &"}`,
			`{"token":"<1>","p":"<1> &ampx; &"}`, "body.token body.p"},
		{"echo in escaped entities", jsonType, `{"token":"a<b>12345","p":"a\u0026lt;b\u0026gt;12345"}`,
			`{"token":"<1>","p":"<1>"}`, "body.token body.p"},
		{"JWT under any name", jsonType, `{"access":"` + jwt + `","u":"/in/` + jwt + `"}`,
			`{"access":"<1>","u":"/in/<1>"}`, "body.access body.u"},
		{"JWT in a form", formType, "t=" + jwt, "t=<1>", "body.t"},
		{"JWT at a kept path", jsonType, `{"coin":"` + jwt + `"}`, "", ""},
		{"a cursor is not a token", jsonType, `{"after":"eyJpZCI6MX0.a.b"}`, "", ""},
		{"XML", "text/xml",
			`<a><w:Password T="/">a&amp;b </w:Password><pin/>1<token><![CDATA[<y>]]></token><auth> <b>2</b></auth></a>`,
			`<a><w:Password T="/"><1> </w:Password><pin/>1<token><![CDATA[<2>]]></token><auth> <b>2</b></auth></a>`,
			"body.Password body.token"},
		{"XML that is cut off", "application/soap+xml", `<u>/?token=x</u><secret>y?token=z`,
			`<u>/?token=<1></u><secret><3>`, "body body.secret"},
		{"URL in a page", "text/html", `<a href="/r?a=1&amp;token=x">`, `<a href="/r?a=1&amp;token=<1>">`, "body"},
	} {
		t.Run(c.name, func(t *testing.T) {
			opts := redact.Options{Keep: []string{"body.coin"}}
			if c.name == "configured" {
				opts.Paths = []string{"body.c"}
			}
			r := newRedactor(t, opts)
			if c.want == "" {
				c.want = c.body
			}
			original := post(c.contentType, c.body)
			req := original
			for range 2 {
				Request(r, &req)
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
	gzipped.Header = append(gzipped.Header, httpmsg.Field{Name: "Content-Encoding", Value: "gzip"})
	for _, req := range []httpmsg.Request{
		post(jsonType, `{"password":"x"`), post("text/plain", `{"password":"x"`), post(formType, "a=%zz"),
		post(multipartType, "--B\r\n\r\nno end"), post("text/event-stream", `data: {"token":"x`), gzipped,
	} {
		want := httpmsg.Body{Omitted: httpmsg.Undecodable, Size: req.Body.Len()}
		Request(newRedactor(t, redact.Options{}), &req)
		if diff := cmp.Diff(want, req.Body); diff != "" {
			t.Errorf("%v: %s", req.Header, diff)
		}
	}
}

func TestRedactHeadersAndURL(t *testing.T) {
	r := newRedactor(t, redact.Options{Paths: []string{"header.X-Tenant"}})
	req := httpmsg.Request{Method: "GET", URL: "http://h/a?x=1&api_key=k",
		Message: httpmsg.Message{Header: httpmsg.Header{
			{Name: "authorization", Value: "Bearer tok-123456"},
			{Name: "Cookie", Value: "a=k; b=tok-123456"},
			{Name: "X-Tenant", Value: "t"},
			{Name: "Accept", Value: "*/*"},
		}}}
	Request(r, &req)
	resp := httpmsg.Response{Status: 302, Message: httpmsg.Message{Header: httpmsg.Header{
		{Name: "Set-Cookie", Value: "sid=k; Path=/"},
		{Name: "Location", Value: "/cb#access_token=t"},
		{Name: "X-Debug", Value: "saw tok%2D123456"},
	}}}
	Response(r, &resp)
	got := fmt.Sprint(req.URL, req.Header, resp.Header)
	want := shorthand.Replace("http://h/a?x=1&api_key=<2>" +
		"[{authorization Bearer <1>} {Cookie a=<2>; b=<1>} {X-Tenant <3>} {Accept */*}] " +
		"[{Set-Cookie sid=<2>; Path=/} {Location /cb#access_token=<3>} {X-Debug saw <1>}]")
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if label := redact.Label(req.Header.Get("Authorization")); label != "cred1" {
		t.Errorf("label is %q", label)
	}
	later := httpmsg.Request{Method: "DELETE", URL: "https://me:pw@h/sessions/tok-123456"}
	Request(r, &later)
	if redact.Unlabel(later.URL) != "https://__redacted__@h/sessions/__redacted__" || !later.ContentRedacted() {
		t.Errorf("URL is %s", later.URL)
	}
	if got := r.Text("Get http://h/?token=zz: refused tok-123456"); strings.Contains(got, "zz") ||
		strings.Contains(got, "123456") {
		t.Errorf("text is %s", got)
	}
}

func TestRedactUnderEachCoding(t *testing.T) {
	for _, coding := range []string{"gzip", "deflate", "br", "zstd", "gzip, br"} {
		req := post(jsonType, "")
		req.Header = append(req.Header, httpmsg.Field{Name: "Content-Encoding", Value: coding},
			httpmsg.Field{Name: "Content-Length", Value: "0"})
		if err := req.SetDecoded([]byte(`{"token":"x"}`)); err != nil {
			t.Fatal(err)
		}
		Request(newRedactor(t, redact.Options{}), &req)
		plain, err := req.Decoded(httpmsg.Limits{})
		if string(plain) != shorthand.Replace(`{"token":"<1>"}`) ||
			req.Header.Get("Content-Length") != fmt.Sprint(len(req.Body.Data)) {
			t.Errorf("%s: %s, %v, %v", coding, plain, err, req.Header)
		}
	}
}

func TestDecompressionBombKeepsLengthAndHash(t *testing.T) {
	req := post("text/plain", "")
	req.Header = append(req.Header, httpmsg.Field{Name: "Content-Encoding", Value: "gzip"})
	if err := req.SetDecoded(make([]byte, 1<<20)); err != nil {
		t.Fatal(err)
	}
	want := httpmsg.Oversized(req.Body.Data)
	Request(newRedactor(t, redact.Options{MaxDecoded: 1 << 16}), &req)
	if diff := cmp.Diff(want, req.Body); diff != "" {
		t.Error(diff)
	}
}

func TestSecretSplitAcrossChunks(t *testing.T) {
	resp := httpmsg.Response{
		Status:  200,
		Message: httpmsg.Message{Body: httpmsg.Body{Data: []byte("a s3cr3t b"), Chunks: []int{4, 5, 1}}},
	}
	Response(newRedactor(t, redact.Options{Secrets: []string{"s3cr3t"}}), &resp)
	if got := string(bytes.Join(resp.Body.Pieces(), []byte("|"))); got != shorthand.Replace("a <1>| |b") {
		t.Errorf("pieces are %s", got)
	}
}

func TestManySecretsAreAllRemembered(t *testing.T) {
	r := newRedactor(t, redact.Options{})
	for i := range 200 {
		Request(r, &httpmsg.Request{URL: fmt.Sprintf("http://h/?token=%04d-abcdef", i)})
	}
	if got := r.Text("0000-abcdef and 0199-abcdef"); got != "__redacted_cred1__ and __redacted_cred200__" {
		t.Error(got)
	}
}

func TestBadRedactionPath(t *testing.T) {
	for _, path := range []string{"ssn", "body..x", "."} {
		if _, err := redact.New(redact.Options{Paths: []string{path}, Roots: Roots}); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}

func FuzzRedact(f *testing.F) {
	f.Add(jsonType, `{"token":"abc-12345","a":["abc-12345",{"u":"x://a:b@c?token=1"}]}`)
	f.Add(formType, "password=abc-12345&b=%7B%7D")
	f.Add(multipartType, multipartBody("B", "password", "x", "a", ""))
	f.Add("text/xml", "<a:pin b>1&lt;</pin><token><![CDATA[")
	f.Add("text/event-stream", "data: {\"token\":1}\n\n")
	for _, m := range secretsInText {
		f.Add(m.contentType, m.text)
	}
	f.Fuzz(func(t *testing.T, contentType, body string) {
		req := post(contentType, body)
		req.URL += body
		req.Header = append(req.Header, httpmsg.Field{Name: "Cookie", Value: body},
			httpmsg.Field{Name: "Link", Value: body})
		req.View(httpmsg.Limits{})
		opts := redact.Options{Rules: redact.Rules(len(body) % 3), Paths: []string{"body.a.b"}[:len(body)%2]}
		resp := httpmsg.Response{Message: req.Message}
		Exchange(newRedactor(t, opts), &httpmsg.Request{Method: "POST", URL: "http://h/tokens"}, &resp)
		Request(newRedactor(t, opts), &req)
		if contentType == jsonType && document.ValidJSON([]byte(body)) && req.Body.Omitted == "" &&
			!document.ValidJSON(req.Body.Data) {
			t.Fatalf("%s is no longer JSON", req.Body.Data)
		}
	})
}

func TestWebhookCredentialIsRemovedFromThePath(t *testing.T) {
	for _, shape := range []string{
		"https://hooks.slack.com/services/T01/B02/%s",
		"https://HOOKS.slack.com:443/workflows/T01/A02/345/%s?x=1",
		"https://discord.com/api/v10/webhooks/123/%s/messages/9",
		"https://api.telegram.org/bot123:%s/sendMessage",
		"https://api.telegram.org/file/bot123%%3A%s/photos/1.jpg",
		"https://acme.webhook.office.com/webhookb2/a-1@b-2/IncomingWebhook/%s/c-3",
	} {
		r := newRedactor(t, redact.Options{})
		sent := httpmsg.Request{Method: "POST", URL: fmt.Sprintf(shape, "madeUp0Secret")}
		stored := sent
		Request(r, &stored)
		want := fmt.Sprintf(shape, "__redacted_cred1__")
		if text := r.Text(`Post "` + sent.URL + `": EOF`); stored.URL != want || text != `Post "`+want+`": EOF` {
			t.Errorf("%s is stored as %s, and in an error as %s", sent.URL, stored.URL, text)
		}
		// A tape that was recorded with the credential in clear text must still match.
		if differences := value.Diff(sent.View(httpmsg.Limits{}), stored.View(httpmsg.Limits{})); differences != nil {
			t.Errorf("%s: %v", sent.URL, differences)
		}
	}
	one := httpmsg.Request{URL: "https://hooks.slack.com/services/T01/B02/x"}
	other := httpmsg.Request{URL: "https://hooks.slack.com/services/T01/B03/x"}
	if one.ComparablePath() == other.ComparablePath() {
		t.Error("the paths of two channels compare equal")
	}
}
