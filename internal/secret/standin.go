package secret

import (
	"crypto/sha256"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

var alphabetCharacters = map[Alphabet]string{
	Hex:      "0123456789abcdef",
	UpperHex: "0123456789ABCDEF",
	UUID:     "0123456789abcdef",
	Base32:   "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
	// Letters and digits are valid in both kinds of base64, and need no escape anywhere.
	Base64:    alphanumeric.characters(),
	Base64URL: alphanumeric.characters(),
	Card:      digit.characters(),
	Number:    digit.characters(),
}

// genericShape is for a label of which nothing is known.
var genericShape = Shape{Length: 32, Random: true, Classes: alphanumeric.marks()}

// maxStandIn bounds the length that a recording, which may have been edited, can ask for.
const maxStandIn = 1 << 20

// StandIn makes up a value in the shape of a secret. It is the same each time, and differs between the labels of a
// recording as long as their shape has enough values. For a JWT it is only a signature. For a JSON number it is a
// number, and for a boolean it is false.
func StandIn(recordingID string, info Info) string {
	shape := info.Shape
	switch {
	case shape.Alphabet == Boolean:
		return "false"
	case shape == Shape{} && info.At != "":
		shape = Shape{Length: 6, Alphabet: Number}
	case shape == Shape{}:
		shape = genericShape
	}
	text := fill(shape.positions(), recordingID, info.Label)
	if shape.Alphabet == Card && text != "" {
		last := len(text) - 1
		digits := strings.Join(strings.FieldsFunc(text[:last], notAlnum), "")
		text = text[:last] + string(luhnDigit(digits))
	}
	return shape.Prefix + text
}

// fill chooses one of the characters of each position.
//
// Chance alone would give two short secrets the same stand-in too often. So the last positions spell the label's
// number, each shifted by an amount that depends only on the recording.
func fill(positions []string, recordingID, label string) string {
	const numbers = 1 << 15
	own := generator(recordingID + " " + label)
	shared := generator(recordingID)
	number, err := strconv.Atoi(strings.TrimPrefix(label, "cred"))
	if err != nil || number < 0 || number >= numbers {
		number = own.IntN(numbers)
	}
	chosen := make([]rune, len(positions))
	spelled := 1
	for i, position := range slices.Backward(positions) {
		choices := []rune(position)
		n := own.IntN(len(choices))
		if spelled < numbers {
			n = (number/spelled + shared.IntN(len(choices))) % len(choices)
			spelled *= len(choices)
		}
		chosen[i] = choices[n]
	}
	return string(chosen)
}

func generator(seed string) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256([]byte("reprise stand-in " + seed))))
}

// positions returns, for each character after the prefix, the characters that may stand there.
func (s Shape) positions() (positions []string) {
	layout := s.Layout
	if layout == "" {
		layout = strconv.Itoa(max(0, s.Length-len(s.Prefix)))
	}
	for layout != "" {
		rest := strings.TrimLeft(layout, digit.characters())
		if rest == layout {
			positions = append(positions, layout[:1])
			layout = layout[1:]
			continue
		}
		n, _ := strconv.Atoi(layout[:len(layout)-len(rest)]) // one that is too great gives the greatest int
		positions = append(positions, s.run(max(0, min(n, maxStandIn-len(positions))))...)
		layout = rest
	}
	switch {
	case len(positions) == 0:
	case s.Alphabet == UUID && len(positions) == len("00000000-0000-4000-8000-000000000000"):
		positions[14] = "4"
		positions[19] = "89ab"
	case s.Alphabet == Card:
		positions[0] = "4"
		positions[len(positions)-1] = "0" // the check digit takes its place
	case s.Alphabet == Number:
		positions[0] = "123456789"
	}
	return positions
}

// run returns the positions of n characters between separators.
func (s Shape) run(n int) []string {
	if n == 0 {
		return nil
	}
	if characters, ok := alphabetCharacters[s.Alphabet]; ok {
		positions := slices.Repeat([]string{characters}, n)
		if (s.Alphabet == Base64 || s.Alphabet == Base64URL) && n%4 != 0 {
			positions[n-1] = "AQgw" // a strict decoder wants the bits that are left over to be zero
		}
		return positions
	}
	classes := parseClasses(s.Classes)
	if classes == 0 {
		classes = alphanumeric
	}
	filler := classes & alphanumeric
	if filler == 0 {
		filler = classes
	}
	// Each class comes once at the start, so that a policy finds it.
	positions := slices.Repeat([]string{filler.characters()}, n)
	copy(positions, classes.alphabets())
	if i := slices.Index(positions, " "); i == n-1 && n > 2 {
		positions[i], positions[1] = positions[1], positions[i] // a space at the end would be trimmed
	}
	return positions
}
