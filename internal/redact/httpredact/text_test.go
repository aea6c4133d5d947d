package httpredact

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
)

const (
	htmlType   = "text/html"
	scriptType = "text/javascript"
	xmlType    = "application/xml"
	token      = "Zk3vQ8xLm2Tq9Xw7RbJ4hN6"
)

// A marked text has each secret between « and ». T stands for a random token.
type marked struct{ contentType, text string }

func (m marked) check(t *testing.T, opts redact.Options) {
	t.Helper()
	text := strings.ReplaceAll(m.text, "«T»", "«"+token+"»")
	var want strings.Builder
	for part := range strings.SplitSeq(text, "»") {
		before, _, hidden := strings.Cut(part, "«")
		want.WriteString(before)
		if hidden {
			want.WriteString("__redacted__")
		}
	}
	opts.Rules = redact.ForRecording
	r := newRedactor(t, opts)
	req := post(m.contentType, strings.NewReplacer("«", "", "»", "").Replace(text))
	for range 2 {
		Request(r, &req)
		if got := redact.Unlabel(string(req.Body.Data)); got != want.String() {
			t.Errorf("got  %s %s\nwant %s", got, req.Body.Omitted, &want)
			return
		}
	}
}

var secretsInText = []marked{
	{htmlType, `<input type="hidden" name="csrfmiddlewaretoken" value="«abc»"><INPUT value=«T» NAME=_csrf>`},
	{htmlType, `<input title="a>b" type=password value='«a &amp; b»'/>`},
	{htmlType, `<!-- <input name="user[token]" value="«x»"> -->`},
	{htmlType, `<meta content="«T»" name="csrf-token"><meta name="csrf-param" content="authenticity_token">`},
	{htmlType, `<textarea name="private_key">«a b»</textarea><input type=hidden name=code value="«T»">`},
	{htmlType, `<script>window.config = {csrfToken: '«T»', user: 'ann'}; api["apiKey"] = "«abc123def»"</script>`},
	{htmlType, `<script>a = {"auth": {"id": "«T»", "password": "«hunter22»", "a": "b"}}</script>`},
	{htmlType, `<script>JSON.parse("{\"token\":\"«T»\"}"); u = "/a?b=1\u0026token=«abc123def»"</script>`},
	{htmlType, `<body hx-headers='{"x-csrf-token": "«T»"}' data-api-key="«abc123def»">`},
	{htmlType, `<div data-page="{&quot;token&quot;:&quot;«T»&quot;}">`},
	{htmlType, `<a href="/a;jsessionid=«A1B2»?page=2">x</a><a href="/b?a=1&amp;token=«x»">y</a>`},
	{htmlType, `<p>Or enter the secret: «T».</p><pre>Authorization: Bearer «T»</pre><p>Token: expired</p>`},
	{scriptType, `fetch(u, {headers: {Authorization: "Bearer «T»"}})`},
	{scriptType, `/**/ typeof cb === 'function' && cb({"access_token":"«x»","n":1});`},
	{jsonType, ")]}',\n" + `[{"password":"«x»"}]`},
	{"text/plain", `for(;;);{"password":"«x»"}`},
	{xmlType, `<db user="a" password="«x»" xmlns:auth="urn:a"/>`},
	{xmlType, `<db><p name="apiKey" value="«y»"/><e key="token">«z»</e></db>`},
	{xmlType, `<password><!-- c -->«a»<![CDATA[«b»]]></password><b>c</b>`},
	{"text/plain", `<?xml version="1.0"?><a><password>«x»</password></a>`},
	{jsonType, `{"query":"mutation { login(user: \"a\", password: \"«a b»\", pin: «1234») { token } }"}`},
	{"application/graphql", `mutation ($password: S! = "«x»", $token: ID) { a(auth: {k: """«y»""", v: $v}) }`},
	{jsonType, `{"html":"<input name=\"token\" value=\"«x»\">"}`},
	{jsonType, `{"_csrf":"«T»","api key":"«x»","grant_type":"authorization_code","code":"«y»"}`},
	{"text/plain", `/login?next=%2Fa%3Faccess_token%3D«x»%26b%3D1&u=%2Fb%3Fr%3D%252Fc%253Ftoken%253D«y»`},
	{"text/plain", `/cb?state=1&code=«abc123def» /cb#access_token=«x» /cb?code=«T»`},
	{"text/plain", `token «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln».`},
	{"text/plain", `«eyJhbGciOiJkaXIiLCJlbmMiOiJBIn0..aXY.Y3Q.dGFn»!`},
	{formType, "_csrf=«T»"},
	{formType, "«eyJhbGciOiJIUzI1NiJ9.e30.c2ln»&a=1&«eyJhbGciOiJIUzI1NiJ9.e30.c2lo»=b"},
	{jsonType, `{"«eyJhbGciOiJIUzI1NiJ9.e30.c2ln»":{"a":1}}`},
	{multipartType, multipartBody("B", "_csrf", "«T»")},
}

func TestSecretsInText(t *testing.T) {
	for _, m := range secretsInText {
		m.check(t, redact.Options{})
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	const script = "a={password:e.value,token:t,credentials:\"same-origin\",secret:'keyword.other',pin:\"#pin1\"};" +
		"token=t;x&&password=e.value;u=`/a?token=${t}`;v=\"/a?token=\"+t+\"&password=\"+p2+\"\";token == 'abc123def';" +
		`l={"password":"Password","token":"Your token 1",newPassword:"id_password1"};b?token=c:d;secret=e.secretValue2;`
	for _, m := range []marked{
		{scriptType, script},
		{htmlType, "<script>" + script + "</script>"},
		{htmlType, `<label for=password>Password: </label><input type=password name=password placeholder="Password">`},
		{htmlType, `<input type=submit name=reset_password value="Reset">`},
		{htmlType, `<input type=checkbox name=show_token value=1>`},
		{htmlType, `<a onclick="f();token=t">x</a><input name="token" value="{{ token }}"><p>Token: "none"</p>`},
		{htmlType, `<a href="/s?code=US&amp;state=CA">x</a><input type=hidden name=code value=SUMMER24>`},
		{scriptType, "u=`https://${user}:${password}@${host}`"},
		{"application/xhtml+xml", `<a accesskey="u">x</a>`},
		{"text/css", `input[type=password]{a:b;--token:"x"}`},
		{jsonType, `{"query":"query ($token: String!) { user(token: $token) { password } }","csrf":"off"}`},
		{jsonType, `{"sha":"` + token + `","code":"` + token + `","next":"eyJpZCI6MX0.a.b"}`},
	} {
		m.check(t, redact.Options{})
	}
}

func TestAPathFailsClosed(t *testing.T) {
	for _, m := range []marked{
		{jsonType, `{"User":{"SSN":"«a»"},"ssn":"b"}`},
		{jsonType, `[{"user":[[{"ssn":["«a»"]}]]}]`},
		{jsonType, `{"user":"{\"ssn\":\"«a»\"}"}`},
		{jsonType, `{"p":"{\"x\":NaN,\"user\":{\"ssn\":\"«a»\"}}"}`},
		{"text/plain", `{"x":NaN,"user":{"ssn":"«a»","SSN":«12»,"ssn":{"k":[«1»,"«b»"]},"z":1}}`},
		{"text/plain", `{"user":{"ssn":"«cut off»`},
		{"text/plain", `«{"x":NaN,"user":{"ss\u006e":"a"}}»`},
		{"text/plain", "user:\n  ssn: «1 2»\n  name: b\n"},
		{"text/plain", "user.ssn=«a»&b=c"},
		{"text/plain", ")]}'\n" + `{"user":{"ssn":"«a»"}}`},
		{scriptType, `cb({user:{ssn:'«a»'}}); f({ssn:e.ssn})`},
		{htmlType, `<script>a={"user":{"ssn":"«a»"}}</script><input name="user[ssn]" value="«b»">`},
		{formType, "user%5B0%5D%5BSSN%5D=«a»&ssn=b"},
		{xmlType, `<User ssn="«a»"><n:SSN><b c="«d»">«e»</b>«f»</n:SSN><g>h</g></User>`},
	} {
		m.check(t, redact.Options{Paths: []string{"body.user.ssn"}})
	}
	marked{jsonType, `{"users":{"ssn":"«a»"}}`}.check(t, redact.Options{Paths: []string{"body.users[*].ssn"}})
	marked{jsonType, `{"a":["b","«c»"]}`}.check(t, redact.Options{Paths: []string{"body.a[1]"}})
	marked{"text/plain", `«{"a":NaN}»`}.check(t, redact.Options{Paths: []string{"body.*"}})
	soap := marked{xmlType, `<s:Envelope><s:Body><Iban>«a»</Iban><Bic id="«b»">c</Bic></s:Body></s:Envelope>`}
	soap.check(t, redact.Options{Paths: []string{"body.Iban", "body.id"}})
	soap.check(t, redact.Options{Paths: []string{"body.Envelope.Body.Iban", `body.Envelope.Body.Bic["@id"]`}})
}

func TestKeepAppliesToText(t *testing.T) {
	page := marked{htmlType, `<input name=token value=EUR><script>a={token:"` + token + `"}</script>`}
	page.check(t, redact.Options{Keep: []string{"body.token"}})
}

func TestARecordingOfTheFirstFormatFindsNoMore(t *testing.T) {
	const body = `<input name="token" value="a"><db password="b"/> /cb?code=` + token
	req := post(xmlType, body)
	req.Header = append(req.Header, httpmsg.Field{Name: "Authorization", Value: "Basic YW5uOnB3"})
	Request(newRedactor(t, redact.Options{Rules: redact.ForFirstFormat}), &req)
	if string(req.Body.Data) != body || req.Header.Get("Authorization") != "Basic __redacted_cred1__" {
		t.Errorf("got %v %s", req.Header, req.Body.Data)
	}
}

// Each unit is repeated to a megabyte. A search that is quadratic in one of them would take minutes.
func TestRepetitiveTextIsSearchedInOnePass(t *testing.T) {
	for _, unit := range []string{
		"?a=", "?token=", "?a=%3F", `"auth":{`, `token:\"`, "token:'a", "<a ", "<a>", "<input a=",
		"<script>", "</", "eyJ", "eyJ.", "<password><!--", `"ssn":[`, "__redacted_",
		"a.__redacted__", "=", "<textarea name=token>", ";token=", "token:",
	} {
		for _, contentType := range []string{htmlType, scriptType, xmlType} {
			req := post(contentType, "user "+strings.Repeat(unit, 1<<20/len(unit)))
			Request(newRedactor(t, redact.Options{Rules: redact.ForRecording, Paths: []string{"body.user.ssn"}}), &req)
			if !strings.HasPrefix(string(req.Body.Data), "user ") {
				t.Errorf("%s as %s was dropped", unit, contentType)
			}
		}
	}
}
