package dbredact_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/dbredact"
	"github.com/reprise/reprise/internal/value"
)

const uuid = "0b9f6c1e-52a7-4d38-9c41-7e2d8a5f3b60"

func TestSecretColumns(t *testing.T) {
	for text, columns := range map[string]string{
		"hunter": `u.password user.passwd u.password_hash u.encrypted_password u.PasswordHash user.salt user.rands
			u.otp_secret u.encrypted_otp_secret_iv client.secret credential.secret_data u.api_key u.totp_seed
			users.user_pass u.loginPwd u.smtp_pw`,
		"493027": `u.otp u.pin u.verification_code t.token`,
		tokenA: `u.remember_token u.reset_digest access_token.token_hash django_session.session_key authtoken_token.key
			django_session.session_data session.sid public.sessions.id sessions.payload two_factor.scratch_hash
			remember_me.validator auth_tokens.hashed_validator
			persistent_logins.series oauth2_authorization.access_token_value oauth2_authorization_code.code`,
		uuid:               `spring_session.SESSION_ID u.confirmation_token`,
		"\xac\xed\x00\x05": `spring_session_attributes.attribute_bytes session.data`,
	} {
		for column := range strings.FieldsSeq(columns) {
			r := newRecorder(t, redact.Options{})
			op := r.read(strings.TrimPrefix(column, "public."), text)
			if op.shape() != "*" || op.restored() != text {
				t.Errorf("%s: %q is stored as %q, and restored as %q", column, text, op, op.restored())
			}
		}
	}
}

func TestOrdinaryColumns(t *testing.T) {
	for text, columns := range map[string]string{
		"t":                      `user.must_change_password u.has_secret u.two_factor_token`,
		"pbkdf2$50000$50":        `user.passwd_hash_algo`,
		"2026-03-01 10:00:00+00": `u.password_changed_at u.last_password u.reset_token`,
		"USD":                    `price.token`,
		"1500":                   `usage.max_token chat.session_id`,
		"weekly":                 `u.email_digest rule.bypass`,
		uuid:                     `chat_sessions.id messages.session_id orders.id`,
		tokenA:                   `image.content_digest commit.sha orders.idempotency_key cache.key settings.value`,
	} {
		for column := range strings.FieldsSeq(columns) {
			if got := newRecorder(t, redact.Options{}).read(column, text).String(); got != text {
				t.Errorf("%s: %q is stored as %q", column, text, got)
			}
		}
	}
}

func TestFormsUnderAnyName(t *testing.T) {
	for _, text := range []string{
		bcrypt, "{bcrypt}" + bcrypt, "bcrypt_sha256$" + bcrypt, pem, jwt,
		"$argon2id$v=19$m=65536,t=3,p=4$" + tokenA + "$" + tokenB,
		"argon2$argon2id$v=19$m=102400,t=2,p=8$" + tokenA + "$" + tokenB,
		"pbkdf2_sha256$600000$" + tokenA + "$" + tokenB + "+/=",
		"pbkdf2:sha256:600000$" + tokenA + "$" + tokenB,
		"scrypt:32768:8:1$" + tokenA + "$" + tokenB,
		"$scrypt$ln=16,r=8,p=1$" + tokenA + "$" + tokenB,
		"$6$rounds=5000$saltsalt$" + tokenB, "$1$abc$" + tokenB[:22], "$y$j9T$" + tokenA + "$" + tokenB,
		"$P$B" + tokenA,
		"SCRAM-SHA-256$4096:" + tokenA + "==$" + tokenB + "=:" + tokenA + "=",
	} {
		for _, around := range []string{"%s", "it was %s, and is not now"} {
			r := newRecorder(t, redact.Options{})
			op := r.read("log.note", fmt.Sprintf(around, text))
			r.want(op.shape(), fmt.Sprintf(around, "*"))
			r.want(op.restored(), fmt.Sprintf(around, text))
		}
	}
}

func TestHashesWithNoScheme(t *testing.T) {
	digest := hex.EncodeToString([]byte(tokenA))
	for _, text := range []string{digest + "$20000$" + digest, "sha1:64000:18:" + tokenA + ":" + tokenB} {
		r := newRecorder(t, redact.Options{})
		r.want(r.read("u.login", text).shape(), "*")
	}
}

func TestInsideValues(t *testing.T) {
	for _, c := range []struct{ column, text, want string }{
		{"session.sess", `{"cookie":{"path":"/"},"userId":7,"csrfSecret":"` + tokenA + `"}`,
			`{"cookie":{"path":"/"},"userId":7,"csrfSecret":"*"}`},
		{"a.b", `{"auth":{"user":7,"role":"admin","k":"` + tokenA + `"}}`,
			`{"auth":{"user":7,"role":"admin","k":"*"}}`},
		{"a.b", `[{"h":"` + bcrypt + `"}]`, `[{"h":"*"}]`},
		{"a.b", `{"pin":4930,"n":1}`, `*`},
		{"u.recovery_codes", `["4930-2711","5512-0981"]`, `["*","*"]`},
		{"a.b", "postgres://app:p%40ss@db/shop", "postgres://app:*@db/shop"},
		{"a.b", "https://shop.test/reset?token=a%2B" + tokenA, "https://shop.test/reset?token=*"},
	} {
		r := newRecorder(t, redact.Options{})
		op := r.read(c.column, c.text)
		r.want(op.shape(), c.want)
		r.want(op.restored(), c.text)
		r.want(r.read(c.column, op.String()).String(), op.String())
	}
}

func TestSettingsRows(t *testing.T) {
	r := newRecorder(t, redact.Options{})
	r.want(r.read("s.name s.value", "smtp.password", "hunter").shape(), "smtp.password | *")
	r.want(r.write("s.value s.name", "hunter", "SMTP_PASSWORD").shape(), "* | SMTP_PASSWORD")
	r.want(r.read("s.name s.value", "theme", "dark").shape(), "theme | dark")
	cells := []string{"jwt_secret", "hunter"}
	op := r.statement(func(p *dbredact.Pass) {
		redactCells(p, "params", "s.name", cells[:1])
		p.Response()
		redactCells(p, "rows", "s.value", cells[1:])
	}, cells)
	r.want(op.shape(), "jwt_secret | *")
}

func TestRedisKeys(t *testing.T) {
	for _, c := range []struct{ key, field, text, want string }{
		{"sess:" + tokenA, "", `{"userId":7}`, `sess:* | {"userId":7}`},
		{":1:django.contrib.sessions.cache" + tokenA, "", "\x80\x05}q", ":1:django.contrib.sessions.cache* | *"},
		{"spring:session:sessions:" + uuid, "sessionAttr:user", "\xac\xed\x00", "spring:session:sessions:* | *"},
		{"session:" + tokenA, "user_id", "7", "session:* | 7"},
		{"reset_token:" + tokenA, "", "7", "reset_token:* | 7"},
		{tokenA, "", "\xff\x01uid", tokenA + " | *"},
		{"user:7:token", "", tokenA, "user:7:token | *"},
		{"otp:7", "", "493027", "otp:7 | *"},
		{"user:7", "password", "hunter", "user:7 | *"},
		{"order:" + uuid, "", "paid", "order:" + uuid + " | paid"},
		{"sessions:count:per-customer-and-day", "", "12", "sessions:count:per-customer-and-day | 12"},
	} {
		r := newRecorder(t, redact.Options{})
		r.want(r.get(c.key, c.field, c.text).shape(), c.want)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"Key (token)=(" + tokenA + ") already exists.":    "Key (token)=(*) already exists.",
		"Key (user_id, otp)=(7, 493027) already exists.":  "Key (user_id, otp)=(7, *) already exists.",
		"Key (lower(ssn::text))=(078-05) already exists.": "Key (lower(ssn::text))=(*) already exists.",
		"Key (id, password)=(7, a, b) already exists.":    "Key (id, password)=(*) already exists.",
		"Key (email)=(ann@shop.test) already exists.":     "Key (email)=(ann@shop.test) already exists.",
		"Failing row contains (7, " + tokenB + "...).":    "Failing row contains (*).",
		`COPY users, line 2: "7	` + tokenB + `..."`:       `COPY users, line 2: "*"`,
		`invalid input syntax for type integer: "hunter"`: `invalid input syntax for type integer: "*"`,
	} {
		r := newRecorder(t, redact.Options{Paths: []string{"column.users.ssn"}})
		cells := []string{text}
		op := r.statement(func(p *dbredact.Pass) {
			redactCells(p, "params", "users.password", []string{"hunter"})
			p.Response()
			cells[0] = p.Text(cells[0], at("error"))
		}, cells)
		r.want(op.shape(), want)
	}
}

func TestPathsReachAColumnEverywhere(t *testing.T) {
	const ssn = "078-05-1120"
	for _, path := range []string{"rows[*].ssn", "params[*].ssn", "**.ssn", "column.ssn", "column.users.ssn"} {
		r := newRecorder(t, redact.Options{Paths: []string{path}})
		for _, op := range []*operation{
			r.read("users.id users.ssn", "7", ssn), r.write("users.id users.SSN", "7", ssn),
			r.read(".id .ssn", "7", ssn),
		} {
			r.want(op.shape(), "7 | *")
			r.want(op.restored(), "7 | "+ssn)
		}
		r.want(r.get("users:7", "ssn", ssn).shape(), "users:7 | *")
		r.want(strings.Join(r.redactor.Unused(), " "), "")
	}
	r := newRecorder(t, redact.Options{
		Paths: []string{"column.users.ssn", "**.iban"}, Keep: []string{"column.coins.token"},
	})
	r.want(r.read("firms.ssn", "12").shape(), "12")
	r.want(r.read("firms.bank", `{"n":1,"iban":"DE02"}`).shape(), `{"n":1,"iban":"*"}`)
	r.want(r.read("coins.token", tokenA).shape(), tokenA)
}

func TestAValueThatAPathNamesIsGivenBackEverywhere(t *testing.T) {
	r := newRecorder(t, redact.Options{Paths: []string{"**.name"}})
	row := r.read("users.name", "admin")
	request := r.http(true, `{"name":"admin","password":"admin"}`, "")
	r.want(row.restored(), "admin")
	r.want(request.restored(), `[]{"name":"admin","password":"?"} | []`)
}

func TestAStoredSecretStaysSealedWhereTheServiceSendsIt(t *testing.T) {
	r := newRecorder(t, redact.Options{})
	row := r.read("apps.api_key apps.note", tokenA, "was "+tokenA)
	write := r.write("log.note", "used "+tokenA)
	call := r.http(false, "Authorization: Bearer "+tokenA, "")
	page := r.http(true, "", `{"k":"`+tokenA+`","b":"`+base64.StdEncoding.EncodeToString([]byte(tokenA))+`"}`)
	r.want(row.restored(), tokenA+" | was "+tokenA)
	r.want(write.shape(), "used *")
	r.want(call.label(), row.label())
	r.want(page.shape(), `[] | []{"k":"*","b":"*"}`)
	r.want(r.read("apps.api_key", tokenA).restored(), tokenA)
}

func TestShortSecretsAreNotEchoed(t *testing.T) {
	r := newRecorder(t, redact.Options{Paths: []string{"column.ssn", "column.born"}})
	r.read("u.ssn u.born u.otp", "078-05-1120", "2001-02-03", "493027")
	page := r.http(true, "", `{"id":"078-05-1120","at":"2001-02-03","code":"493027","n":493027}`)
	r.want(page.shape(), `[] | []{"id":"*","at":"2001-02-03","code":"*","n":493027}`)
	log := r.redactor.Text("failed with ('078-05-1120', 493027, '" + bcrypt + "')")
	r.want(redact.Refill(log, func(string) string { return "*" }), "failed with ('*', *, '*')")
}

func TestAKeyInAnOrdinaryColumnIsSealedOnceACallRevealsIt(t *testing.T) {
	r := newRecorder(t, redact.Options{})
	before := r.read("apps.config", tokenA)
	r.http(false, "Authorization: Bearer "+tokenA, "")
	for _, row := range []*operation{before, r.read("apps.config", tokenA)} {
		r.want(row.shape(), "*")
		r.want(row.restored(), tokenA)
	}
}

func TestWhatAClientPresentsIsNeverStored(t *testing.T) {
	for _, c := range []struct{ column, text, request, response string }{
		{"t.token", tokenA, "Authorization: Bearer " + tokenA, ""},
		{"t.token", tokenA, `{"x":"` + tokenA + `"}`, ""},
		{"t.note", tokenA, "", "Set-Cookie: sid=" + tokenA},
		{"t.token", jwt, "Authorization: Bearer " + jwt, ""},
		{"u.password", "hunter", `{"password":"hunter"}`, ""},
		{"u.otp", "493027", `{"code":"493027"}`, ""},
		{"session.sid", tokenA, "Cookie: connect.sid=s%3A" + tokenA + "." + tokenB, ""},
		{"t.note", tokenA, "", "Set-Cookie: connect.sid=s%3A" + tokenA + "." + tokenB},
	} {
		r := newRecorder(t, redact.Options{})
		before := r.read(c.column, c.text)
		request := r.http(true, c.request, c.response)
		r.want(r.read(c.column, c.text).label(), before.label())
		if !strings.Contains(c.request+c.response, "connect.sid") {
			r.want(request.label(), before.label())
		}
		r.wantGone(c.text)
	}
}

func TestASealLeavesOutTheCredentialsInIt(t *testing.T) {
	r := newRecorder(t, redact.Options{})
	r.http(true, "X-CSRF-Token: "+tokenA, "")
	r.want(r.read("sessions.payload", `_token|s:32:"`+tokenA+`";user|i:7;`).restored(), `_token|s:32:"?";user|i:7;`)
}

func TestANewSessionCausesNoSweep(t *testing.T) {
	r := newRecorder(t, redact.Options{})
	r.write("django_session.session_key", tokenA)
	r.http(true, "", "Set-Cookie: sessionid="+tokenA)
	r.get("sess:"+tokenB, "", "{}")
	r.http(true, "", "Set-Cookie: connect.sid=s%3A"+tokenB+".Qm9yZWFsaXMxOTg0eHl6")
	if r.sweeps != 0 {
		t.Errorf("there were %d sweeps", r.sweeps)
	}
}

func randomHex(random *rand.ChaCha8) string {
	var raw [20]byte
	_, _ = random.Read(raw[:]) // it never fails
	return hex.EncodeToString(raw[:])
}

func TestEveryEchoOfABulkReadIsFound(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	hashes := make([]string, 20_000)
	for i := range hashes {
		hashes[i] = randomHex(random)
	}
	all := strings.Join(hashes, " | ")
	r := newRecorder(t, redact.Options{})
	r.http(true, "Cookie: sid="+tokenA, "")
	rows := r.read(strings.Repeat("u.passwd ", len(hashes)), hashes...)
	page := r.http(true, "", all+" | "+tokenA)
	r.want(page.shape(), "[] | []"+strings.Repeat("* | ", len(hashes))+"*")
	for _, info := range rows.secrets {
		if info.Sealed == "" {
			t.Fatalf("%s has no seal", info.Label)
		}
	}
	if label := r.http(true, "Cookie: sid="+tokenB, "").label(); len(label) > len("cred100") {
		t.Errorf("the numbers ran out, and the next cookie is %s", label)
	}
}

func FuzzACellIsRestored(f *testing.F) {
	for _, text := range []string{
		bcrypt, pem, "a://b:c@d?token=" + tokenA, "<input type=password value='a&amp;b'>", jwt,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// JSON keeps its meaning, and not always its escapes.
		if strings.Contains(text, "__redacted_") || strings.Contains(text, `\`) {
			return
		}
		r := newRecorder(t, redact.Options{})
		r.want(r.read("a.b a.token", text, tokenA).restored(), text+" | "+tokenA)
	})
}

func BenchmarkRow(b *testing.B) {
	r := newRecorder(b, redact.Options{})
	r.http(true, "Cookie: sid="+tokenA, "")
	r.read("u.password", bcrypt)
	names := strings.Fields("id name email total created_at")
	cells := []string{"1041", "Ann Example", "ann@shop.test", "19.90", "2026-03-01 10:00:00.123+00"}
	columns := make([]dbredact.Column, len(names))
	for b.Loop() {
		p := dbredact.NewPass(r.redactor)
		p.Response()
		for i, name := range names {
			columns[i] = dbredact.SQLColumn("orders", name)
		}
		p.Row(columns, cells, func(int) value.Path { return nil })
	}
}

func BenchmarkHash(b *testing.B) {
	r := newRecorder(b, redact.Options{})
	random := rand.NewChaCha8([32]byte{})
	for b.Loop() {
		p := dbredact.NewPass(r.redactor)
		p.Response()
		for range 1000 {
			p.Value(dbredact.SQLColumn("u", "password"), "$2b$12$"+randomHex(random), at("rows"))
		}
		r.redactor.TakeSecrets()
	}
}
