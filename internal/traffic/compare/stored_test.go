package compare_test

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/value"
)

const (
	hashA = "$2b$12$" + tokenA + tokenB
	hashB = "$2b$12$" + tokenB + tokenC
	hexA  = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"
	hexB  = "2b0b822cd15d6c15b0f00a08e3b0c44298fc1c14"
)

// provenance has, for the fingerprint of each recorded secret, whether it is preexisting.
type provenance map[string]bool

func (p provenance) Recorded(fingerprint string) (recorded, preexisting bool) {
	preexisting, recorded = p[fingerprint]
	return recorded, preexisting
}

// MadeIn takes the statement being compared for the first to have each value that is not preexisting.
func (p provenance) MadeIn(fingerprint string, _ int) bool {
	preexisting, recorded := p[fingerprint]
	return recorded && !preexisting
}

// A write is a statement that has one secret, in the recording and now.
type write struct {
	kind     secret.Kind
	was, now string
	given    map[string]fresh.Secret // by label; the statement's is cred1
	others   provenance
	noKey    bool
	standIn  bool // in the request
	learning compare.Learning
	baseline *baseline.Baseline
}

func (w write) compare() compare.Result {
	opts := compare.Options{Values: fresh.NewTable(), Provenance: w.others, Display: compare.Display{ShowValues: true}}
	if !w.noKey {
		opts.Keyring = keyring
	}
	for label, s := range w.given {
		opts.Values.SetSecret(label, s)
	}
	info := secret.Info{Label: "cred1", Kind: w.kind, Shape: secret.StoredShape(w.was)}
	info.Fingerprint = keyring.Fingerprint(w.was)
	info.Sealed = keyring.Seal(info.Label, w.was)
	msg := compare.Message{Statement: true, Secrets: []secret.Info{info}, Learning: w.learning}
	msg.HasStandIn = w.standIn
	msg.Baseline = w.baseline.ForRoute("INSERT")
	params := func(text string) value.Value {
		cell := value.Record(value.Field{Key: "password", Value: value.Text(text)})
		return value.Record(value.Field{Key: "params", Value: value.List([]value.Value{cell})})
	}
	m := compare.NewMatcher(opts)
	m.Call(msg, params(labelled("$1")), params(w.now))
	return m.Result()
}

func (w write) verdict() string {
	result := w.compare()
	switch {
	case len(w.now) > 5 && strings.Contains(fmt.Sprint(result), w.now):
		return "leaked"
	case len(result.Differences) > 0:
		return "fails"
	case result.Unchecked != "":
		return "inconclusive"
	}
	return "passes"
}

func (w write) calibrate() *baseline.Baseline {
	w.learning = compare.LearnAll
	var learner baseline.Learner
	learner.Add("INSERT", w.compare().Findings)
	return must(learner.Baseline(""))
}

// signedState spells a session as Django does.
func signedState(json, second string) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	must(w.Write([]byte(json)))
	must(0, w.Close())
	return "." + base64.RawURLEncoding.EncodeToString(packed.Bytes()) + ":" + second + ":" + tokenA + second + tokenB
}

func TestSecretsInStatements(t *testing.T) {
	const stored, session, private = secret.Stored, secret.Session, secret.Private
	has := func(label, plain string, origin fresh.Origin) map[string]fresh.Secret {
		return map[string]fresh.Secret{label: {Plain: plain, Origin: origin}}
	}
	user := func(id, hash, second string) string {
		return signedState(`{"_auth_user_id":"`+id+`","_auth_user_hash":"`+hash+`"}`, second)
	}
	stable := write{kind: stored, was: hexA, now: hexA}.calibrate()
	for want, writes := range map[string]map[string]write{
		"passes": {
			"a new hash": {kind: stored, was: hashA, now: hashB},
			"a new hash with no scheme": {
				kind: stored, was: hexA + "$20000$" + hexB, now: hexB + "$20000$" + hexA,
			},
			"a new hash that was read too early": {
				kind: stored, was: hashA, now: hashB, given: has("cred1", hashA, fresh.Restored),
				others: provenance{keyring.Fingerprint(hashA): false},
			},
			"a new hash, and no key": {kind: stored, was: hashA, now: hashB, noKey: true},
			"a new key, with lines":  {kind: stored, was: tokenA + "\n" + tokenB, now: tokenB + "\n" + tokenC},
			"the hash that was read": {
				kind: stored, was: hashA, now: hashA, given: has("cred1", hashA, fresh.Restored),
			},
			"a stable hash": {kind: stored, was: hexA, now: hexA, baseline: stable},
			"a code that calibration saw change": {
				kind: stored, was: "493027", now: "118204", given: has("cred2", "118204", fresh.Issued),
				baseline: write{kind: stored, was: "493027", now: "720391"}.calibrate(),
			},
			"a session signed again": {
				kind: session, was: user("7", hexA, "1vzvl3"), now: user("7", hexB, "1vzvl4"),
			},
			"a gob in another order": {kind: session, was: "\xff\x01uid7\x02ann", now: "\xff\x02ann\x01uid7"},
			"the same private value": {kind: private, was: hexA, now: hexA},
		},
		"fails": {
			"the password in clear": {
				kind: stored, was: tokenA, now: tokenB, given: has("cred2", tokenB, fresh.StandIn),
			},
			"no hash":           {kind: stored, was: hashA, now: tokenB + tokenC + "1234567"},
			"a weaker cost":     {kind: stored, was: hashA, now: strings.Replace(hashB, "$12$", "$04$", 1)},
			"another algorithm": {kind: stored, was: hashA, now: "$1$salt" + tokenB + tokenC},
			"fewer rounds":      {kind: stored, was: hexA + "$20000$" + hexB, now: hexB + "$10000$" + hexA},
			"a shorter digest":  {kind: stored, was: hexA, now: hexB[:36]},
			"an empty one":      {kind: stored, was: hashA},
			"another user's, read": {
				kind: stored, was: hashA, now: hashB, given: has("cred2", hashB, fresh.Restored),
			},
			"another user's, unread": {
				kind: stored, was: hashA, now: hashB, others: provenance{keyring.Fingerprint(hashB): true},
			},
			"changed since it was read": {
				kind: stored, was: hashA, now: hashB, given: has("cred1", hashA, fresh.Restored),
			},
			"changed since a bulk read": {
				kind: stored, was: hashA, now: hashB, others: provenance{keyring.Fingerprint(hashA): true},
			},
			"not the one it made": {
				kind: stored, was: hashA, now: hashA, given: has("cred1", hashB, fresh.Issued),
			},
			"a stable hash changed": {kind: stored, was: hexA, now: hexB, baseline: stable},
			"a short one changed":   {kind: secret.Credential, was: "hunter22", now: "hunter23"},
			"another user's session": {
				kind: session, was: user("7", hexA, "1vzvl3"), now: user("8", hexB, "1vzvl4"),
			},
			"another user's UUID": {
				kind: session, was: user(uuidA, hexA, "1vzvl3"), now: user(uuidB, hexA, "1vzvl3"),
			},
			"another user's gob":    {kind: session, was: "\xff\x01uid7\x02ann", now: "\xff\x02ann\x01uid8"},
			"another private value": {kind: private, was: hexA, now: hexB},
		},
		"inconclusive": {
			"the hash of a stand-in": {kind: stored, was: hexA, now: hexB, baseline: stable, standIn: true},
			"a private value":        {kind: private, was: hexA, now: hexB, noKey: true},
			"a session": {
				kind: session, was: user("7", hexA, "1vzvl3"), now: user("8", hexB, "1vzvl4"), noKey: true,
			},
			"a stable hash": {kind: stored, was: hexA, now: hexB, baseline: stable, noKey: true},
		},
	} {
		for name, w := range writes {
			if got := w.verdict(); got != want {
				t.Errorf("%s %s, want that it %s", name, got, want)
			}
		}
	}
}

func TestACallMustPresentTheKeyThatItsRowGave(t *testing.T) {
	for now, differences := range map[string]int{tokenA: 0, tokenB: 1} {
		values := fresh.NewTable()
		values.SetSecret("cred1", fresh.Secret{Plain: tokenA, Origin: fresh.Restored})
		m := compare.NewMatcher(compare.Options{Values: values, Keyring: keyring})
		call := func(key string) value.Value {
			return must(value.ParseString(`{"header":{"authorization":"Bearer ` + key + `"}}`))
		}
		msg := compare.Message{Secrets: []secret.Info{describe("cred1", secret.Stored, tokenA)}}
		m.Call(msg, call(labelled("$1")), call(now))
		if m.Differences() != differences {
			t.Errorf("%s: got %v", now, m.Result().Differences)
		}
	}
}
