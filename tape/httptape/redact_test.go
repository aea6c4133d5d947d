package httptape_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/decktest"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

func wantAbsent(t *testing.T, recorded *tape.Tape, secrets ...string) {
	t.Helper()
	text := decktest.Text(t, recorded) + string(recorded.AuditJSON())
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%q is on the tape:\n%s", secret, text)
		}
	}
}

func TestCredentialsAreRedactedAndStillMatch(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Api-Key", "LIVE-in-header")
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(zipped(fmt.Sprintf(`{"access_token":"LIVE-in-body","ssn":"LIVE-ssn","echo":%q,"token":"EUR"}`,
			r.Header.Get("Authorization"))))
	})
	program := func(d tape.Deck, secret string) (answers string) {
		c := client(d, httptape.Options{
			Redact: []string{"body.ssn"}, Keep: []string{"body.token"}, Secrets: []string{secret + "-path"},
		})
		for _, req := range []*http.Request{
			request("GET", url+"/?api_key="+secret+"-query&page=2", "", "Authorization", "Bearer "+secret+"-bearer"),
			request("GET", strings.Replace(url, "//", "//user:"+secret+"-userinfo@", 1), ""),
			request("GET", url+"/bot"+secret+"-path/send", "", "Accept-Encoding", "gzip"),
			request("POST", url, `{"user":{"password":"`+secret+`-json"}}`, "Content-Type", "application/json"),
			request("POST", url, "client_secret="+secret+"-form", "Content-Type", "application/x-www-form-urlencoded"),
		} {
			answer := fetch(c, req)
			if req.Header.Get("Accept-Encoding") != "" {
				answer = unzipped(answer)
			}
			answers += answer
		}
		return answers
	}
	recorder := tape.NewRecorder()
	live := program(recorder, "LIVE")
	if strings.Count(live, "LIVE-in-body") != 5 || !strings.Contains(live, "LIVE-bearer") {
		t.Errorf("the live caller got %s", live)
	}
	wantAbsent(t, recorder.Tape(), "LIVE", "dXNlcjpMSVZF")
	playback := decktest.Reloaded(t, recorder.Tape()).Play()
	replayed := program(playback, "dummy")
	if strings.Contains(replayed, "LIVE") || strings.Count(replayed, `"token":"EUR"`) != 5 || playback.Stop() != nil {
		t.Errorf("replay got %s\n%v", replayed, playback.Stop())
	}
}

func TestAValueThatTurnsOutToBeACredential(t *testing.T) {
	live := answering(`{"value":"k3y-0123456789"}`)
	recorded := decktest.CheckReplay(t, 0, func(d tape.Deck) int {
		c := client(d, httptape.Options{Live: live})
		var key struct{ Value string }
		must(0, json.Unmarshal([]byte(get(c, "http://api.test/keys")), &key))
		get(c, "http://api.test/keys/"+key.Value)
		fetch(c, request("GET", "http://api.test/me", "", "Authorization", "Bearer "+key.Value))
		return 0
	})
	wantAbsent(t, recorded, "k3y-")
}

func TestRedactPathsNameHeadersInAnyCase(t *testing.T) {
	for _, path := range []string{"header.X-Tenant", "**.X-Tenant"} {
		recorder := tape.NewRecorder()
		opts := httptape.Options{Live: answering("ok"), Redact: []string{path}, Keep: []string{"**.Authorization"}}
		req := request("GET", "http://api.test/", "", "X-Tenant", "LIVE-tenant", "Authorization", "Bearer LIVE-key")
		fetch(client(recorder, opts), req)
		if text := decktest.Text(t, recorder.Tape()); strings.Contains(text, "LIVE") {
			t.Errorf("with %s the tape is:\n%s", path, text)
		}
	}
}

func TestErrorsAreRedacted(t *testing.T) {
	recorder := tape.NewRecorder()
	c := client(recorder, httptape.Options{Live: roundTripper(func(req *http.Request) (*http.Response, error) {
		return nil, errors.New("proxy refused " + req.URL.String() + " for " + req.Header.Get("X-Api-Key"))
	})})
	fetch(c, request("GET", "http://api.test/?token=LIVE1", "", "X-Api-Key", "LIVE-0123456789"))
	wantAbsent(t, recorder.Tape(), "LIVE")
}

func TestMalformedJSONThatMayHoldASecretIsNotKept(t *testing.T) {
	for body, opts := range map[string]httptape.Options{
		`{"password":"LIVE`:      {},
		`)]}' {"token":"LIVE"`:   {},
		`{"pass\u0077ord":"LIVE`: {},
		`{"ssn":"LIVE`:           {Redact: []string{"body.ssn"}},
	} {
		opts.Live = answering(body, "Content-Type", "application/json")
		recorder := tape.NewRecorder()
		get(client(recorder, opts), "http://api.test/")
		wantAbsent(t, recorder.Tape(), "LIVE")
		playback := recorder.Tape().Play()
		get(client(playback, opts), "http://api.test/")
		decktest.WantError(t, playback.Stop(), "could not be redacted")
	}
}

func TestAMismatchAfterAPlaceholderSaysSo(t *testing.T) {
	program := func(d tape.Deck, opts httptape.Options) {
		opts.Live = answering(`{"secret":"signing-key-1"}`)
		c := client(d, opts)
		get(c, fmt.Sprintf("http://api.test/%x", sha256.Sum256([]byte(get(c, "http://api.test/login")))))
	}
	recorder := tape.NewRecorder()
	program(recorder, httptape.Options{})
	playback := recorder.Tape().Play()
	program(playback, httptape.Options{})
	decktest.WantError(t, playback.Stop(), "args.url", `placeholder for the redacted "body.secret"`, "Options.Keep")

	decktest.CheckReplay(t, 0, func(d tape.Deck) int {
		program(d, httptape.Options{Keep: []string{"body.secret"}})
		return 0
	})
	got := get(httptape.NewClient(recorder.Tape().Play()), "http://api.test/other")
	if strings.Contains(got, "placeholder") {
		t.Errorf("none had been served: %s", got)
	}
}

func TestPatternsRedactWhatNoPathNames(t *testing.T) {
	opts := httptape.Options{
		Live: answering(string(zipped("<Session>LIVE-0123456789</Session><Pin>LIVE</Pin><N>4</N>")),
			"Content-Encoding", "gzip"),
		RedactPatterns: []string{`<(?:Session|Pin)>(.*?)</`, `/cards/(\w+)`},
	}
	program := func(d tape.Deck, pin string) string {
		c := client(d, opts)
		answer := unzipped(fetch(c, request("POST", "https://api.test/cards/"+pin, "<Pin>"+pin+"</Pin>")))
		session, _, _ := strings.Cut(strings.TrimPrefix(answer, "<Session>"), "<")
		get(c, "https://api.test/as/"+session)
		return answer
	}
	recorder := tape.NewRecorder()
	program(recorder, "LIVE")
	wantAbsent(t, recorder.Tape(), "LIVE")
	playback := decktest.Reloaded(t, recorder.Tape()).Play()
	const want = "<Session>__redacted_cred1__</Session><Pin>__redacted__</Pin><N>4</N>"
	if got := program(playback, "x"); got != want || playback.Stop() != nil {
		t.Errorf("replay got %s\n%v", got, playback.Stop())
	}
	for _, bad := range []httptape.Options{{RedactPatterns: []string{"("}}, {IgnorePatterns: []string{"("}}} {
		_, err := httptape.New(recorder, bad)
		decktest.WantError(t, err, "missing closing )")
	}
}

func TestTransportsOfOneDeckShareWhatTheyLearn(t *testing.T) {
	program := func(d tape.Deck) bool {
		var grant struct{ Token string }
		login := client(d, httptape.Options{Live: answering(`{"Token":"LIVE-0123456789"}`)})
		must(0, json.Unmarshal([]byte(get(login, "https://login.test")), &grant))
		return get(client(d, httptape.Options{Live: answering("ok")}), "https://api.test/as/"+grant.Token) == "ok"
	}
	wantAbsent(t, decktest.CheckReplay(t, true, program), "LIVE")
}
