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
		{post(multipartType, multipartBody("B", "a", "1")),
			post("multipart/form-data; boundary=C", multipartBody("C", "a", "1")), ""},
		{post(multipartType, multipartBody("B", "a", "1")), post(multipartType, multipartBody("B", "a", "1\r\n--Bx")),
			"body.a"},
		{post(multipartType, multipartBody("B", "f; filename=a", "1")),
			post(multipartType, multipartBody("B", "f; filename=b", "1")), "body.f.filename"},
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
			m.Trailer = m.Header
			m.Redacted = []string{"body"}
			m.Version = "HTTP/1.0"
		}
		if data := text.Draw(t, "body"); len(data) > 1 {
			m.Body = Body{Data: []byte(data), Chunks: []int{1, len(data) - 1}}
		} else if data != "" {
			m.Body = Oversized([]byte(data))
		}
		req := Request{Method: "GET", URL: text.Draw(t, "url"), Message: m}
		resp := Response{Status: 200, Reason: text.Draw(t, "reason"), Message: m, Interim: []Response{{Status: 100}}}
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
	const wire = "POST /a?b HTTP/1.1\r\nx-b: 1\r\nHost: h\r\nX-B: 2\r\nTransfer-Encoding: chunked\r\n\r\n" +
		"1\r\na\r\n2\r\nbc\r\n0\r\nSum: 3\r\n\r\n"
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
	size := int64(len(body))
	for limit, want := range map[int64]Body{size: {Data: []byte(body)}, size - 1: Oversized([]byte(body))} {
		in := bufio.NewReader(strings.NewReader("HTTP/1.1 200 OK\r\n\r\n" + body))
		resp, err := ReadResponse(in, "GET", Limits{MaxBody: limit}, nil)
		if err != nil || !bytes.Equal(resp.Body.Data, want.Data) || resp.Body.SHA256 != want.SHA256 ||
			resp.Body.Len() != want.Len() {
			t.Errorf("under a limit of %d: %d bytes, %v", limit, resp.Body.Len(), err)
		}
	}
}

func TestDeflateWithoutItsHeader(t *testing.T) {
	compressed, _ := encode("deflate", []byte("bare"))
	if plain, err := decode("deflate", compressed[2:len(compressed)-4], 10); string(plain) != "bare" {
		t.Errorf("deflate without its header: %q, %v", plain, err)
	}
}
