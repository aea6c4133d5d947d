package catalog

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/test/faulttest"
	"github.com/reprise/reprise/internal/traffic/issuer"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

const (
	lateToken = "Zk3vQ8xLm2/Tq9Xw7RbJ4hN6"
	lateTail  = "Tq9Xw7RbJ4hN6" // no escape changes it
	presented = "Authorization: Bearer " + lateToken
)

func asCall(op *recording.Operation) *recording.Operation {
	op.Direction = recording.Out
	return op
}

func bodyOf(op *recording.Operation) string {
	return string(must(http1.Of(op).Response.Decoded(httpmsg.Limits{})))
}

func TestACredentialGoesFromWhatWasStoredBeforeItWasPresented(t *testing.T) {
	zipped := call(3, "GET /", "", "Content-Encoding: gzip")
	must(0, http1.Of(zipped).Response.SetDecoded([]byte("<p>"+lateToken)))
	large := strings.Repeat("x ", attachFrom)
	c, ops, keyring := stored(t,
		asCall(call(1, "GET /", "", asJSON+`{"t":"Zk3vQ8xLm2\/`+lateTail+`"}`)),
		call(2, "GET /", "", "Location: /next?t=Zk3vQ8xLm2%2F"+lateTail),
		zipped,
		call(4, "GET /", "", "\n\n"+large+lateToken),
		call(5, "GET /", "", "\n\n"+unsigned(`{"t":"`+lateToken+`"}`)+"c2ln"),
		call(6, "GET /", "", "\n\n"+large),
		call(7, "GET /", presented, ""),
		call(8, "GET /", "", "\n\nafter"),
	)
	for i, want := range []string{
		`{"t":"__redacted_cred2__"}`, "", "<p>__redacted_cred2__", large + "__redacted_cred2__",
		unsigned(`{"t":"__redacted_cred2__"}`) + "__redacted_cred1__",
	} {
		if got := bodyOf(ops[i]); got != want || infoOf(t, ops[i], keyring, lateToken).Label != "cred2" {
			t.Errorf("operation %d has %.200s", i+1, got)
		}
	}
	if len(ops) != 8 || bodyOf(ops[5]) != large || strings.Contains(onDisk(c), lateTail) {
		t.Error("an operation was lost, or the credential is in a file")
	}
}

func TestACredentialGoesFromThePathsThatItIsANameIn(t *testing.T) {
	sessions := asJSON + `{"` + lateToken + `":{"pin":1234}}`
	c, ops, _ := stored(t, call(1, "GET /", "", sessions), call(2, "GET /", presented, sessions))
	for _, op := range ops {
		at := func(info secret.Info) bool { return info.At == `result.body["__redacted_cred2__"].pin` }
		if !slices.ContainsFunc(op.Secrets, at) || strings.Contains(onDisk(c), lateTail) {
			t.Errorf("the recording is\n%s", onDisk(c))
		}
	}
}

func TestARunningRecorderSweepsAndGoesOn(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	w := must(c.Create(Options{Name: "a"}))
	n := 0
	add := func(request, response string) {
		n++
		w.Add(call(n, "GET /", request, response))
	}
	// until adds traffic until the disk does or does not have the text.
	until := func(text string, has bool) {
		for deadline := time.Now().Add(time.Minute); strings.Contains(onDisk(c), text) != has; {
			if time.Now().After(deadline) {
				t.Fatalf("the disk has %s: %t", text, !has)
			}
			add("", "\n\n"+strings.Repeat(fmt.Sprint(n, " "), n%2*attachFrom/2))
			time.Sleep(5 * time.Millisecond)
		}
	}
	for round := range 2 {
		token := fmt.Sprint(lateTail, "k3vQ8", round)
		add("", "\n\n"+token)
		until(token, true)
		add("X-Api-Key: "+token, "")
		until(token, false)
	}
	must(w.Finish(Ending{}))
	r, ops, digest, err := readAll(c, "a")
	if err != nil || len(ops) != n || !must(c.Check(t.Context(), r, digest)) {
		t.Errorf("%d of %d operations: %v", len(ops), n, err)
	}
}

func TestAPasswordStaysWhereItIsOrdinaryText(t *testing.T) {
	const password = "Summertime2024"
	c, ops, _ := stored(t,
		call(1, "GET /", "", "\n\n<h1>"+password+" sale</h1>"),
		asCall(call(3, "POST /check", asJSON+`{"p":"`+password+`"}`, "")),
		call(2, "POST /login", asForm+"password="+password, ""),
		call(4, "POST /login", asForm+"password=password1", "\n\n<input name=password1>"),
		call(5, "POST /join", asForm+"user=swordfish&password=swordfish&retype=swordfish", ""),
	)
	if !strings.Contains(bodyOf(ops[0]), password) || strings.Count(onDisk(c), password) != 1 ||
		bodyOf(ops[3]) != "<input name=password1>" {
		t.Errorf("the recording is\n%s", onDisk(c))
	}
	const want = "user=swordfish&password=__redacted_cred3__&retype=__redacted_cred3__"
	if got := string(http1.Of(ops[4]).Request.Body.Data); got != want {
		t.Errorf("the form is %s", got)
	}
}

func TestANewKeyIsSealedUntilItIsPresented(t *testing.T) {
	const used, unused, shown, sent, id, commit = "9f86d081884c7d659a2feaa0", "60303ae22b998861bce3b28f",
		"fd61a03af4f77d870fc21e05", "a4e624d686e03ed2767c0abd", "a140c0c1eda2def2b830363b", "ed0cb90bdfa4f93981a7d03c"
	redirect := call(3, "POST /user/settings/applications", "", "Location: applications")
	http1.Of(redirect).Response.Status = 303
	c, ops, keyring := stored(t,
		call(1, "POST /users/x/tokens", "", asJSON+`{"sha1":"`+used+`"}`),
		call(2, "POST /users/x/tokens", asJSON+`["`+sent+`"]`,
			asJSON+`{"sha1":"`+unused+`","id":"`+id+`","n":"`+sent+`"}`),
		redirect,
		call(4, "GET /user/settings/applications", "", "\n\n"+`<a href="/c/`+commit+`">x</a><p>Copy `+shown+`.</p>`),
		call(5, "POST /repos", "", asJSON+`{"sha1":"`+commit+`"}`),
		call(6, "GET /?t="+used, "", ""),
	)
	for seq, plain := range map[int]string{2: unused, 4: shown} {
		info := infoOf(t, ops[seq-1], keyring, plain)
		if info.Kind != secret.KeyLike || must(keyring.Open(info)) != plain {
			t.Errorf("%+v", info)
		}
	}
	if info := infoOf(t, ops[0], keyring, used); info.Kind != secret.Credential || info.Sealed != "" {
		t.Errorf("%+v", info)
	}
	text := onDisk(c)
	for plain, want := range map[string]int{used: 0, unused: 0, shown: 0, sent: 2, id: 1, commit: 2} {
		if got := strings.Count(text, plain); got != want {
			t.Errorf("%s is stored %d times", plain, got)
		}
	}
}

func TestASealGoesEvenIfItsLabelWasForgotten(t *testing.T) {
	var many strings.Builder
	for i := range 26_000 {
		fmt.Fprintf(&many, `{"pin":"%d"},`, i)
	}
	flood := asJSON + "[" + many.String() + "0]"
	_, ops, keyring := stored(t,
		call(1, "GET /", "", flood),
		call(2, "GET /", "Cookie: a=first; sid=second", ""),
		call(3, "GET /", "", flood),
		call(4, "GET /", "Cookie: sid=first; a=second", ""),
	)
	for _, op := range []*recording.Operation{ops[1], ops[3]} {
		for _, plain := range []string{"first", "second"} {
			if info := infoOf(t, op, keyring, plain); info.Sealed != "" {
				t.Errorf("operation %d has %+v", op.Seq, info)
			}
		}
	}
}

func TestEveryFaultOfASweep(t *testing.T) {
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		c := Catalog{Dir: dir}
		var w *Writer
		var failure error
		broken(func() {
			w, failure = c.Create(Options{Name: "a"})
			if failure == nil {
				w.Add(call(1, "GET /", "", "\n\n"+strings.Repeat(" ", attachFrom)+lateToken))
				w.Add(call(2, "GET /", presented, ""))
				_, failure = w.Finish(Ending{})
			}
		})
		if w == nil {
			return
		}
		r, ops, digest, err := readAll(c, "a")
		if err != nil {
			t.Fatal(err)
		}
		checked, err := c.Check(t.Context(), r, digest)
		if err != nil || failure == nil && (!checked || len(ops) != 2) {
			t.Errorf("checked is %t, with %d operations: %v", checked, len(ops), err)
		}
		if failure == nil && strings.Contains(onDisk(c), lateTail) {
			t.Error("the credential is left, and no error says so")
		}
	})
}

func TestARecordingIsNotRewrittenWithoutNeed(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	w := must(c.Create(Options{Name: "a"}))
	before := must(os.Stat(w.out.path))
	w.Add(call(1, "POST /login", "", asJSON+`{"token":"`+lateToken+`","echo":"`+lateToken+`"}`))
	w.Add(call(2, "GET /", presented+"\n"+basic("ann:Summertime2024"), ""))
	must(w.Finish(Ending{}))
	if !os.SameFile(before, must(os.Stat(w.out.path))) || !w.out.sweeper.restUntil.IsZero() {
		t.Error("the recording was searched again")
	}
}

func TestATokenHasItsSignerWhicheverCameFirst(t *testing.T) {
	encode := base64.RawURLEncoding.EncodeToString
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	set := `{"keys":[{"kty":"OKP","crv":"Ed25519","x":"` + encode(key.Public().(ed25519.PublicKey)) + `"}]}`
	sign := func(claims, signed string) string {
		header := []byte(`{"alg":"EdDSA"}`)
		signature := ed25519.Sign(key, []byte(issuer.Join(header, []byte(signed))))
		return "Authorization: Bearer " + issuer.Join(header, []byte(claims)) + "." + encode(signature)
	}
	_, ops, _ := stored(t,
		call(1, "GET /", sign(`{"sub":"a"}`, `{"sub":"a"}`), asJSON+set),
		asCall(call(2, "GET /keys", "", asJSON+set)),
		call(3, "GET /", sign(`{"sub":"b"}`, `{"sub":"b"}`), ""),
		call(4, "GET /", sign(`{"sub":"forged"}`, `{"sub":"b"}`), ""),
		call(5, "GET /", sign(`{"sub":"a"}`, `{"sub":"a"}`), ""),
	)
	signer := issuer.Signers([]byte(set))[0]
	for i, want := range []string{"cred1 ", "cred1 " + signer, "cred2 " + signer, "cred3 ", "cred1 " + signer} {
		if infos := ops[i].Secrets; len(infos) != 1 || infos[0].Label+" "+infos[0].Signer != want {
			t.Errorf("operation %d has %+v", i+1, infos)
		}
	}
}

// BenchmarkWriteWithSecrets stores requests that each present a session and a JWT.
func BenchmarkWriteWithSecrets(b *testing.B) {
	w := must(Catalog{Dir: b.TempDir()}.Create(Options{}))
	op := sample(1, 1000)
	http1.Of(op).Request.Message = message("Cookie: sid=" + lateToken + "; lang=en\nAuthorization: Bearer " +
		unsigned(`{"sub":"ann"}`) + lateTail)
	for b.Loop() {
		copied := *op
		copied.Exchange = &http1.Exchange{Request: http1.Of(op).Request, Response: new(*http1.Of(op).Response)}
		w.Add(&copied)
	}
	must(w.Finish(Ending{}))
}
