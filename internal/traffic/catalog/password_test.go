package catalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/secret"
)

func TestAPasswordIsKnownByItsFormOrItsNeighbours(t *testing.T) {
	const (
		wiki = `<form action="/wiki?id=a" method=POST><input type=hidden name=id><input name=who>` +
			`<input name=k type=password><input type=checkbox name=r></form><form><input name=q></form>`
		code      = `<input name="code" autocomplete="section-a one-time-code">`
		nested    = `<form action="in" method=post><input name="a[who]"><input name="a[word]" type=PASSWORD></form>`
		fromPage  = "Referer: http://shop/account/page?x=1\n"
		multipart = "Content-Type: multipart/form-data; boundary=b\n\n" +
			"--b\r\nContent-Disposition: form-data; name=who\r\n\r\nann\r\n" +
			"--b\r\nContent-Disposition: form-data; name=k\r\n\r\n$\r\n--b--\r\n"
	)
	// $ stands for the password. In a request without it, nothing may be hidden.
	for _, c := range []struct{ page, line, request string }{
		{wiki, "POST /wiki", asForm + "id=a&who=ann&k=$"},
		{wiki, "POST /wiki", multipart},
		{wiki, "POST /api", asJSON + `{"k":"$","more":{"k":"kept"},"who":"ann"}`},
		{wiki, "POST /api", asJSON + `[{"k":"kept"},{"who":"ann","\u006b":"$"}]`},
		{wiki, "GET /wiki?who=ann&k=$", ""},
		{wiki, "GET /wiki?id=a&k=2", ""},
		{wiki, "GET /list?who=ann&k=2", ""},
		{wiki, "POST /wiki", asForm + "id=a&q=x&k=2"},
		{code, "POST /account/page", asForm + "code=$"},
		{code, "POST /verify", fromPage + asJSON + `{"code":"$"}`},
		{code, "POST /coupons", asJSON + `{"code":"SALE"}`},
		{code, "GET /account/page?code=DE", ""},
		{nested, "POST /account/in", asForm + "a%5Bword%5D=$"},
		{nested, "PUT /api", asJSON + `{"a":{"who":"ann","word":"$"}}`},
		{nested, "POST /dictionary", asForm + "word=cat"},

		{"", "POST /", asForm + "u=ann&p=$"},
		{"", "POST /?u=ann&p=$", ""},
		{"", "POST /", asForm + "log=ann&pwd=$"},
		{"", "POST /", asForm + "user_login=ann&pass1=$&passwd2=$"},
		{"", "POST /", asForm + "pma_username=ann&pma_password=$"},
		{"", "POST /", asJSON + `{"email":"ann@x","pw":"$"}`},
		{"", "POST /", asForm + "user=ann&p=2"},
		{"", "POST /", asJSON + `{"user":"ann","p":"19.99","boarding_pass":"LH400","p1":"left"}`},
		{"", "POST /", asForm + "q=shoes&p=last"},
		{"", "GET /?user=ann&p=last", "Authorization: "},
	} {
		const password = "open-1"
		fill := strings.NewReplacer("$", password).Replace
		cat, ops, keyring := stored(t,
			call(1, "GET /account/page", "", "Content-Type: text/html\n\n"+c.page),
			call(2, fill(c.line), fill(c.request), ""))
		got := ops[1].Secrets
		if !strings.Contains(c.line+c.request, "$") {
			if len(got) > 0 {
				t.Errorf("%s %q: hid %+v", c.line, c.request, got)
			}
			continue
		}
		want := []secret.Info{{
			Label: "cred1", Kind: secret.Credential, Password: true,
			Fingerprint: keyring.Fingerprint(password), Shape: secret.PasswordShape(password),
		}}
		if !slices.Equal(got, want) || strings.Contains(onDisk(cat), password) {
			t.Errorf("%s %q: got %+v", c.line, c.request, got)
		}
	}
}

func TestOnlyTheOperationThatSubmitsAPasswordSaysSo(t *testing.T) {
	_, ops, keyring := stored(t,
		call(1, "POST /", asJSON+`{"user":"ann","pw":471199}`, ""),
		call(2, "GET /", basic("ann:471199"), ""))
	for i, want := range []bool{true, false} {
		if info := infoOf(t, ops[i], keyring, "471199"); info.Password != want {
			t.Errorf("operation %d: %+v", i+1, info)
		}
	}
}
