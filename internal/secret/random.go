package secret

import (
	"math"
	"strings"
	"time"
)

// LooksRandom weighs two explanations of a text's letters and digits: that each was drawn evenly from an alphabet, or
// that a person wrote words and numbers. The evidence is the logarithm of the ratio of the two likelihoods, in bits. A
// random text shows n bits for being written at most once in 2^n times, however crude the model of writing is. So a
// long text counts as random unless it shows many such bits, and a short one only if it shows the opposite.
const (
	shortestRandom = 10
	longRandom     = 16
	writtenBits    = 10 // a long text with this much evidence of writing is not random,
	stretchBits    = 22 // unless a stretch of it has this much evidence of chance
	separatorBits  = 3  // the evidence of writing in each separator
	shortBits      = 6  // the evidence of chance that a short text needs
)

// LooksRandom reports whether text is long and random enough to have been generated, as a session id or an API key is,
// or has such a part. Words, dates and sentences are not.
func LooksRandom(text string) bool {
	if len(text) < shortestRandom {
		return false
	}
	var alnum []byte
	for piece := range strings.FieldsFuncSeq(text, notAlnum) {
		if len(piece) >= longRandom && isRandomPiece(piece) {
			return true
		}
		alnum = append(alnum, piece...)
	}
	classes := classesOf(string(alnum))
	switch {
	case len(alnum) < shortestRandom, isTimestamp(text), !isVaried(string(alnum)):
		return false
	case classes == digit:
		return len(alnum) >= longRandom
	case isHex(string(alnum)):
		return true
	case classes == lower && len(alnum) < longRandom:
		return false // so few letters cannot be told from a name
	}
	total, stretch := evidenceOfChance(text)
	isProse := strings.ContainsAny(text, " @") || classesOf(text)&nonASCII != 0
	if len(text) < longRandom || isProse {
		return total >= shortBits || stretch >= stretchBits
	}
	return total > -writtenBits || stretch >= stretchBits
}

// isRandomPiece judges a long run of letters and digits apart from the words around it, which may have another case.
func isRandomPiece(piece string) bool {
	if !isVaried(piece) {
		return false
	}
	if isHex(piece) {
		return true
	}
	total, _ := evidenceOfChance(piece)
	return total > -writtenBits
}

func isTimestamp(text string) bool {
	_, err := time.Parse(time.DateOnly, text[:len(time.DateOnly)])
	return err == nil && strings.Trim(text, "0123456789-+:. TZ") == ""
}

func notAlnum(r rune) bool { return classOf(r)&alphanumeric == 0 }

func isHex(text string) bool {
	return strings.Trim(text, "0123456789abcdef") == "" || strings.Trim(text, "0123456789ABCDEF") == ""
}

// isVaried rules out fillers such as "xxxxxxxx" and "00000000".
func isVaried(text string) bool {
	const enough = 5
	var seen [256]bool
	distinct := 0
	for i := 0; i < len(text) && distinct < enough; i++ {
		if !seen[text[i]] {
			seen[text[i]] = true
			distinct++
		}
	}
	return distinct == enough
}

// evidenceOfChance returns the bits that speak for chance in all of text, and in the stretch of it that has the most.
func evidenceOfChance(text string) (total, best float64) {
	classes := classesOf(text) & alphanumeric
	isBase64 := classes == alphanumeric // or may be, and then symbols come by chance too
	bitsPerCharacter := math.Log2(float64(len(classes.characters())))
	var (
		stretch        float64
		previous       rune
		followsCapital bool // whether the character before previous is a capital
	)
	for _, r := range text {
		if notAlnum(r) {
			previous = 0
			if !isBase64 {
				total -= separatorBits
			}
			continue
		}
		bits := writingCost(previous, r, followsCapital) - bitsPerCharacter
		total += bits
		stretch = max(0, stretch+bits)
		best = max(best, stretch)
		followsCapital = classOf(previous) == upper
		previous = r
	}
	return total, best
}

// writingCost returns how surprising r is after previous in what people write, in bits. At a word's start previous
// is 0.
func writingCost(previous, r rune, followsCapital bool) float64 {
	var next struct{ lower, upper, digit float64 }
	before := classOf(previous)
	switch {
	case before == lower:
		next.lower, next.upper, next.digit = 0.91, 0.06, 0.03
	case before == upper && followsCapital:
		next.lower, next.upper, next.digit = 0.05, 0.91, 0.04
	case before == upper:
		next.lower, next.upper, next.digit = 0.72, 0.25, 0.03
	case before == digit:
		next.lower, next.upper, next.digit = 0.07, 0.07, 0.86
	default:
		next.lower, next.upper, next.digit = 0.6, 0.25, 0.15
	}
	class := classOf(r)
	if class == digit {
		return -math.Log2(next.digit / 10)
	}
	share := next.lower
	if class == upper {
		share = next.upper
	}
	row := wordStart
	if before == upper || before == lower && class == lower {
		row = int(previous|0x20) - 'a'
	}
	return letterCosts[row][(r|0x20)-'a'] - math.Log2(share)
}

// letterWeights is roughly how often each letter occurs in a thousand letters of English.
var letterWeights = [26]float64{
	80, 18, 38, 38, 120, 20, 22, 35, 72, 4, 10, 45, 28, 68, 72, 27, 3, 68, 68, 82, 32, 12, 15, 5, 17, 3,
}

// usualAfter lists the letters that usually follow each letter in a word.
var usualAfter = [26]string{
	"bcdfgiklmnprstuvwxy", "aeiloruy", "acehiklortuy", "adeimorsuy", "abcdefglmnpqrstvwxy", "aefilortuy", "aeghilnorsu",
	"aeiotu", "abcdefglmnoprstvxz", "aeosu", "aeisy", "adeilostuy", "abeimopsuy", "acdefgiknostuvy",
	"bcdfgiklmnoprstuvw", "aehiloprstu", "u", "acdegikmnorstuvy", "acehikopstuwy", "aehiorstuy", "abcdegilmnprst",
	"aeio", "aehinors", "aceipt", "elmnopst", "aeioz",
}

// wordStart is the row of letterCosts for the first letter of a word.
const wordStart = 26

// letterCosts holds the bits of each letter after each other one.
var letterCosts = func() (costs [wordStart + 1][26]float64) {
	const unusual = 0.05
	for row := range costs {
		weights := letterWeights
		sum := 0.0
		for i := range weights {
			if row != wordStart && !strings.ContainsRune(usualAfter[row], rune('a'+i)) {
				weights[i] *= unusual
			}
			sum += weights[i]
		}
		for i, weight := range weights {
			costs[row][i] = math.Log2(sum / weight)
		}
	}
	return costs
}()
