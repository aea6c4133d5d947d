package secret

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Shape is what a recording tells of a secret's form. It is enough to make a stand-in, and no help to a guess beyond
// that.
type Shape struct {
	Length int  // in characters, with the prefix and the separators
	Random bool // see [LooksRandom]
	// Classes has a mark for each class of character that is present: a for lower case, A for upper case, 0 for digits,
	// ! for symbols, _ for spaces and u for the rest. It is set only if Alphabet is empty.
	Classes  string
	Alphabet Alphabet
	// Prefix is a well-known public start, such as sk_live_, or the [HashScheme] of a hash.
	Prefix string
	// Costs is [HashCosts] of a hash that has no scheme.
	Costs string
	// Layout gives the separators after the prefix, with the lengths of the runs between them, such as 3-2-4.
	Layout string
}

// An Alphabet names the characters of a token, or its standard form.
type Alphabet string

// The alphabets.
const (
	Hex       Alphabet = "hex"
	UpperHex  Alphabet = "upper-hex"
	Base32    Alphabet = "base32"
	Base64    Alphabet = "base64"
	Base64URL Alphabet = "base64url"
	UUID      Alphabet = "uuid"
	Card      Alphabet = "card" // digits that pass the Luhn check
	Number    Alphabet = "number"
	Boolean   Alphabet = "boolean"
)

// PasswordShape returns a shape that has only the length and the classes of character of a value.
func PasswordShape(value string) Shape {
	return Shape{Length: utf8.RuneCountInString(value), Random: LooksRandom(value), Classes: classesOf(value).marks()}
}

// StoredShape returns the shape of a value that a database holds, which may be a password in clear.
func StoredShape(value string) Shape {
	const longestJudged = 256
	switch {
	case HashScheme(value) != "", HashCosts(value) != "":
	case len(value) < longRandom:
		return PasswordShape(value)
	case !utf8.ValidString(value):
		return Shape{Length: len(value), Random: isVaried(value), Classes: alphanumeric.marks()}
	case len(value) > longestJudged:
		shape := PasswordShape(value[:longestJudged])
		shape.Length = utf8.RuneCountInString(value)
		return shape
	}
	return ShapeOf(value)
}

// SignatureShape returns the shape of a JWT's signature.
func SignatureShape(signature string) Shape {
	return Shape{Length: len(signature), Random: LooksRandom(signature), Alphabet: Base64URL}
}

// LiteralShape returns the shape of a JSON number or boolean, given its spelling.
func LiteralShape(literal string) Shape {
	if literal == "true" || literal == "false" {
		return Shape{Alphabet: Boolean} // a length would give it away
	}
	shape := Shape{Length: len(literal), Alphabet: Number}
	if classesOf(literal) == digit && isCardNumber(literal) {
		shape.Alphabet = Card
	}
	return shape
}

// publicPrefixes are the starts that vendors give their tokens, and frameworks their signed cookies. A longer one comes
// before any that it starts with.
var publicPrefixes = strings.Fields(`sk_live_ sk_test_ pk_live_ pk_test_ rk_live_ rk_test_ whsec_ tok_
	sk-ant- sk-proj- sk- ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gta_ gto_ xoxb- xoxp- xoxa- xapp-
	AKIA ASIA AIza ya29. SG. npm_ pypi- hf_ shpat_ dop_v1_ hvs. s:`)

// IsDistinctPrefix reports whether a [Shape.Prefix] is too long for a random token to have started with it by chance.
func IsDistinctPrefix(prefix string) bool {
	return len(prefix) > len("sk-") || strings.Contains(prefix, "$")
}

// maxSeparators bounds a layout.
const maxSeparators = 16

// ShapeOf returns the shape of a value that is not known to be a password.
func ShapeOf(value string) Shape {
	if scheme := HashScheme(value); scheme != "" {
		return hashShape(scheme, value)
	}
	shape := PasswordShape(value)
	shape.Costs = HashCosts(value)
	body := value
	for _, prefix := range publicPrefixes {
		if rest, ok := strings.CutPrefix(value, prefix); ok && rest != "" {
			shape.Prefix = prefix
			body = rest
			break
		}
	}
	classes := classesOf(body)
	shape.Classes = classes.marks()
	// Unless it is plainly a token or a number it may be a password, whose symbols would help to guess it.
	isToken := shape.Random && len(value) >= longRandom || classes&(lower|upper) == 0
	if !isToken || strings.ContainsFunc(body, isForeignToTokens) {
		return shape
	}
	inAlphabet := alphabetSymbols(body)
	layout, characters := layoutOf(body, inAlphabet)
	if len(body)-len(characters) > maxSeparators || characters == "" {
		return shape
	}
	if characters != body {
		shape.Layout = layout
	}
	shape.Alphabet = alphabetOf(characters, shape.Layout)
	shape.Classes = ""
	if shape.Alphabet == "" {
		shape.Classes = classesOf(characters).marks()
	}
	return shape
}

func isForeignToTokens(r rune) bool { return notAlnum(r) && !strings.ContainsRune("-_.:=|~+/ ", r) }

// alphabetSymbols returns the symbols that are part of a token's alphabet, and so are no separators.
func alphabetSymbols(token string) string {
	switch {
	case classesOf(token)&(lower|upper) != lower|upper:
		return ""
	case strings.ContainsAny(token, "+/"):
		return "+/"
	}
	return "-_"
}

// layoutOf returns the layout of a token, and its characters without the separators.
func layoutOf(token, inAlphabet string) (layout, characters string) {
	var marks, kept []byte
	run := 0
	endRun := func() {
		if run > 0 {
			marks = strconv.AppendInt(marks, int64(run), 10)
		}
		run = 0
	}
	inWords := true // as in the start of acme_live_x7Gq
	for i, r := range token {
		endsWord := inWords && r == '_' && run >= 2
		inWords = inWords && (classOf(r) == lower || endsWord)
		if !notAlnum(r) || strings.ContainsRune(inAlphabet, r) && !endsWord {
			kept = append(kept, token[i])
			run++
			continue
		}
		endRun()
		marks = append(marks, token[i])
	}
	endRun()
	return string(marks), string(kept)
}

const uuidLayout = "8-4-4-4-12"

// alphabetOf returns the alphabet of a token's characters, or "" if their classes describe them best.
func alphabetOf(characters, layout string) Alphabet {
	classes := classesOf(characters)
	switch {
	case layout == uuidLayout && isHex(characters) && classes&upper == 0:
		return UUID
	case classes == digit && isCardNumber(characters):
		return Card
	case classes == digit:
		return ""
	case isHex(characters) && classes&upper == 0:
		return Hex
	case isHex(characters):
		return UpperHex
	case strings.Trim(characters, alphabetCharacters[Base32]) == "":
		return Base32
	case strings.ContainsAny(characters, "-_"):
		return Base64URL
	case strings.ContainsAny(characters, "+/"), strings.HasSuffix(layout, "="):
		return Base64
	}
	return ""
}

func isCardNumber(digits string) bool {
	last := len(digits) - 1
	return 13 <= len(digits) && len(digits) <= 19 && luhnDigit(digits[:last]) == digits[last]
}

// luhnDigit returns the check digit that follows the given digits.
func luhnDigit(digits string) byte {
	sum := 0
	for i := range len(digits) {
		n := int(digits[len(digits)-1-i] - '0')
		if i%2 == 0 {
			n = n*2%10 + n*2/10
		}
		sum += n
	}
	return byte('0' + (10-sum%10)%10)
}

// String describes the shape in words, such as "40 random characters (hex)".
func (s Shape) String() string {
	switch s.Alphabet {
	case Boolean, Number:
		return "a " + string(s.Alphabet)
	case UUID:
		return "a UUID"
	case Card:
		return "a card number"
	}
	if s == (Shape{}) {
		return "unknown"
	}
	noun := "characters"
	if s.Random {
		noun = "random characters"
	} else if s.Length == 1 {
		noun = "character"
	}
	details := parseClasses(s.Classes).names()
	if s.Alphabet != "" {
		details = append(details, string(s.Alphabet))
	}
	if s.Prefix != "" {
		details = append(details, "after "+s.Prefix)
	}
	return fmt.Sprintf("%d %s (%s)", s.Length, noun, strings.Join(details, ", "))
}
