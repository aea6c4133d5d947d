package replay

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	bankArg      = "-be-a-bank"
	annsPassword = "correct-horse-7"
	bobsPassword = "b0b-pw" // too short for the redactor to look for
	hmacKey      = "the bank's own signing key"
)

// A bank is a service with every usual way of signing in. The tests record it in their own process, and replay to it in
// another. bug names a planted change.
type bank struct {
	bug    string
	now    func() time.Time
	client *http.Client

	mu        sync.Mutex
	passwords map[string]string
	sessions  map[string]string // users and carts, by token
}

func newBank(bug string, now func() time.Time, client *http.Client) *bank {
	passwords := map[string]string{"ann": annsPassword, "bob": bobsPassword}
	return &bank{bug: bug, now: now, client: client, passwords: passwords, sessions: map[string]string{}}
}

func serveBank(bug string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		err = http.Serve(l, newBank(bug, time.Now, http.DefaultClient))
	}
	panic(err)
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var fields map[string]string
	if r.Header.Get("Content-Type") == "application/json" {
		_ = json.UnmarshalRead(r.Body, &fields)
	} else {
		fields = map[string]string{"user": r.PostFormValue("user"), "password": r.PostFormValue("password")}
	}
	w.Header().Set("Content-Type", "application/json")
	status, body := b.respond(w, r, fields)
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

func (b *bank) respond(w http.ResponseWriter, r *http.Request, fields map[string]string) (status int, body string) {
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch r.URL.Path {
	case "/auth/register":
		b.passwords[fields["user"]] = fields["password"]
		w.Header().Set("Location", "/login")
		return http.StatusSeeOther, ""
	case "/login":
		if !b.checks(fields["user"], fields["password"]) {
			return http.StatusUnauthorized, `{"error":"wrong password"}`
		}
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: b.begin(fields["user"]), HttpOnly: b.bug != "cookie"})
		return http.StatusOK, `{}`
	case "/users":
		return http.StatusOK, fmt.Sprintf(`{"count":%d}`, len(b.passwords))
	case "/me", "/admin":
		return b.account(r)
	case "/signed":
		return b.byToken(bearer, func(unsigned string, signature []byte) bool {
			return hmac.Equal(signature, signWithHMAC(unsigned))
		})
	case "/oidc":
		var set struct{ Keys []struct{ X string } }
		_ = json.Unmarshal(b.call(http.MethodGet, "http://idp.test/jwks"), &set, json.MatchCaseInsensitiveNames(true))
		key, _ := base64.RawURLEncoding.DecodeString(set.Keys[0].X)
		return b.byToken(bearer, func(unsigned string, signature []byte) bool {
			return ed25519.Verify(key, []byte(unsigned), signature)
		})
	case "/partner":
		var answer map[string]string
		_ = json.Unmarshal(b.call(http.MethodPost, "http://idp.test/token"), &answer)
		token := answer["access_token"]
		b.sessions[token] = "partner"
		return http.StatusOK, fmt.Sprintf(`{"partner":%q,"access_token":%q}`, claimsOf(token).Sub, token)
	case "/pay":
		if b.bug == "new call" {
			b.call(http.MethodPost, "http://pay.test/charges")
			return http.StatusPaymentRequired, `{}`
		}
		return http.StatusCreated, `{}`
	case "/cart":
		return b.cart(w, r, fields["cart_token"])
	case "/trials":
		days := 30
		if b.bug == "short trial" {
			days = 3
		}
		return http.StatusCreated, fmt.Sprintf(`{"created_at":%q,"ends_at":%q}`,
			b.now().UTC().Format(time.RFC3339Nano), b.now().UTC().AddDate(0, 0, days).Format(time.RFC3339Nano))
	case "/year":
		return http.StatusOK, fmt.Sprintf(`{"copyright":"Bank %d"}`, b.now().Year())
	}
	return http.StatusNotFound, `{}`
}

func (b *bank) checks(user, password string) bool {
	return password != "" && b.passwords[user] == password || b.bug == "any password"
}

func (b *bank) begin(owner string) string {
	token := rand.Text()
	b.sessions[token] = owner
	return token
}

func (b *bank) account(r *http.Request) (status int, body string) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if c, err := r.Cookie("sid"); err == nil {
		token = c.Value
	}
	user := b.sessions[token]
	if name, password, ok := r.BasicAuth(); ok && b.checks(name, password) {
		user = name
	}
	switch {
	case b.bug == "crash":
		fmt.Fprintln(os.Stderr, "it crashes with", b.sessions, b.passwords)
		syscall.Exit(9)
	case b.bug == "new call":
		b.call(http.MethodGet, "http://audit.test/seen/x-"+token)
	case b.bug == "no check":
		return http.StatusOK, `{"user":"ann"}`
	case user == "":
		return http.StatusUnauthorized, `{}`
	case r.URL.Path == "/admin" && user != "ann" && b.bug != "no roles":
		return http.StatusForbidden, `{}`
	}
	return http.StatusOK, fmt.Sprintf(`{"user":%q}`, user)
}

func (b *bank) byToken(token string, verifies func(unsigned string, signature []byte) bool) (status int, body string) {
	dot := strings.LastIndexByte(token, '.')
	signature, _ := base64.RawURLEncoding.DecodeString(token[dot+1:])
	claims := claimsOf(token)
	switch {
	case dot < 0, !verifies(token[:dot], signature) && b.bug != "no signature check":
		return http.StatusUnauthorized, `{"error":"bad token"}`
	case claims.Exp < b.now().Unix():
		return http.StatusUnauthorized, `{"error":"expired"}`
	}
	return http.StatusOK, fmt.Sprintf(`{"user":%q}`, claims.Sub)
}

// cart needs both the guest's cookie and the token from the first response.
func (b *bank) cart(w http.ResponseWriter, r *http.Request, token string) (status int, body string) {
	guest, err := r.Cookie("guest")
	switch {
	case r.Method == http.MethodGet:
		id := rand.Text()
		http.SetCookie(w, &http.Cookie{Name: "guest", Value: id})
		return http.StatusOK, fmt.Sprintf(`{"cart_token":%q}`, b.begin(id))
	case err != nil, b.sessions[token] != guest.Value:
		return http.StatusConflict, `{}`
	}
	return http.StatusCreated, `{}`
}

func (b *bank) call(method, url string) []byte {
	req, _ := http.NewRequest(method, url, nil)
	resp, err := b.client.Do(req)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return body
}

type claims struct {
	Sub string `json:"sub"`
	Exp int64  `json:"exp"`
}

func claimsOf(token string) (c claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		text, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(text, &c)
	}
	return c
}

func signWithHMAC(unsigned string) []byte {
	mac := hmac.New(sha256.New, []byte(hmacKey))
	mac.Write([]byte(unsigned))
	return mac.Sum(nil)
}

func newJWT(alg string, c claims, sign func(unsigned string) []byte) string {
	encode := base64.RawURLEncoding.EncodeToString
	text, _ := json.Marshal(c)
	unsigned := encode([]byte(`{"alg":"`+alg+`","kid":"k1"}`)) + "." + encode(text)
	return unsigned + "." + encode(sign(unsigned))
}
