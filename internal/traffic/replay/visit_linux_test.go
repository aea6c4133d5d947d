package replay

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

// A visit records a bank, by a clock of its own that starts a year ago. It also plays the bank's identity provider.
type visit struct {
	t    *testing.T
	bank *bank
	now  time.Time
	key  ed25519.PrivateKey
	ops  []*recording.Operation
}

func newVisit(t *testing.T) *visit {
	t.Parallel()
	v := &visit{t: t, now: time.Now().AddDate(-1, 0, -7).Truncate(time.Microsecond)}
	_, v.key, _ = ed25519.GenerateKey(nil)
	v.bank = newBank("", func() time.Time { return v.now }, &http.Client{Transport: v})
	return v
}

// ask sends a request, as parseRequest reads it, and returns the response's cookie and body.
func (v *visit) ask(want int, format string, args ...any) (cookie, body string) {
	v.t.Helper()
	text := fmt.Sprintf(format, args...)
	parsed := parseRequest(text)
	req := httptest.NewRequest(parsed.Method, parsed.URL, strings.NewReader(string(parsed.Body.Data)))
	req.Header = parsed.Header.HTTP()
	start := v.now
	v.now = v.now.Add(time.Millisecond)
	w := httptest.NewRecorder()
	v.bank.ServeHTTP(w, req)
	if w.Code != want {
		v.t.Fatalf("%s: status %d, want %d", text, w.Code, want)
	}
	var head strings.Builder
	_ = w.Header().Write(&head)
	op := in(text, fmt.Sprintf("%d\n%s\n%s", w.Code, strings.ReplaceAll(head.String(), "\r", ""), w.Body))
	op.Start = start
	op.Duration = 3 * time.Millisecond
	v.ops = append(v.ops, op)
	v.now = start.Add(time.Second)
	cookie, _, _ = strings.Cut(w.Header().Get("Set-Cookie"), ";")
	return cookie, w.Body.String()
}

const (
	postJSON = "POST %s\nContent-Type: application/json\n\n" + `{"user":%q,"password":%q}`
	postForm = "POST %s\nContent-Type: application/x-www-form-urlencoded\n\nuser=%s&password=%s"
	asBearer = "GET %s\nAuthorization: Bearer %s"
)

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// token returns one that the identity provider has signed, and that is good for an hour.
func (v *visit) token(user string) string {
	sign := func(unsigned string) []byte { return ed25519.Sign(v.key, []byte(unsigned)) }
	return newJWT("EdDSA", claims{Sub: user, Exp: v.now.Add(time.Hour).Unix()}, sign)
}

// RoundTrip answers and records a call of the bank's.
func (v *visit) RoundTrip(req *http.Request) (*http.Response, error) {
	body := fmt.Sprintf(`{"access_token":%q}`, v.token("acme"))
	if req.URL.Path == "/jwks" {
		x := base64.RawURLEncoding.EncodeToString(v.key.Public().(ed25519.PublicKey))
		body = `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"k1","x":"` + x + `"}]}`
	}
	op := out(req.Method+" "+req.URL.String(), "200\nContent-Type: application/json\n\n"+body)
	op.Start = v.now
	v.ops = append(v.ops, op)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (v *visit) record() catalog.Catalog { return recordAsTimed(v.t, catalog.Ending{}, v.ops...) }

// bankCopy starts a bank, and allows writes and sign-ins. Each secret is supplied through a variable of its own.
func bankCopy(t *testing.T, bug string, secrets ...string) Options {
	opts := isolated(t, nil)
	opts.Command = []string{opts.Command[0], bankArg, bug}
	opts.Allowed.SignIn = true
	opts.Environ = os.Environ()
	for i, value := range secrets {
		name := fmt.Sprint("SECRET_", i)
		opts.SecretEnv = append(opts.SecretEnv, name)
		opts.Environ = append(opts.Environ, name+"="+value)
	}
	return opts
}
