package pgvalue

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"
)

// Dates and timestamps count days and microseconds from the start of 2000. The largest and the smallest number stand
// for infinity and -infinity.
const (
	epoch         = 946_684_800 // in Unix seconds
	secondsPerDay = 86_400
	microsPerSec  = 1_000_000
)

func dateText(dst, src []byte, _ *time.Location) ([]byte, bool) {
	if len(src) != 4 {
		return dst, false
	}
	days := int32(be.Uint32(src))
	switch days {
	case math.MaxInt32:
		return append(dst, "infinity"...), true
	case math.MinInt32:
		return append(dst, "-infinity"...), true
	}
	t := time.Unix(epoch+int64(days)*secondsPerDay, 0).UTC()
	return appendEra(appendDate(dst, t), t), true
}

func dateBinary(dst []byte, text string) ([]byte, bool) {
	switch text {
	case "infinity":
		return be.AppendUint32(dst, math.MaxInt32), true
	case "-infinity":
		return be.AppendUint32(dst, 1<<31), true
	}
	s := newScanner(text)
	seconds := s.date()
	if s.take(" ") {
		s.offset() // JDBC adds one, which the server ignores
	}
	return be.AppendUint32(dst, uint32(seconds/secondsPerDay)), s.done()
}

func timestampCodec(zoned bool) *codec {
	return &codec{
		text: func(dst, src []byte, zone *time.Location) ([]byte, bool) {
			if len(src) != 8 {
				return dst, false
			}
			if !zoned {
				zone = nil
			}
			return appendTimestamp(dst, int64(be.Uint64(src)), zone), true
		},
		binary: func(dst []byte, text string) ([]byte, bool) {
			micros, ok := parseTimestamp(text, zoned)
			return be.AppendUint64(dst, uint64(micros)), ok
		},
	}
}

// appendTimestamp appends a timestamptz in zone, or a timestamp if zone is nil.
func appendTimestamp(dst []byte, micros int64, zone *time.Location) []byte {
	switch micros {
	case math.MaxInt64:
		return append(dst, "infinity"...)
	case math.MinInt64:
		return append(dst, "-infinity"...)
	}
	t := time.Unix(epoch+micros/microsPerSec, micros%microsPerSec*1000).UTC()
	if zone != nil {
		t = t.In(zone)
	}
	hour, minute, second := t.Clock()
	dst = append(appendDate(dst, t), ' ')
	dst = appendClock(dst, uint64(hour*3600+minute*60+second)*microsPerSec+uint64(t.Nanosecond()/1000))
	if zone != nil {
		_, offset := t.Zone()
		dst = appendOffset(dst, offset)
	}
	return appendEra(dst, t)
}

// parseTimestamp reads a timestamptz, which must have an offset, or a timestamp, whose offset is ignored.
func parseTimestamp(text string, zoned bool) (micros int64, ok bool) {
	switch text {
	case "infinity":
		return math.MaxInt64, true
	case "-infinity":
		return math.MinInt64, true
	}
	s := newScanner(text)
	seconds := s.date()
	s.require(s.take(" ") || s.take("T"))
	clock := s.clock()
	if zoned {
		seconds -= s.offset()
	} else if s.rest != "" {
		s.offset()
	}
	const limit = math.MaxInt64/microsPerSec - secondsPerDay
	s.require(-limit < seconds && seconds < limit && clock <= secondsPerDay*microsPerSec)
	return seconds*microsPerSec + clock, s.done()
}

// RespellTimestamp gives text of the form "2024-01-02 03:04:05.60Z" the server's spelling, and keeps its offset, which
// a column without a time zone would ignore. It returns any other text as it is.
func RespellTimestamp(text string) string {
	if len(text) < len("2000-01-01 00:00:00Z") || text[4] != '-' || text[10] != ' ' {
		return text
	}
	s := newScanner(text)
	seconds := s.date()
	s.require(s.take(" "))
	clock := s.clock()
	offset := s.offset()
	if !s.done() || clock >= secondsPerDay*microsPerSec {
		return text
	}
	return string(appendTimestamp(nil, (seconds-offset)*microsPerSec+clock, time.FixedZone("", int(offset))))
}

func timeText(dst, src []byte, _ *time.Location) ([]byte, bool) {
	if len(src) != 8 {
		return dst, false
	}
	return appendClock(dst, be.Uint64(src)), true
}

func timeBinary(dst []byte, text string) ([]byte, bool) {
	s := newScanner(text)
	clock := s.clock()
	if s.rest != "" {
		s.offset()
	}
	return be.AppendUint64(dst, uint64(clock)), s.done()
}

// timetzText reads a time and then its offset in seconds west of Greenwich.
func timetzText(dst, src []byte, _ *time.Location) ([]byte, bool) {
	if len(src) != 12 {
		return dst, false
	}
	return appendOffset(appendClock(dst, be.Uint64(src)), -int(int32(be.Uint32(src[8:])))), true
}

func timetzBinary(dst []byte, text string) ([]byte, bool) {
	s := newScanner(text)
	dst = be.AppendUint64(dst, uint64(s.clock()))
	dst = be.AppendUint32(dst, uint32(-s.offset()))
	return dst, s.done()
}

// intervalText reads microseconds, days and months. A positive part has a sign only after a negative one.
func intervalText(dst, src []byte, _ *time.Location) ([]byte, bool) {
	if len(src) != 16 {
		return dst, false
	}
	micros := int64(be.Uint64(src))
	months := int64(int32(be.Uint32(src[12:])))
	start := len(dst)
	afterNegative := false
	begin := func(n int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		afterNegative = n < 0
	}
	part := func(n int64, unit string) {
		if n == 0 {
			return
		}
		begin(n)
		dst = append(strconv.AppendInt(dst, n, 10), unit...)
		if n != 1 {
			dst = append(dst, 's')
		}
	}
	part(months/12, " year")
	part(months%12, " mon")
	part(int64(int32(be.Uint32(src[8:]))), " day")
	if micros == 0 && len(dst) > start {
		return dst, true
	}
	begin(micros)
	if micros < 0 {
		return appendClock(append(dst, '-'), -uint64(micros)), true
	}
	return appendClock(dst, uint64(micros)), true
}

func intervalBinary(dst []byte, text string) ([]byte, bool) {
	var micros, days, months int64
	s := scanner{rest: text, ok: text != ""}
	for s.ok && s.rest != "" {
		sign := s.sign()
		if word, _, _ := strings.Cut(s.rest, " "); strings.Contains(word, ":") {
			micros = sign * s.clock()
			break
		}
		n := sign * s.number(1, 10)
		switch {
		case s.take(" year"):
			months += 12 * n
		case s.take(" mon"):
			months += n
		default:
			s.require(s.take(" day"))
			days += n
		}
		s.take("s")
		s.take(" ")
	}
	s.require(days == int64(int32(days)) && months == int64(int32(months)))
	dst = be.AppendUint64(dst, uint64(micros))
	return be.AppendUint32(be.AppendUint32(dst, uint32(days)), uint32(months)), s.done()
}

func appendDate(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	if year <= 0 {
		year = 1 - year
	}
	dst = append(appendPadded(dst, year, 4), '-')
	dst = append(appendPadded(dst, int(month), 2), '-')
	return appendPadded(dst, day, 2)
}

func appendEra(dst []byte, t time.Time) []byte {
	if t.Year() <= 0 {
		return append(dst, " BC"...)
	}
	return dst
}

func appendClock(dst []byte, micros uint64) []byte {
	seconds := micros / microsPerSec
	dst = append(appendPadded(dst, int(seconds/3600), 2), ':')
	dst = append(appendPadded(dst, int(seconds/60%60), 2), ':')
	dst = appendPadded(dst, int(seconds%60), 2)
	if fraction := int(micros % microsPerSec); fraction != 0 {
		dst = bytes.TrimRight(appendPadded(append(dst, '.'), fraction, 6), "0")
	}
	return dst
}

func appendOffset(dst []byte, seconds int) []byte {
	sign := byte('+')
	if seconds < 0 {
		sign = '-'
		seconds = -seconds
	}
	dst = appendPadded(append(dst, sign), seconds/3600, 2)
	if seconds%3600 != 0 {
		dst = appendPadded(append(dst, ':'), seconds/60%60, 2)
	}
	if seconds%60 != 0 {
		dst = appendPadded(append(dst, ':'), seconds%60, 2)
	}
	return dst
}

// A scanner reads the parts of a date or a time. After an error its results mean nothing, and done returns false.
type scanner struct {
	rest string
	bc   bool
	ok   bool
}

func newScanner(text string) scanner {
	rest, bc := strings.CutSuffix(text, " BC")
	return scanner{rest: rest, bc: bc, ok: true}
}

func (s *scanner) done() bool { return s.ok && s.rest == "" }

func (s *scanner) require(condition bool) { s.ok = s.ok && condition }

func (s *scanner) take(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *scanner) sign() int64 {
	if s.take("-") {
		return -1
	}
	s.take("+")
	return 1
}

func (s *scanner) number(minDigits, maxDigits int) (n int64) {
	i := 0
	for ; i < min(len(s.rest), maxDigits) && allDigits(s.rest[i:i+1]); i++ {
		n = 10*n + int64(s.rest[i]-'0')
	}
	s.require(i >= minDigits)
	s.rest = s.rest[i:]
	return n
}

// date returns the start of a day, in seconds from the epoch.
func (s *scanner) date() int64 {
	year := int(s.number(4, 7))
	s.require(s.take("-") && year > 0)
	month := time.Month(s.number(2, 2))
	s.require(s.take("-"))
	day := int(s.number(2, 2))
	if s.bc {
		year = 1 - year
	}
	t := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	s.require(t.Month() == month && t.Day() == day)
	return t.Unix() - epoch
}

// clock returns microseconds.
func (s *scanner) clock() int64 {
	hours := s.number(2, 10)
	s.require(s.take(":"))
	minutes := s.number(2, 2)
	s.require(s.take(":"))
	seconds := s.number(2, 2)
	s.require(hours < math.MaxInt64/(3600*microsPerSec) && minutes < 60 && seconds < 60)
	var fraction int64
	if s.take(".") {
		before := len(s.rest)
		fraction = s.number(1, 6)
		for range 6 - (before - len(s.rest)) {
			fraction *= 10
		}
		s.rest = strings.TrimLeft(s.rest, "0")
	}
	return (hours*3600+minutes*60+seconds)*microsPerSec + fraction
}

// offset returns seconds east of Greenwich.
func (s *scanner) offset() int64 {
	if s.take("Z") {
		return 0
	}
	s.require(strings.HasPrefix(s.rest, "+") || strings.HasPrefix(s.rest, "-"))
	sign := s.sign()
	seconds := 3600 * s.number(1, 2)
	if s.take(":") {
		seconds += 60 * s.number(2, 2)
	}
	if s.take(":") {
		seconds += s.number(2, 2)
	}
	return sign * seconds
}
