package httptape_test

import (
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/decktest"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

// answering is a live transport that needs no server.
func answering(body string, header ...string) http.RoundTripper {
	return roundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{
			StatusCode: http.StatusOK, Header: request("GET", "/", "", header...).Header,
			Body: io.NopCloser(strings.NewReader(body)),
		}, nil
	})
}

func TestMatching(t *testing.T) {
	const api = "https://api.test/v1"
	type options = httptape.Options
	at := func(url string, header ...string) *http.Request { return request("GET", url, "", header...) }
	json := func(body string) *http.Request { return request("POST", api, body, "Content-Type", "application/json") }
	form := func(body string) *http.Request {
		return request("POST", api, body, "Content-Type", "application/x-www-form-urlencoded")
	}
	upload := func(content string) *http.Request {
		var body strings.Builder
		w := multipart.NewWriter(&body)
		must(0, w.WriteField("title", "report"))
		fmt.Fprint(must(w.CreateFormFile("file", "a.bin")), content)
		must(0, w.Close())
		return request("POST", api, body.String(), "Content-Type", w.FormDataContentType())
	}
	compressed := func(body string) *http.Request { return request("POST", api, body, "Content-Encoding", "gzip") }
	hosted := func(host string) *http.Request {
		req := at(api)
		req.Host = host
		return req
	}
	xml := func(body string) *http.Request { return request("POST", api, body, "Content-Type", "text/xml") }
	patterns := options{IgnorePatterns: []string{`/orders/(\w+)`, `<At>(.*?)</At>`, `req-\d+`}}
	for i, c := range []struct {
		opts               options
		recorded, replayed *http.Request
		mismatch           string
	}{
		{options{}, json(`{"a":1,"b":[1.0]}`), json(` {"b": [1], "a": 1}`), ""},
		{
			options{}, json(`{"id":9007199254740993}`), json(`{"id":9007199254740992}`),
			"args.body.id: recorded 9007199254740993",
		},
		{options{}, json(`[1,2]`), json(`[2,1]`), "args.body[0]"},
		{options{}, json(`{"a":`), json(`{"b":`), "args.body"},
		{options{}, form("a=1&b=x+y"), form("b=x%20y&a=1"), ""},
		{options{}, form("a=1&a=2"), form("a=2&a=1"), "args.body.a[0]"},
		{options{}, upload("\xff1"), upload("\xff1"), ""},
		{options{}, upload("\xff1"), upload("\xff2"), "args.body.file.body"},
		{options{}, compressed(string(zipped("a"))), request("POST", api, "a"), ""},
		{options{}, compressed("not gzip"), compressed("NOT GZIP"), "neither redacted nor matched"},
		{options{Ignore: []string{"body"}}, compressed("not gzip"), compressed("NOT GZIP"), ""},
		{options{}, at(api + "?a=1&b=2#top"), at("https://API.test:443/v1?b=2&a=1"), ""},
		{options{}, at(api + "?id=4"), at(api + "?id=9"), "nearest: http.request GET https://api.test/v1?id=4"},
		{options{}, at(api + "?api_key=k"), at(api + "?api_key="), "had a credential there"},
		{options{}, at(api), at(api + "/"), "args.url"},
		{options{}, at(api), request("DELETE", api, ""), "args.method"},
		{options{}, at(api), at("https://other.test/v1"), "args.url"},
		{options{IgnoreHost: true}, at(api + "?a=1"), at("http://other.test:81/v1?a=1"), ""},
		{options{IgnoreHost: true}, at(api), at("http://other.test:81/v2"), `args.url: recorded "/v1"`},
		{options{IgnoreHost: true}, at(api + "?a=1"), at(api + "?a=2"), "args.query.a"},
		{options{}, at(api, "User-Agent", "sdk/1"), at(api, "User-Agent", "sdk/2"), ""},
		{
			options{MatchHeaders: []string{"x-tenant"}}, at(api, "X-Tenant", "a"), at(api, "X-Tenant", "b"),
			"args.header.x-tenant",
		},
		{
			options{MatchHeaders: []string{"Authorization"}}, at(api, "Authorization", "Bearer a"),
			at(api, "Authorization", "Bearer b"), "",
		},
		{
			options{MatchHeaders: []string{"Authorization"}}, at(api, "Authorization", "Bearer a"), at(api),
			"args.header.authorization",
		},
		{options{}, hosted("a.test"), hosted("b.test"), "args.header.host"},
		{options{}, hosted("a.test"), at(api), "args.header.host"},
		{options{}, hosted("API.test:443"), at(api), ""},
		{options{IgnoreHost: true}, hosted("a.test"), hosted("b.test"), ""},
		{options{MatchHeaders: []string{"Content-Type"}}, upload("1"), upload("1"), ""},
		{patterns, at(api + "/orders/a1/lines"), at(api + "/orders/b2/lines"), ""},
		{patterns, at(api + "/orders/a1/lines"), at(api + "/orders/b2/notes"), "args.url"},
		{patterns, at(api + "/orders/a1"), at(api + "/orders/"), "args.url"},
		{patterns, xml("<At>1</At><N>1</N>"), xml("<At>22</At><N>1</N>"), ""},
		{patterns, xml("<At>1</At><N>1</N>"), xml("<At>22</At><N>2</N>"), "args.body"},
		{patterns, json(`{"a":["for req-1"]}`), json(`{"a":["for req-22"]}`), ""},
		{
			options{}, json(`[0.1000000000000000000000000000000000000001]`),
			json(`[0.1000000000000000000000000000000000000002]`), "args.body",
		},
		{options{}, json(`[1e400]`), json(`[2e400]`), "args.body"},
		{options{Ignore: []string{"query.ts"}}, at(api + "?ts=1"), at(api + "?ts=2"), ""},
		{
			options{Ignore: []string{"args.body.items[*].id"}}, json(`{"items":[{"id":1}]}`),
			json(`{"items":[{"id":2}]}`), "",
		},
		{options{Ignore: []string{"body.id", "**.id"}}, json(`{"id":1}`), json(`{"id":"1"}`), "args.body.id"},
		{options{Ignore: []string{"body.id"}}, json(`{"id":1}`), json(`{}`), "args.body.id"},
		{options{Ignore: []string{"body.id"}}, json(`{"id":1,"n":1}`), json(`{"id":2,"n":2}`), "args.body.n"},
		{options{Ignore: []string{"result.body.id"}}, json(`{"id":1}`), json(`{"id":2}`), "args.body.id"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			c.opts.Live = answering("answer")
			recorder := tape.NewRecorder()
			fetch(client(recorder, c.opts), c.recorded)
			playback := decktest.Reloaded(t, recorder.Tape()).Play()
			got := fetch(client(playback, c.opts), c.replayed)
			if c.mismatch != "" {
				decktest.WantError(t, playback.Stop(), c.mismatch)
			} else if got != "answer" || playback.Stop() != nil {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestIgnorePathsNameHeadersAndTrailersInAnyCase(t *testing.T) {
	exchange := func(v string) *tape.Tape {
		fields := fmt.Sprintf(`"headers":[["ETag",%q]],"trailers":[["X-Sum",%q]]`, v, v)
		return must(tape.New([]tape.Entry{{
			Seq: 1, Ability: "http", Op: "request",
			Args:   must(tape.JSON([]byte(`{"method":"POST","url":"http://api.test/",` + fields + `}`))),
			Result: must(tape.JSON([]byte(`{"status":200,` + fields + `}`))),
		}}))
	}
	for paths, want := range map[string]string{
		"":                                      "args.header.etag args.trailer.x-sum result.header.etag result.trailer.x-sum",
		"header.ETag trailer.X-Sum":             "",
		"**.ETAG **.X-Sum":                      "",
		"args.header.ETag result.trailer.X-SUM": "args.trailer.x-sum result.header.etag",
	} {
		opts := httptape.Options{MatchHeaders: []string{"etag", "x-sum"}, Ignore: strings.Fields(paths)}
		var got []string
		for _, d := range tape.Diff(exchange("1"), exchange("2"), must(httptape.Frame(opts))) {
			got = append(got, d.Paths...)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("ignoring %q: got %q, want %q", paths, got, want)
		}
	}
}

func TestBadPathsAreRefused(t *testing.T) {
	for _, opts := range []httptape.Options{
		{Ignore: []string{"**"}}, {Ignore: []string{"request_id"}}, {Ignore: []string{"body["}}, {Ignore: []string{"."}},
		{Redact: []string{"ssn"}}, {Keep: []string{""}},
	} {
		if _, err := httptape.New(tape.NewRecorder(), opts); err == nil {
			t.Errorf("%+v was accepted", opts)
		}
	}
}

func TestDiffByMeaning(t *testing.T) {
	record := func(sent, answer, date string) *tape.Tape {
		recorder := tape.NewRecorder()
		fetch(client(recorder, httptape.Options{Live: answering(answer, "Date", date)}),
			request("POST", "http://api.test/", sent))
		return recorder.Tape()
	}
	frame := must(httptape.Frame(httptape.Options{Ignore: []string{"body.id"}}))
	before := record(`{"n":1}`, `{"id":1,"total":5}`, "Monday")
	if found := tape.Diff(before, record(`{ "n": 1 }`, `{"total":5,"id":2}`, "Tuesday"), frame); found != nil {
		t.Error(found)
	}
	found := tape.Diff(before, record(`{"n":2}`, `{"id":2,"total":6}`, "Tuesday"), frame)
	if fmt.Sprint(found[0].Paths) != "[args.body.n result.body.total]" {
		t.Error(found)
	}
}
