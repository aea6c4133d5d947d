package compare_test

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

func TestACalibrationExcusesOnlyWhatVaried(t *testing.T) {
	for _, c := range []struct {
		was, calibrated, passes string
		fails                   []string
	}{
		{"3 rows in 12ms", "3 rows in 9ms", "3 rows in 1.2s", []string{"4 rows in 12ms", "3 rows in NaNms"}},
		{"load 1.5KB", "load 2.25KB", "load 3.5KB", []string{"load 1.5MB", "load -1.5KB"}},
		{`{"pid":41,"n":1}`, `{"pid":52,"n":1}`, `{"pid":7,"n":1}`, []string{`{"pid":"7","n":1}`, `{"pid":7,"n":2}`}},
		{"red/edit", "blue/edit", "green/edit", []string{"red/view", "a.b"}},
		{"ord_8f3a1c", "ord_77b2e0", "ord_c01d9a", []string{"usr_c01d9a", "undefined"}},
		{"sk_live_" + tokenA, "sk_live_" + tokenB, "sk_live_" + tokenC, []string{"sk_test_" + tokenC}},
		{tokenA + ".png", tokenB + ".png", tokenC + ".png", []string{tokenC + ".gif", "b8Mw.png"}},
		{"/f/" + tokenA, "/f/" + tokenB, "/f/" + tokenC, []string{"/f/" + tokenC + "/"}},
		{`{"tip":"Be kind"}`, `{"tip":"Go for a walk"}`, `{"tip":"Rest."}`, []string{`{"tip":""}`}},
		{`["a","b","c"]`, `["c","a","b"]`, `["b","a","c"]`, []string{`["a","b","b"]`, `["a","b"]`}},
		{`{"a":1,"b":2}`, `{"b":2,"a":1}`, `{"b":2, "a":1}`, []string{`{"b":1,"a":2}`}},
		{"%2BL3PD0zNbhF9fJqT", "%2FWixKJeOJEhbqmNV", "Zyu%2FWqt52ynzHkjU", []string{"Zyu"}},
		{"x7Gq2LmZp9Rt4VbK8sWd/w==", "Hn3Jc6YfQ1uE5kTz0PaX/w==", "b8M+4DrS7gNv2XeL9qUjaA==", []string{"b8M+4A=="}},
		{"/a/" + tokenA + "/" + tokenB, "/a/" + tokenB + "x/" + tokenC, "/a/" + tokenC + "/y" + tokenA, nil},
		{`[1,5]`, `[2,5]`, `[3,5]`, []string{`[1,6]`}},
		{`{"id":7,"ref":7}`, `{"id":8,"ref":8}`, `{"id":9,"ref":9}`, []string{`{"id":9,"ref":4}`}},
		{html("<a x=1 y=1>"), html("<a x=2 y=1>"), html("<a x=3 y=1>"), []string{html("<a x=1 y=2>")}},
	} {
		learned := newReplay(t, compare.Options{}).calibrate(c.was, c.calibrated)
		if differs := newReplay(t, compare.Options{}).using(learned).differs(c.was, c.passes); differs != "" {
			t.Errorf("%s: %s differs in %s", c.was, c.passes, differs)
		}
		for _, now := range c.fails {
			if newReplay(t, compare.Options{}).using(learned).differs(c.was, now) == "" {
				t.Errorf("%s: %s passes", c.was, now)
			}
		}
	}
}

func TestACalibrationRefuses(t *testing.T) {
	for was, now := range map[string]string{
		`{"ok":true}`:                     `{"ok":false}`,
		`{"ok":"yes"}`:                    `{"ok":"no"}`,
		`{"is_admin":0}`:                  `{"is_admin":1}`,
		xml("<u><staff>True</staff></u>"): xml("<u><staff>False</staff></u>"),
		`{"total":10}`:                    `{"total":11}`,
		`{"total":"12k"}`:                 `{"total":"1m"}`,
		`{"price":{"value":10}}`:          `{"price":{"value":11}}`,
		xml(`<total in="x">10</total>`):   xml(`<total in="x">11</total>`),
		"You owe $1,234.50":               "You owe $1,299.50",
		"You owe 1.234,50 €":              "You owe 2.234,50 €",
		"You owe 12 EUR":                  "You owe 13 EUR",
		"You owe USD 1,200":               "You owe USD 999",
		`[1,2]`:                           `[1,2,3]`,
		`{"a":1}`:                         `{"a":1,"b":1}`,
		`{"a":"x"}`:                       `{"a":null}`,
		`{"b":"x"}`:                       `{"b":""}`,
		`{"took":1,"ok":true}`:            `{"took":2,"ok":false}`,
	} {
		r := newReplay(t, compare.Options{})
		r.msg.Learning = compare.LearnAll
		if result := r.compare(was, now); len(result.Differences) == 0 || len(result.Findings) > 0 {
			t.Errorf("%s and %s: %+v", was, now, result)
		}
	}
}

func TestInAnotherStateOnlyChanceIsLearned(t *testing.T) {
	for _, c := range []struct {
		was, now string
		learned  bool
	}{{tokenA, tokenB, true}, {"3ms", "4ms", true}, {"3", "4", false}, {"approved", "rejected", false}} {
		r := newReplay(t, compare.Options{})
		r.msg.Learning = compare.LearnRandom
		if learned := r.calibrate(c.was, c.now) != nil; learned != c.learned {
			t.Errorf("%s and %s: learned is %v", c.was, c.now, learned)
		}
	}
}

func TestAUUIDThatDidNotVaryIsComparedExactly(t *testing.T) {
	learned := newReplay(t, compare.Options{}).calibrate(uuidA, uuidA)
	newReplay(t, compare.Options{}).using(learned).run(step{was: uuidA, now: uuidB, differs: "body"})
}

func TestAPlaceThatVariesMayNotBeStale(t *testing.T) {
	pair := func(a, b string) string { return `{"a":"` + a + `","b":"` + b + `"}` }
	was := pair(tokenA, tokenA)
	learned := newReplay(t, compare.Options{}).calibrate(was, pair(tokenB, tokenC))
	newReplay(t, compare.Options{}).using(learned).run(
		step{was: was, now: pair(tokenC, tokenB)},
		step{was: was, now: pair(tokenC, tokenA), differs: "body.b"},
	)
}

type generator func(*rand.Rand) string

func encoded(size int, encode func([]byte) string) generator {
	return func(r *rand.Rand) string {
		data := make([]byte, size)
		for i := range data {
			data[i] = byte(r.Uint32())
		}
		return encode(data)
	}
}

func drawn(length int, alphabet string) generator {
	return func(r *rand.Rand) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = alphabet[r.IntN(len(alphabet))]
		}
		return string(text)
	}
}

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
)

var generators = map[string]generator{
	"hex 12":       encoded(6, hex.EncodeToString),
	"hex 32":       encoded(16, hex.EncodeToString),
	"base32":       encoded(16, base32.StdEncoding.EncodeToString),
	"base36":       drawn(16, digits+lower),
	"base62":       drawn(12, digits+lower+strings.ToUpper(lower)),
	"digits":       drawn(20, digits),
	"base64url":    encoded(16, base64.RawURLEncoding.EncodeToString),
	"base64":       encoded(16, base64.StdEncoding.EncodeToString),
	"base64 long":  encoded(32, base64.StdEncoding.EncodeToString),
	"base64 whole": encoded(18, base64.StdEncoding.EncodeToString),
}

// In a context, @ is a token, ^ is the token escaped for a URL, and each Q stands in a part that is fixed.
var contexts = []string{
	`{"v":"@"}`,
	`{"v":"pay_liveQ_@"}`,
	`{"v":"Qa @, and Qb"}`,
	`{"v":"/listQ?cursor=^&pageQ=2"}`,
	`{"v":"/filesQ/^/editQ"}`,
	`{"v":"/filesQ/^.pngQ"}`,
	`{"v":"Qv1.@.Qx"}`,
	`{"v":"pbkdf2Q$600$@$Q"}`,
	`{"next":"/xQ?after=^","cursor":"@"}`,
	"X-Policy: srcQ 'nonce-@' Qself\n\n",
	html(`<input name=Qa value="@"><script>goQ("@")</script>`),
}

func fill(context, token string) string {
	return strings.NewReplacer("@", token, "^", url.QueryEscape(token)).Replace(context)
}

// After a calibration on two runs, a third passes, a later request has its token, and any other change fails.
func TestRandomTokens(t *testing.T) {
	const rounds = 60
	for name, generate := range generators {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			for _, context := range contexts {
				for range rounds {
					err := checkTokens(t, context, generate(random), generate(random), generate(random))
					if err != nil {
						t.Error(err)
						break
					}
				}
			}
		})
	}
}

// Django shows the first six characters of a password's hash, which are too few to bind.
func TestAMaskedHashVaries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	generate := drawn(6, digits+lower+strings.ToUpper(lower)+"+/")
	masked := func() string { return "hash: " + generate(random) + "******" }
	const rounds, allowed = 1000, 5 // two such short values can have a symbol in one place by chance
	failed := 0
	for range rounds {
		was := masked()
		learned := newReplay(t, compare.Options{}).calibrate(was, masked())
		if newReplay(t, compare.Options{}).using(learned).differs(was, masked()) != "" {
			failed++
		}
	}
	if failed > allowed {
		t.Errorf("%d of %d failed", failed, rounds)
	}
}

func checkTokens(t *testing.T, context, recorded, calibrated, live string) error {
	was, now := fill(context, recorded), fill(context, live)
	learned := newReplay(t, compare.Options{}).calibrate(was, fill(context, calibrated))
	r := newReplay(t, compare.Options{}).using(learned)
	if learned == nil || r.differs(was, now) != "" {
		return fmt.Errorf("%q, calibrated with %s, fails with %s", was, calibrated, live)
	}
	if err := checkSubstitution(r.values.NewDraft(), recorded, live); err != nil {
		return fmt.Errorf("%q, calibrated with %s: %w", was, calibrated, err)
	}
	for i := range context {
		if context[i] != 'Q' {
			continue
		}
		changed := fill(context[:i]+"z"+context[i+1:], live)
		if newReplay(t, compare.Options{}).using(learned).differs(was, changed) == "" {
			return fmt.Errorf("%q, calibrated with %s, passes as %q", was, calibrated, changed)
		}
	}
	return nil
}

func checkSubstitution(d *fresh.Draft, recorded, live string) error {
	for _, request := range []string{"@", "/x?after=^", "v1.@"} {
		if got := d.Substitute(new(proto.Site), fill(request, recorded), false); got != fill(request, live) {
			return fmt.Errorf("sent %s for %s", got, fill(request, live))
		}
	}
	return nil
}

func FuzzOnlyEqualTextsMatch(f *testing.F) {
	f.Add("a 1.5ms /x/AbCdEfGhIjKlMnOpQ%2F=", "a 2s /x/%2BbCdEfGhIjKlMnOpq==")
	f.Add("id-"+uuidA+" 2026-03-10T12:00:17Z", "id-"+uuidA+" 2026-03-11T12:00:17Z")
	f.Add("ord_8f3a1c-thumb v1.2", "ord_77b2e0-thumb v1.25")
	f.Fuzz(func(t *testing.T, was, now string) {
		was, now = "A: b\n\n"+was, "A: b\n\n"+now
		result := newReplay(t, compare.Options{}).compare(was, now)
		accounted := len(result.Differences) + len(result.Excuses) + len(result.Redacted)
		if was != now && accounted == 0 {
			t.Error("they match for no reason")
		}
		if learned := newReplay(t, compare.Options{}).calibrate(was, now); learned != nil {
			newReplay(t, compare.Options{}).using(learned).run(step{was: was, now: now})
		}
	})
}

func TestAnOldUUIDIsComparedAmongNewOnes(t *testing.T) {
	list := func(a, b string) string { return `["` + a + `","` + b + `"]` }
	was := list(uuidA, uuidB)
	learned := newReplay(t, compare.Options{}).calibrate(was, list(uuidA, uuidC))
	newReplay(t, compare.Options{}).using(learned).run(step{was: was, now: list(uuidA, uuidD)})
	newReplay(t, compare.Options{}).using(learned).run(step{was: was, now: list(uuidC, uuidD), differs: "body[0]"})
}

func TestWhatIsLeftOfARateLimitIsNoAmount(t *testing.T) {
	for _, name := range []string{"X-RateLimit-Remaining", "X-Rate-Limit-Remaining"} {
		if newReplay(t, compare.Options{}).calibrate(name+": 97\n\n", name+": 94\n\n") == nil {
			t.Errorf("%s was not learned", name)
		}
	}
}

func TestTwoResourcesMayShareAnETag(t *testing.T) {
	tagged := func(tag string) string { return `ETag: "` + tag + "\"\n\n" }
	r := newReplay(t, compare.Options{})
	if r.calibrate(tagged(tokenA), tagged(tokenC)) == nil || r.calibrate(tagged(tokenB), tagged(tokenC)) == nil {
		t.Error("the second was not learned")
	}
}

func TestADoubtfulResponseMayVaryAsAnEarlierOneDid(t *testing.T) {
	var learner baseline.Learner
	r := newReplay(t, compare.Options{})
	r.msg.HasVaried = func(f baseline.Finding) bool { return learner.HasFound("GET /", f) }
	r.msg.Learning = compare.LearnAll
	learner.Add("GET /", r.compare(`{"load":1,"n":1,"l":["a","b"]}`, `{"load":2,"n":1,"l":["b","a"]}`).Findings)
	r.msg.Learning = compare.LearnRandom
	r.run(
		step{was: `{"load":3,"n":1,"l":["c","d"]}`, now: `{"load":4,"n":1,"l":["d","c"]}`},
		step{was: `{"load":3,"n":5}`, now: `{"load":4,"n":6}`, differs: "body.n"},
		step{was: "X-Runtime: 0.8338\n\n", now: "X-Runtime: 0.5531\n\n"},
		step{was: "X-Total: 8\n\n", now: "X-Total: 5\n\n", differs: "header.x-total"},
	)
}
