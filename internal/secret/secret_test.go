package secret

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func draw(r *rand.Rand, alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

func TestGeneratedTokensLookRandom(t *testing.T) {
	const trials = 4000
	r := rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{
		digit.characters(), alphabetCharacters[Hex], alphabetCharacters[UpperHex], alphabetCharacters[Base32],
		lower.characters(), (lower | digit).characters(), (lower | upper).characters(), alphanumeric.characters(),
		alphanumeric.characters() + "-_", alphanumeric.characters() + "+/",
	} {
		for _, form := range []struct {
			prefix         string
			length, misses int
		}{{"", 16, 4}, {"", 22, 1}, {"", 32, 0}, {"sk_test_", 24, 4}, {"session-", 32, 0}} {
			var missed []string
			for range trials {
				if token := form.prefix + draw(r, alphabet, form.length); !LooksRandom(token) {
					missed = append(missed, token)
				}
			}
			if len(missed) > form.misses {
				t.Errorf("%+v of %s: %d missed, such as %s", form, alphabet, len(missed), missed[0])
			}
		}
	}
}

func TestWritingDoesNotLookRandom(t *testing.T) {
	for _, text := range []string{
		"", "viewer", "tok_visa", "en-GB", "Your session has expired, please sign in again.", "2026-12-31T03:18:38Z",
		"America/Argentina/Buenos_Aires", "correct-horse-battery-staple", "ann.lee@example.com", "administrator2024",
		"ThisIsMyPassword123", "application/json", "read:user write:repo", "https://accounts.example.com/login",
		"xxxxxxxxxxxxxxxxxxxx", "4242424242424242", "1767151118", "ROLE_ADMINISTRATOR", "client_credentials",
		"Summer2024!", "password123", "tok_chargeDeclinedInsufficientFunds", "urn:ietf:params:oauth:grant-type",
		"Thu, 31 Dec 2026 03:18:38 GMT", "Überweisung für März", "write:repository", "2026-12-31 03:18:38.123456",
	} {
		if LooksRandom(text) {
			t.Errorf("%q looks random", text)
		}
	}
}

func TestAStandInHasTheShapeOfItsSecret(t *testing.T) {
	for _, c := range []struct {
		shape   Shape
		pattern string
	}{
		{ShapeOf("9f86d081884c7d659a2feaa0c55ad015"), `[0-9a-f]{32}`},
		{ShapeOf("9F86D081884C7D659A2F"), `[0-9A-F]{20}`},
		{ShapeOf("3b241101-e2bb-4255-8caf-4136c566a962"),
			`[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`},
		{ShapeOf("sk_test_Zk3vQ8xLm2Tq9Xw7Rb"), `sk_test_[a-zA-Z0-9]{18}`},
		{ShapeOf("acme_live_Zk3vQ8xLm2-q9Xw7Rb"), `\w{4}_\w{4}_[\w-]{18}`},
		{ShapeOf("s:Zk3vQ8xLm2Tq9Xw7Rb.m2Tq9X/7"), `s:\w{18}\.\w{8}`},
		{ShapeOf("Zk3vQ8xLm2Tq9Xw7Rb+m2w=="), `\w{21}[AQgw]==`},
		{ShapeOf("123-45-6789"), `\d{3}-\d\d-\d{4}`},
		{ShapeOf("4242 4242 4242 4242"), `4\d{3} \d{4} \d{4} \d{4}`},
		{ShapeOf("open sesame"), `[a-z] [a-z]{9}`},
		{PasswordShape("Tr0ub4dor&3"), `[a-z][A-Z]\d![a-zA-Z0-9]{7}`},
		{PasswordShape("9f86d081-884c7d659a2f"), `[a-z]\d![a-z0-9]{18}`},
		{PasswordShape("größe"), `[a-z]é[a-z]{3}`},
		{ShapeOf("x7#Kp2$vL9qWz3Rt8b"), `[a-z][A-Z]\d![a-zA-Z0-9]{14}`},
		{PasswordShape("0042"), `\d{4}`},
		{LiteralShape("4711"), `[1-9]\d{3}`},
		{SignatureShape(strings.Repeat("a", 43)), `\w{42}[AQgw]`},
		{Shape{}, `\w{32}`},
	} {
		seen := map[string]bool{}
		pattern := regexp.MustCompile("^" + c.pattern + "$")
		for n := range 300 {
			info := Info{Label: fmt.Sprint("cred", n+1), Shape: c.shape}
			text := StandIn("0123456789ab", info)
			if !pattern.MatchString(text) || seen[text] || text != StandIn("0123456789ab", info) {
				t.Fatalf("%+v: %q is repeated, changes or is not %s", info, text, c.pattern)
			}
			seen[text] = true
			if c.shape.Alphabet == Card && !isCardNumber(strings.ReplaceAll(text, " ", "")) {
				t.Fatalf("%s fails the Luhn check", text)
			}
		}
	}
	signature := StandIn("a", Info{Label: "cred1", Kind: JWT, Shape: SignatureShape(strings.Repeat("a", 342))})
	if plain, err := base64.RawURLEncoding.Strict().DecodeString(signature); len(plain) != 256 {
		t.Errorf("the signature has %d bytes: %v", len(plain), err)
	}
	if text := StandIn("a", Info{Label: "cred1", Kind: JWT, Shape: SignatureShape("")}); text != "" {
		t.Errorf("an unsigned token gets the signature %s", text)
	}
	if !isCardNumber("378282246310005") || isCardNumber("4242424242424241") {
		t.Error("the Luhn check is wrong")
	}
}

func TestAnEditedShapeGivesABoundedStandIn(t *testing.T) {
	for _, shape := range []Shape{
		{Length: -1}, {Length: 1 << 40}, {Layout: "99999999999999999999-5"}, {Alphabet: Card, Layout: "--"},
		{Alphabet: UUID, Length: 3}, {Alphabet: "new", Length: 2, Prefix: "long"}, {Alphabet: Card, Layout: "é"},
	} {
		if text := StandIn("a", Info{Label: "cred1", Shape: shape}); len(text) > maxStandIn+1 {
			t.Errorf("%+v gives %d bytes", shape, len(text))
		}
	}
}

func TestASealOpensOnlyUnderItsKeyRecordingAndLabel(t *testing.T) {
	key := NewKey()
	info := Info{Label: "cred1", Sealed: key.Keyring("a").Seal("cred1", "viewer")}
	if plain, err := key.Keyring("a").Open(info); plain != "viewer" {
		t.Errorf("got %q, %v", plain, err)
	}
	for _, c := range []struct {
		keyring *Keyring
		info    Info
	}{
		{key.Keyring("b"), info}, {NewKey().Keyring("a"), info}, {key.Keyring("a"), Info{Label: "cred1"}},
		{key.Keyring("a"), Info{Label: "cred2", Sealed: info.Sealed}}, {key.Keyring("a"), Info{Sealed: "AA"}},
	} {
		if plain, err := c.keyring.Open(c.info); err == nil {
			t.Errorf("%+v opens as %q", c.info, plain)
		}
	}
}
