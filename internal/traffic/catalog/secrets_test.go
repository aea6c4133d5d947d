package catalog

import (
	"encoding/base64"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/value"
)

// message reads "Name: value" lines, a blank line and a body.
func message(text string) (m httpmsg.Message) {
	head, body, _ := strings.Cut(text, "\n\n")
	for line := range strings.SplitSeq(head, "\n") {
		if name, text, ok := strings.Cut(line, ": "); ok {
			m.Header = append(m.Header, httpmsg.Field{Name: name, Value: text})
		}
	}
	if body != "" {
		m.Body.Data = []byte(body)
	}
	return m
}

// call returns operation n, for a request line such as "GET /".
func call(n int, line, request, response string) *recording.Operation {
	op := sample(n, 0)
	method, target, _ := strings.Cut(line, " ")
	op.Exchange = &http1.Exchange{
		Request:  httpmsg.Request{Method: method, URL: "http://shop" + target, Message: message(request)},
		Response: &httpmsg.Response{Status: 200, Message: message(response)},
	}
	return op
}

const (
	asJSON = "Content-Type: application/json\n\n"
	asForm = "Content-Type: application/x-www-form-urlencoded\n\n"
)

func basic(text string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(text))
}

func unsigned(claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"HS256"}`)) + "." + encode([]byte(claims)) + "."
}

// stored records the operations, and returns them as they are read back, with the recording's keyring.
func stored(t *testing.T, ops ...*recording.Operation) (Catalog, []*recording.Operation, *secret.Keyring) {
	t.Helper()
	c := Catalog{Dir: t.TempDir()}
	save(t, c, Options{Name: "a"}, ops...)
	r, ops, digest, err := readAll(c, "a")
	if err != nil || !must(c.Check(t.Context(), r, digest)) {
		t.Fatalf("the recording is not the one in the audit log: %v", err)
	}
	return c, ops, must(c.Keyring(r))
}

// onDisk returns the contents of all the files of a catalog.
func onDisk(c Catalog) string {
	var all strings.Builder
	must(0, filepath.WalkDir(c.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text, _ := os.ReadFile(path) // a running recorder may have removed it
			all.Write(text)
		}
		return err
	}))
	return all.String()
}

// infoOf returns the description of a value in an operation.
func infoOf(t *testing.T, op *recording.Operation, keyring *secret.Keyring, plain string) secret.Info {
	t.Helper()
	for _, info := range op.Secrets {
		if info.Fingerprint == keyring.Fingerprint(plain) {
			return info
		}
	}
	t.Fatalf("operation %d does not describe %q: %+v", op.Seq, plain, op.Secrets)
	return secret.Info{}
}

func TestASecretHasOneLabelAndEachOperationDescribesIt(t *testing.T) {
	const password, session = "pw &1", "s:Zk3vQ8x/Lm2Tq9Xw7Rb"
	c, ops, keyring := stored(t,
		call(1, "GET /", basic("ann:"+password), asJSON+`{"saw":"`+basic("ann:"+password)+`"}`),
		call(2, "POST /", asForm+"user%5Bemail%5D=ann%40x&password=pw+%261",
			`Set-Cookie: sid="s%3AZk3vQ8x%2FLm2Tq9Xw7Rb"; Secure`),
		call(3, "POST /", "X-Auth: "+session+"\n"+asJSON+`{"a":[{"login":"bo","password":"pw \u00261"}]}`, ""),
		call(4, "GET /", "", "\n\nit was "+session),
	)
	if got := http1.Of(ops[0]).Request.Header.Get("Authorization"); got != "Basic ann:__redacted_cred1__" {
		t.Errorf("Basic is stored as %s", got)
	}
	if got := http1.Of(ops[1]).Response.Header.Get("Set-Cookie"); got != `sid="__redacted_cred2__"; Secure` {
		t.Errorf("the cookie is stored as %s", got)
	}
	for _, want := range []struct {
		seq                       int
		plain, label, place, user string
	}{
		{1, password, "cred1", "request header.authorization", "ann"},
		{2, password, "cred1", "request body.password", "ann@x"},
		{3, password, "cred1", "request body.a[0].password", "bo"},
		{2, session, "cred2", "response cookie.sid", ""},
		{3, session, "cred2", "request header.x-auth", ""},
		{4, session, "cred2", "response body", ""},
	} {
		op := ops[want.seq-1]
		info := infoOf(t, op, keyring, want.plain)
		place, user := http1.Of(op).DescribeLabel(want.label, recording.Limits{})
		if info.Label != want.label || info.Kind != secret.Credential || info.Sealed != "" ||
			place != want.place || user != want.user {
			t.Errorf("%+v: got %+v at %q beside %q", want, info, place, user)
		}
	}
	text := onDisk(c)
	if strings.Contains(text, "Zk3vQ8x") || strings.Contains(text, strings.Fields(basic("ann:" + password))[2]) {
		t.Errorf("a secret is stored:\n%s", text)
	}
	for line := range strings.Lines(text) {
		if canonical := must(value.Canonical([]byte(line))); string(canonical)+"\n" != line {
			t.Errorf("not canonical: %s", line)
		}
	}
}

func TestOnlyWhatIsPlainlyNoCredentialIsSealed(t *testing.T) {
	_, ops, keyring := stored(t, call(1, "GET /", "Cookie: lang=en; sid=abc; c=9f86d081884c7d659a2f", asJSON+`{
		"auth": {"role": "viewer", "key": "k1", "id": "Zk3vQ8xLm2Tq9Xw7Rb", "username": "same"},
		"items": [{"cost_per_token": 0.25}, {"cost_per_token": 0.25}], "token": {"symbol": "EUR", "price": 1200},
		"pin": 4711, "sms_token": 123456, "password": {"first": "p1"}, "credentials": {"ann": "p2", "type": "basic"},
		"passwd": "same", "secret": "hunter22", "authentication": {"note": "use hunter22"}}`))
	for _, plain := range []string{"en", "viewer", "0.25", "EUR", "1200", "basic"} {
		info := infoOf(t, ops[0], keyring, plain)
		if opened, err := keyring.Open(info); info.Kind != secret.Named || opened != plain {
			t.Errorf("%s: %+v opens as %q, %v", plain, info, opened, err)
		}
	}
	for _, plain := range strings.Fields("abc 9f86d081884c7d659a2f k1 Zk3vQ8xLm2Tq9Xw7Rb 4711 123456 p1 p2 same") {
		if info := infoOf(t, ops[0], keyring, plain); info.Kind != secret.Credential || info.Sealed != "" {
			t.Errorf("%s: %+v", plain, info)
		}
	}
	if info := infoOf(t, ops[0], keyring, "use hunter22"); info.Sealed != "" {
		t.Error("a seal holds a credential")
	}
	var places []string
	for _, info := range ops[0].Secrets {
		if info.At != "" {
			places = append(places, strings.TrimPrefix(info.At, "result.body."))
		}
	}
	const want = "items[0].cost_per_token items[1].cost_per_token token.price pin sms_token"
	if got := strings.Join(places, " "); got != want {
		t.Errorf("the numbers are at %s", got)
	}
}

func TestAJWTKeepsItsClaimsWithoutTheirSecrets(t *testing.T) {
	const signature, key = "Zk3vQ8xLm2Tq9Xw7RbZk3vQ8xLm2Tq9Xw7RbZk3vQ8w", "9f86d081884c7d659a2f"
	token := unsigned(`{"sub":"ann","password":"p","k":"`+key+`"}`) + signature
	plain := unsigned(`{"sub":"bo","k":"`+key+`"}`) + signature
	_, ops, keyring := stored(t,
		call(1, "GET /", "X-Api-Key: "+key+"\nAuthorization: Bearer "+token, "\n\ntoken%20"+token+" expired"),
		call(2, "GET /in/"+plain, "", ""),
	)
	want := unsigned(`{"sub":"ann","password":"__redacted_cred3__","k":"__redacted_cred1__"}`) + "__redacted_cred2__"
	x := http1.Of(ops[0])
	if got := x.Request.Header.Get("Authorization") + "|" + string(x.Response.Body.Data); got !=
		"Bearer "+want+"|token%20"+want+" expired" {
		t.Errorf("got %s", got)
	}
	info := infoOf(t, ops[0], keyring, token)
	if _, user := x.DescribeLabel(info.Label, recording.Limits{}); info.Kind != secret.JWT ||
		info.Shape.Length != len(signature) || user != "ann" {
		t.Errorf("%+v of %q", info, user)
	}
	infoOf(t, ops[0], keyring, "p")
	infoOf(t, ops[1], keyring, key)
	if got := http1.Of(ops[1]).Request.Path(); got !=
		"/in/"+unsigned(`{"sub":"bo","k":"__redacted_cred1__"}`)+"__redacted_cred4__" {
		t.Errorf("got %s", got)
	}
}

func TestAKeyThatIsGivenAsTheUserIsHidden(t *testing.T) {
	for credential, want := range map[string]string{
		"key:":                       "__redacted_cred1__:",
		"key:X":                      "__redacted_cred1__:__redacted_cred2__",
		"AC9f86d081884c7d659a2f:pw1": "__redacted_cred2__:__redacted_cred1__",
		"a\r\nb:pw1":                 "__redacted_cred2__:__redacted_cred1__",
		"no colon":                   "__redacted_cred1__",
	} {
		_, ops, _ := stored(t, call(1, "GET /", basic(credential), ""))
		if got := http1.Of(ops[0]).Request.Header.Get("Authorization"); got != "Basic "+want {
			t.Errorf("%q is stored as %s", credential, got)
		}
	}
}

func TestTheKeyIsMadeOnceAndOnlyByRecording(t *testing.T) {
	c, _, _ := stored(t, sample(1, 0))
	other := must(c.Open("a"))
	defer other.Close()
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, home)
	}
	t.Setenv(secret.KeyVariable, "")
	if must(c.Keyring(other)) != nil || len(must(os.ReadDir(home))) > 0 {
		t.Error("reading a recording made a key")
	}
	_, _, first := stored(t, sample(1, 0))
	file := filepath.Join(must(os.UserConfigDir()), "reprise", "key")
	key := string(must(os.ReadFile(file)))
	_, _, second := stored(t, sample(1, 0))
	if string(must(os.ReadFile(file))) != key || first.Fingerprint("a") == second.Fingerprint("a") {
		t.Error("the key changed, or two recordings have the same fingerprints")
	}
	if must(c.Keyring(other)) != nil {
		t.Error("another key was accepted")
	}

	t.Setenv(secret.KeyVariable, "short")
	if _, err := c.Create(Options{}); err == nil || !strings.Contains(err.Error(), "REPRISE_KEY has 5 characters") {
		t.Errorf("got %v", err)
	}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData", secret.KeyVariable} {
		t.Setenv(name, "")
	}
	w := must(c.Create(Options{}))
	must(w.Finish(Ending{}))
	if warnings := w.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "set REPRISE_KEY") {
		t.Errorf("the warnings are %q", warnings)
	}
}

// Bodies are made of the pieces of every syntax that is searched, so most are malformed in some way.
func TestAnyTextLosesItsCredentialsAndHasItsLabelsDescribed(t *testing.T) {
	pieces := append(strings.Fields(`" ' \" \ &quot; """ : = => ? & ; , { } [ ] ( ) < > </ /> <!-- -->
		<![CDATA[ ]]> % %3D %3F . @ :// <input <meta <script> </script> <textarea <?xml <password> <user>
		name= value= type=password token password
		_csrf code auth user ssn mutation $v String! cb( )]}' \u0026 eyJ 1234 abc123def é jsessionid __redacted_`),
		" ", "\n", " "+lateToken+" ", unsigned(`{"token":"a"}`), "9f86d081884c7d659a2feaa0")
	types := strings.Fields(`text/html text/plain text/javascript text/xml application/json text/event-stream
		application/x-www-form-urlencoded`)
	r := rand.New(rand.NewPCG(1, 2))
	var ops []*recording.Operation
	for n := range 6000 {
		var text strings.Builder
		for range r.IntN(14) {
			text.WriteString(pieces[r.IntN(len(pieces))])
		}
		body := text.String()
		if n%4 == 0 {
			body = `{"a":` + string(value.AppendString(nil, body)) + "}"
		}
		link := strings.ReplaceAll(text.String(), "\n", "")
		m := "Link: " + link + "\nContent-Type: " + types[n%len(types)] + "\n\n" + body
		ops = append(ops, call(n+1, []string{"GET /", "POST /tokens"}[n%2], []string{m, "", ""}[n%3], m))
	}
	c := Catalog{Dir: t.TempDir()}
	header := recording.Header{Redaction: recording.Redaction{Paths: []string{"body.user.ssn"}}}
	save(t, c, Options{Name: "a", Header: header}, slices.Insert(ops, len(ops)/2, call(0, "GET /", presented, ""))...)
	_, ops, _, err := readAll(c, "a")
	must(0, err)
	for line := range strings.Lines(onDisk(c)) {
		if strings.Contains(line, lateToken) {
			t.Fatalf("the credential is stored in %s", line)
		}
	}
	for _, op := range ops {
		for _, place := range http1.Of(op).LabelPlaces(recording.Limits{}) {
			if !slices.ContainsFunc(op.Secrets, func(info secret.Info) bool { return info.Label == place.Label }) {
				t.Fatalf("%+v is not described in %s", place, op.Exchange.AppendResult(nil))
			}
		}
	}
}
