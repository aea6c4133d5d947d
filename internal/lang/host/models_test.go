package host_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/lang/host"
)

func TestModels(t *testing.T) {
	t.Setenv("TEST_KEY", "sk-test-0123456789")
	var request, answer atomic.Value
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request.Store(fmt.Sprint(r.URL.Path, " ", r.Header["Authorization"], r.Header["X-Api-Key"],
			r.Header["Anthropic-Version"], " ", string(body)))
		if strings.HasPrefix(answer.Load().(string), `{"error"`) {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(w, answer.Load())
	})
	s := host.Settings{Models: map[string]host.Model{
		"local":     {API: "openai", URL: base + "/v1/", Env: "TEST_KEY", Model: "small", MaxTokens: 9, Default: true},
		"anthropic": {URL: base, Env: "TEST_KEY", Model: "large"},
	}}
	const (
		onlyAnthropic = `Permissions:|  Call language models via "Anthropic"|`
		toLocal       = `/v1/chat/completions [Bearer sk-test-0123456789] [] [] {"max_tokens":9,"messages":[{"content":"hi","role":"user"}],"model":"small"}`
	)
	for _, c := range []struct{ rule, answer, sent, want string }{
		{
			`Ask the model with "hi" as x`,
			`{"choices":[{"message":{"role":"assistant","content":"yo","refusal":null},"finish_reason":"stop"}]}`,
			toLocal,
			`"yo"`,
		},
		{
			`Ask the model with "hi" as x`,
			`{"choices":[{"message":{"content":"y"},"finish_reason":"length"}]}`,
			toLocal,
			`error: The model gave no whole reply: it was cut off…`,
		},
		{
			`Ask the model with "hi" as x`,
			`{"choices":[{"message":{"content":null,"refusal":"no"}}]}`,
			toLocal,
			`error: The model gave no whole reply: it declined to answer; local says: no`,
		},
		{
			`Ask the model with "hi" as x`,
			`{"error":{"message":"slow down"}}`,
			toLocal,
			`error: Asking local failed with HTTP 429: slow down`,
		},
		{`Ask the model with "hi" as x`, `{}`, toLocal, `error: The model gave no whole reply: the answer holds no text`},
		{
			onlyAnthropic + `Ask the model "m2" with list of 1 expecting json as x`,
			`{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"{\"a\":"},{"type":"text","text":"1.50}"}],"stop_reason":"end_turn"}`,
			`/v1/messages [] [sk-test-0123456789] [2023-06-01] {"max_tokens":4096,"messages":[{"content":"[1]","role":"user"}],"model":"m2","system":"Reply with one JSON value and nothing else."}`,
			`{"a":1.5}`,
		},
		{onlyAnthropic + `Ask the model "local:small" with "hi" as x`, ``, ``, deniedAnyhow},
		{onlyAnthropic + `Ask the model "small" with "hi" as x`, ``, ``, deniedAnyhow},
	} {
		request.Store("")
		answer.Store(c.answer)
		each(t, s, "", [][2]string{{c.rule, c.want}})
		if request.Load() != c.sent {
			t.Errorf("%s\n sent %s\nwant %s", c.rule, request.Load(), c.sent)
		}
	}
	each(t, host.Settings{}, "", [][2]string{{`Ask the model with "hi" as x`, `error: No language model is set up…`}})
	each(t, host.Settings{Models: map[string]host.Model{"other": {API: "openai"}}}, "",
		[][2]string{{`x equals 1`, `settings: models.other needs a url…`}})
}

const (
	modelKey  = "sk-proj-Zq81mXv0Lk27TtYw93Hd"
	askModel  = `Ask the model with "hi" as x`
	goodReply = `{"choices":[{"message":{"content":"yo"},"finish_reason":"stop"}]}`
)

// provider serves one API with the given responses in turn, and the last again and again. A response is its
// status, any headers as NAME=VALUE, a line end and its body; or "hang up"; or "hang".
func provider(t *testing.T, api string, responses ...string) (host.Settings, *atomic.Int64) {
	t.Setenv("TEST_KEY", modelKey)
	requests := new(atomic.Int64)
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), `"hi"`) {
			t.Errorf("the request is %q", body)
		}
		head, body, _ := strings.Cut(responses[min(int(requests.Add(1)), len(responses))-1], "\n")
		switch head {
		case "hang up":
			panic(http.ErrAbortHandler)
		case "hang":
			<-r.Context().Done()
			return
		}
		words := strings.Fields(head)
		for _, header := range words[1:] {
			name, text, _ := strings.Cut(header, "=")
			w.Header().Set(name, text)
		}
		status, _ := strconv.Atoi(words[0])
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
	return host.Settings{Models: map[string]host.Model{"p": {API: api, URL: base, Env: "TEST_KEY", Model: "m"}}}, requests
}

func TestAReplyNeedsAGoodFinishReasonAndText(t *testing.T) {
	const partial = "error: The model gave no whole reply: "
	const unknown, none = partial + "its finish reason is …", partial + "it has no finish reason…"
	shapes := map[string]string{
		"openai":    `{"choices":[{"message":{"content":%s},"finish_reason":%s}]}`,
		"anthropic": `{"content":[{"type":"text","text":%s}],"stop_reason":%s}`,
	}
	for _, c := range [][4]string{
		{"openai", `"yo"`, `"stop"`, `"yo"`}, {"openai", `"yo"`, `"eos"`, `"yo"`},
		{"openai", `"yo"`, `"tool_calls"`, unknown}, {"openai", `"yo"`, `"error"`, unknown},
		{"openai", `"yo"`, `"end_turn"`, unknown},
		{"openai", `"yo"`, `null`, none}, {"openai", `"yo"`, `""`, none},
		{"openai", `"yo"`, `"content_filter"`, partial + "it declined to answer"},
		{"openai", `""`, `"stop"`, partial + "the answer holds no text"},
		{"openai", `" \n"`, `"stop"`, partial + "the answer holds no text"},
		{"openai", `null`, `"stop"`, partial + "the answer holds no text"},
		{"anthropic", `"yo"`, `"end_turn"`, `"yo"`}, {"anthropic", `"yo"`, `"stop_sequence"`, `"yo"`},
		{"anthropic", `"yo"`, `"pause_turn"`, unknown}, {"anthropic", `"yo"`, `"tool_use"`, unknown},
		{"anthropic", `"yo"`, `null`, none},
		{"anthropic", `"yo"`, `"refusal"`, partial + "it declined to answer"},
		{"anthropic", `"yo"`, `"max_tokens"`, partial + "it was cut off at the limit on tokens; raise max_tokens…"},
		{"anthropic", `"yo"`, `"model_context_window_exceeded"`, partial + "it was cut off at the end…"},
		{"anthropic", `""`, `"end_turn"`, partial + "the answer holds no text"},
	} {
		t.Run(strings.Join(c[:3], " "), func(t *testing.T) {
			s, _ := provider(t, c[0], "200\n"+fmt.Sprintf(shapes[c[0]], c[1], c[2]))
			each(t, s, "", [][2]string{{askModel, c[3]}})
		})
	}
}

func TestAModelRequestIsRetriedAfterATransientFailure(t *testing.T) {
	const ok, soon, busy = "200\n" + goodReply, " retry-after-ms=1\n", `{"error":{"message":"busy"}}`
	failed := func(status int) string { return fmt.Sprintf("error: Asking p failed with HTTP %d: busy", status) }
	for name, c := range map[string]struct {
		responses []string
		requests  int64
		want      string
	}{
		"429 and 529":        {[]string{"429" + soon, "529" + soon, ok}, 3, `"yo"`},
		"408 and 409":        {[]string{"408" + soon, "409" + soon, ok}, 3, `"yo"`},
		"no advice":          {[]string{"500\n", ok}, 2, `"yo"`},
		"a broken line":      {[]string{"hang up", ok}, 2, `"yo"`},
		"it lasts":           {[]string{"503" + soon + busy}, 3, failed(503)},
		"a bad request":      {[]string{"400" + soon + busy, ok}, 1, failed(400)},
		"told to":            {[]string{"400 x-should-retry=true" + soon, ok}, 2, `"yo"`},
		"told not to":        {[]string{"500 x-should-retry=false" + soon + busy, ok}, 1, failed(500)},
		"a success":          {[]string{"200 x-should-retry=true" + soon + goodReply}, 1, `"yo"`},
		"past the timeout":   {[]string{"429 retry-after=3600\n" + busy, ok}, 1, failed(429)},
		"then a broken line": {[]string{"503" + soon, "503" + soon + busy, "hang up"}, 3, failed(503)},
	} {
		t.Run(name, func(t *testing.T) {
			s, requests := provider(t, "openai", c.responses...)
			each(t, s, "", [][2]string{{askModel, c.want}})
			if requests.Load() != c.requests {
				t.Errorf("it made %d requests, want %d", requests.Load(), c.requests)
			}
		})
	}
	s, requests := provider(t, "openai", "hang")
	s.Timeout = 50 * time.Millisecond
	each(t, s, "", [][2]string{{askModel, "error: Asking p failed: no answer within 50ms…"}})
	if requests.Load() > 1 {
		t.Errorf("it made %d requests", requests.Load())
	}
}

func TestAProvidersMessageIsKeptWithoutTheKey(t *testing.T) {
	for body, want := range map[string]string{
		`{"error":{"message":"This region is not served."}}`:                           "This region is not served.",
		`{"error":{"message":"Wrong key: sk-proj-********93Hd. Make another."}}`:       "Wrong key: [redacted] Make another.",
		`{"error":{"message":"Key ****Hd or sk-...93Hd, ending 93Hd, has 1mXv0Lk27"}}`: "Key [redacted] or [redacted] ending [redacted] has [redacted]",
		`{"error":"no such model"}`:                                                    "no such model",
		`[{"error":{"message":"no\n  billing"}}]`:                                      "no billing",
		`{"object":"error","message":"too long"}`:                                      "too long",
		`{"detail":"Not allowed"}`:                                                     "Not allowed",
		`upstream refused Bearer ` + modelKey:                                          "upstream refused Bearer …",
		strings.Repeat("a", 490) + " " + modelKey:                                      "aaa…",
		`<html><h1>Forbidden by the gateway</h1>`:                                      "Forbidden",
	} {
		s, _ := provider(t, "openai", "403\n"+body)
		each(t, s, "", [][2]string{{askModel, "error: Asking p failed with HTTP 403: " + want}})
		if _, journal := run(t, s, askModel); strings.Contains(journal, "sk-") || strings.Contains(journal, "93Hd") {
			t.Errorf("the journal has %s", journal)
		}
	}
	s, _ := provider(t, "openai", "200\n"+`{"error":{"message":"out of credit"}}`)
	each(t, s, "", [][2]string{
		{askModel, "error: The model gave no whole reply: the answer holds no text; p says: out of credit"}})
}

func TestMaxCompletionTokens(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"choices":[{"message":{"content":%q},"finish_reason":"stop"}]}`, body)
	})
	for m, want := range map[host.Model]string{
		{API: "openai", MaxCompletionTokens: 7}:               `{"max_completion_tokens":7,"messages":…`,
		{API: "openai", MaxTokens: 7}:                         `{"max_tokens":7,"messages":…`,
		{API: "openai"}:                                       `{"messages":…`,
		{API: "openai", MaxTokens: 7, MaxCompletionTokens: 7}: "settings: models.p has both…",
		{API: "anthropic", MaxCompletionTokens: 7}:            "settings: models.p has max_completion_tokens…",
		{API: "openai", MaxTokens: -1}:                        "settings: models.p has a negative…",
	} {
		m.URL = base
		m.Model = "m"
		each(t, host.Settings{Models: map[string]host.Model{"p": m}},
			"", [][2]string{{`Ask the model with "hi" expecting json as x`, want}})
	}
}
