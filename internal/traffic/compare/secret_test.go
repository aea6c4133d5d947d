package compare_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/compare"
)

const (
	tokenA = "x7Gq2LmZp9Rt4VbK8sWd"
	tokenB = "Hn3Jc6YfQ1uE5kTz0PaX"
	tokenC = "b8Mw4DrS7gNv2XeL9qUj"
)

// labelled writes $1 for the placeholder of cred1, and so on.
var labelled = strings.NewReplacer("$1", "__redacted_cred1__", "$2", "__redacted_cred2__").Replace

func describe(label string, kind secret.Kind, plain string) secret.Info {
	return secret.Info{Label: label, Kind: kind, Fingerprint: keyring.Fingerprint(plain), Shape: secret.ShapeOf(plain)}
}

func TestSecrets(t *testing.T) {
	tokens := []secret.Info{
		describe("cred1", secret.Credential, tokenA), describe("cred2", secret.Credential, tokenA+"2"),
	}
	role := []secret.Info{describe("cred1", secret.Named, "viewer")}
	cookie := func(text string) string { return "Set-Cookie: sid=" + text + "\n\n" }
	for name, c := range map[string]struct {
		secrets []secret.Info
		steps   []step
	}{
		"a token is bound to its label": {tokens, []step{
			{was: `{"token":"$1"}`, now: `{"token":""}`, differs: "body.token"},
			{was: `{"token":"$1"}`, now: `{"token":"abc"}`, differs: "body.token"},
			{was: `{"token":"$1"}`, now: `{"token":"` + tokenB + `"}`},
			{was: "/a?t=$1&b=1", now: "/a?t=" + tokenB + "&b=1"},
			{was: "/a?t=$1&b=1", now: "/a?t=" + tokenB + "&b=2", differs: "body"},
			{was: `{"token":"$1"}`, now: `{"token":"` + tokenC + `"}`, differs: "body.token"},
			{was: `{"token":"$2"}`, now: `{"token":"` + tokenB + `"}`, differs: "body.token"},
		}},
		"a named value is compared by its fingerprint": {role, []step{
			{was: `{"auth":{"role":"$1"}}`, now: `{"auth":{"role":"admin"}}`, differs: "body.auth.role"},
			{was: `{"auth":{"role":"$1"}}`, now: `{"auth":{"role":"viewer"}}`},
		}},
		"so is a number": {
			[]secret.Info{{Label: "cred1", Fingerprint: keyring.Fingerprint("0.25"), At: "result.body.cost_per_token"}},
			[]step{
				{was: `{"cost_per_token":0}`, now: `{"cost_per_token":0.25}`},
				{was: `{"cost_per_token":0}`, now: `{"cost_per_token":0.5}`, differs: "body.cost_per_token"},
				{was: `{"cost_per_token":0}`, differs: "body.cost_per_token"},
			},
		},
		"a cookie keeps its name and attributes": {tokens, []step{
			{was: cookie("$1; Secure; SameSite=Lax"), now: cookie(tokenB + "; samesite=lax; secure")},
			{was: cookie("$1; Secure"), now: cookie(tokenB), differs: "header.set-cookie.sid.secure"},
			{was: cookie("$1; Path=/a"), now: cookie(tokenB + "; Path=/"), differs: "header.set-cookie.sid.path"},
			{was: cookie("$2"), now: cookie(tokenB), differs: "header.set-cookie.sid.value"},
			{was: cookie("$1"), now: "Set-Cookie: id=1\n\n", differs: "header.set-cookie.id header.set-cookie.sid"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplay(t, compare.Options{Keyring: keyring})
			r.msg.Secrets = c.secrets
			r.redacted = []string{"body.cost_per_token"}
			for _, s := range c.steps {
				s.was = labelled(s.was)
				r.run(s)
			}
		})
	}
}

func TestWithoutTheKeyANamedValueIsUnchecked(t *testing.T) {
	r := newReplay(t, compare.Options{})
	r.msg.Secrets = []secret.Info{describe("cred1", secret.Named, "viewer")}
	if result := r.compare(labelled(`{"role":"$1"}`), `{"role":"admin"}`); result.Unchecked == "" {
		t.Errorf("got %+v", result)
	}
}

func TestTheClaimsOfAJWTAreCompared(t *testing.T) {
	jwt := func(alg, claims, signature string) string {
		encode := base64.RawURLEncoding.EncodeToString
		return `{"t":"` + encode([]byte(`{"alg":"`+alg+`"}`)) + "." + encode([]byte(claims)) + "." + signature + `"}`
	}
	const claims = `{"role":"user","jti":"a1b2c3d4"}`
	for now, differs := range map[string]string{
		jwt("HS256", `{"role":"user","jti":"e5f6a7b8"}`, tokenB):  "",
		jwt("HS256", `{"role":"admin","jti":"e5f6a7b8"}`, tokenB): "body.t.claims.role",
		jwt("HS384", claims, tokenB):                              "body.t.jose.alg",
		jwt("none", claims, ""):                                   "body.t",
	} {
		r := newReplay(t, compare.Options{Keyring: keyring})
		r.msg.Secrets = []secret.Info{describe("cred1", secret.JWT, tokenA)}
		r.run(step{was: jwt("HS256", claims, labelled("$1")), now: now, differs: differs})
	}
}

func TestNoSecretReachesAResult(t *testing.T) {
	for was, now := range map[string]string{
		`"t=$1;a"`:     `"x t=%s;a"`,
		`["$1","a",1]`: `["a",1,"%s"]`,
		`{"a":["$1"]}`: `{"a":{"b":"%s"}}`,
		`"$1 took 3"`:  `"%s took 4"`,
	} {
		for _, learning := range []compare.Learning{compare.LearnNothing, compare.LearnAll} {
			r := newReplay(t, compare.Options{Keyring: keyring, Display: compare.Display{ShowValues: true}})
			r.msg.Secrets = []secret.Info{describe("cred1", secret.Credential, tokenA)}
			r.msg.Learning = learning
			if got := fmt.Sprint(r.compare(labelled(was), fmt.Sprintf(now, tokenB))); strings.Contains(got, tokenB) {
				t.Errorf("%s: %s", was, got)
			}
		}
	}
}

func TestATokenThatACalibrationRepeatsIsCompared(t *testing.T) {
	cookie := func(text string) string { return "Set-Cookie: remember_token=" + text + "\n\n" }
	replay := func() *replay {
		r := newReplay(t, compare.Options{Keyring: keyring})
		r.msg.Secrets = []secret.Info{describe("cred1", secret.Credential, tokenA)}
		r.msg.Creates = true
		return r
	}
	was := labelled(cookie("$1"))
	learned := replay().calibrate(was, cookie(tokenA))
	replay().using(learned).run(step{was: was, now: cookie(tokenA)})
	replay().using(learned).run(step{was: was, now: cookie(tokenB), differs: "header.set-cookie.remember_token.value"})
}

func TestASignedValueFollowsTheSeconds(t *testing.T) {
	at := time.UnixMilli(1773144017_300)
	// The two seconds as itsdangerous, Django and Tornado spell them.
	for _, seconds := range [][2]string{
		{".abAH0Q.", ".abAH0g."}, {":1vzvl3:", ":1vzvl4:"}, {"|10:1773144017|", "|10:1773144018|"},
	} {
		first, second := `{"token":"ann`+seconds[0]+tokenB+`"}`, `{"token":"ann`+seconds[1]+tokenC+`"}`
		r := newReplay(t, compare.Options{Keyring: keyring})
		for _, label := range []string{"cred1", "cred2", "cred3"} {
			r.msg.Secrets = append(r.msg.Secrets, describe(label, secret.Credential, tokenA+label))
		}
		r.msg.Window = window(at, 0)
		r.run(step{was: labelled(`{"token":"$1"}`), now: first}, step{was: labelled(`{"token":"$2"}`), now: first})
		r.msg.Window = window(at, time.Second)
		r.run(
			step{was: labelled(`{"token":"$1"}`), now: second},
			step{was: labelled(`{"token":"$2"}`), now: strings.Replace(second, "ann", "bob", 1), differs: "body.token"},
			step{was: `{"token":"__redacted_cred3__"}`, now: first, differs: "body.token"},
		)
	}
}

func TestAShortTokenMayLookLikeAWord(t *testing.T) {
	replay := func() *replay {
		r := newReplay(t, compare.Options{Keyring: keyring})
		r.msg.Secrets = []secret.Info{describe("cred1", secret.Credential, "ab3de...vwxyz")}
		return r
	}
	was := labelled(`{"token":"$1"}`)
	learned := replay().calibrate(was, `{"token":"k7mno...pqrst"}`)
	replay().using(learned).run(step{was: was, now: `{"token":"fghij...klmno"}`})
}

func TestASignedValueThatACalibrationRepeatsIsNotStable(t *testing.T) {
	const signed = "ann:1vzvl3:" + tokenB
	replay := func() *replay {
		r := newReplay(t, compare.Options{Keyring: keyring})
		r.msg.Secrets = []secret.Info{describe("cred1", secret.Credential, signed)}
		r.msg.Window = window(time.UnixMilli(1773144017_300), 0)
		return r
	}
	was := labelled(`{"token":"$1"}`)
	learned := replay().calibrate(was, `{"token":"`+signed+`"}`)
	replay().using(learned).run(step{was: was, now: `{"token":"ann:1vzvl4:` + tokenC + `"}`})
}
