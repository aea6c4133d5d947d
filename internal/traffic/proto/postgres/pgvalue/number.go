package pgvalue

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

var be = binary.BigEndian

func intCodec(size int) *codec {
	return &codec{
		exact: true,
		text: func(dst, src []byte, _ *time.Location) ([]byte, bool) {
			if len(src) != size {
				return dst, false
			}
			n := int64(int8(src[0]))
			for _, b := range src[1:] {
				n = n<<8 | int64(b)
			}
			return strconv.AppendInt(dst, n, 10), true
		},
		binary: func(dst []byte, text string) ([]byte, bool) {
			n, err := strconv.ParseInt(text, 10, 8*size)
			for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
				dst = append(dst, byte(n>>shift))
			}
			return dst, err == nil
		},
	}
}

func uint32Text(dst, src []byte, _ *time.Location) ([]byte, bool) {
	if len(src) != 4 {
		return dst, false
	}
	return strconv.AppendUint(dst, uint64(be.Uint32(src)), 10), true
}

func uint32Binary(dst []byte, text string) ([]byte, bool) {
	n, err := strconv.ParseUint(text, 10, 32)
	return be.AppendUint32(dst, uint32(n)), err == nil
}

func floatCodec(bits int) *codec {
	return &codec{
		text: func(dst, src []byte, _ *time.Location) ([]byte, bool) {
			switch {
			case len(src) != bits/8:
				return dst, false
			case bits == 32:
				return appendFloat(dst, float64(math.Float32frombits(be.Uint32(src))), bits), true
			}
			return appendFloat(dst, math.Float64frombits(be.Uint64(src)), bits), true
		},
		binary: func(dst []byte, text string) ([]byte, bool) {
			const serversNaN = 0x7ff8 << 48 // Go's has another bit set
			f, err := strconv.ParseFloat(text, bits)
			if math.IsNaN(f) {
				f = math.Float64frombits(serversNaN)
			}
			if bits == 32 {
				return be.AppendUint32(dst, math.Float32bits(float32(f))), err == nil
			}
			return be.AppendUint64(dst, math.Float64bits(f)), err == nil
		},
	}
}

// appendFloat appends the shortest digits that identify f, with an exponent where the server uses one.
func appendFloat(dst []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	plainBelow := 15
	if bits == 32 {
		plainBelow = 6
	}
	scientific := strconv.AppendFloat(dst, f, 'e', -1, bits)
	exponent, _ := strconv.Atoi(string(scientific[bytes.LastIndexByte(scientific, 'e')+1:]))
	if -4 <= exponent && exponent < plainBelow {
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	// Go accepts digits that lie exactly between two floats, if they round to f. The server gives more.
	for exponent > 0 && isTie(string(scientific[len(dst):]), f, bits) {
		digits, _, _ := decimalDigits(string(scientific[len(dst):]))
		scientific = strconv.AppendFloat(dst, f, 'e', len(digits), bits)
	}
	return scientific
}

func isTie(text string, f float64, bits int) bool {
	exact, _ := new(big.Rat).SetString(text)
	here := new(big.Rat).SetFloat64(f)
	towards := math.Inf(exact.Cmp(here))
	next := math.Nextafter(f, towards)
	if bits == 32 {
		next = float64(math.Nextafter32(float32(f), float32(towards)))
	}
	return !math.IsInf(next, 0) && exact.Add(exact, exact).Cmp(here.Add(here, new(big.Rat).SetFloat64(next))) == 0
}

// A numeric is four 16-bit words and then its digits in base 10000: how many digits, the power of the first, the sign,
// and how many decimal places to show.
const (
	numericPositive = 0x0000
	numericNegative = 0x4000
	numericNaN      = 0xc000
	numericInfinity = 0xd000
	numericMinusInf = 0xf000
	maxNumericScale = 0x3fff
	// maxPadding bounds the zeros that a few bytes can stand for, so that a value's text is never far larger than it.
	maxPadding = 1000
)

func numericText(dst, src []byte, _ *time.Location) ([]byte, bool) {
	if len(src) < 8 || len(src) != 8+2*int(be.Uint16(src)) {
		return dst, false
	}
	weight := int(int16(be.Uint16(src[2:])))
	scale := int(be.Uint16(src[6:]))
	digits := src[8:]
	switch be.Uint16(src[4:]) {
	case numericNaN:
		return append(dst, "NaN"...), true
	case numericInfinity:
		return append(dst, "Infinity"...), true
	case numericMinusInf:
		return append(dst, "-Infinity"...), true
	case numericNegative:
		dst = append(dst, '-')
	case numericPositive:
	default:
		return dst, false
	}
	if 4*max(weight, 0)+scale > 2*len(digits)+maxPadding {
		return dst, false
	}
	valid := true
	digit := func(i int) int {
		if i < 0 || 2*i >= len(digits) {
			return 0
		}
		d := int(be.Uint16(digits[2*i:]))
		valid = valid && d < 10000
		return d
	}
	first := 0
	for first < weight && digit(first) == 0 {
		first++
	}
	dst = strconv.AppendInt(dst, int64(digit(min(first, weight))), 10)
	for i := first + 1; i <= weight; i++ {
		dst = appendPadded(dst, digit(i), 4)
	}
	if scale == 0 {
		return dst, valid
	}
	dst = append(dst, '.')
	end := len(dst) + scale
	for i := weight + 1; len(dst) < end; i++ {
		dst = appendPadded(dst, digit(i), 4)
	}
	return dst[:end], valid
}

func numericBinary(dst []byte, text string) ([]byte, bool) {
	header := func(count, weight, sign, scale int) {
		for _, word := range [...]int{count, weight, sign, scale} {
			dst = be.AppendUint16(dst, uint16(word))
		}
	}
	const infinitysScale = 32 // what the server sends, though it means nothing
	switch text {
	case "NaN":
		header(0, 0, numericNaN, 0)
		return dst, true
	case "Infinity":
		header(0, 0, numericInfinity, infinitysScale)
		return dst, true
	case "-Infinity":
		header(0, 0, numericMinusInf, infinitysScale)
		return dst, true
	}
	sign := numericPositive
	if strings.HasPrefix(text, "-") {
		sign = numericNegative
	}
	digits, point, ok := decimalDigits(text)
	scale := max(len(digits)-point, 0)
	if !ok || scale > maxNumericScale {
		return dst, false
	}
	significant := strings.TrimLeft(digits, "0")
	point -= len(digits) - len(significant)
	significant = strings.TrimRight(significant, "0")
	if significant == "" {
		header(0, 0, numericPositive, scale)
		return dst, true
	}
	padding := -point & 3 // the zeros before the first digit that put the point between two groups
	weight := (point+padding)/4 - 1
	count := (padding + len(significant) + 3) / 4
	if weight > math.MaxInt16 || count > math.MaxUint16 {
		return dst, false
	}
	header(count, weight, sign, scale)
	for start := -padding; start < len(significant); start += 4 {
		var group uint16
		for i := start; i < start+4; i++ {
			group *= 10
			if 0 <= i && i < len(significant) {
				group += uint16(significant[i] - '0')
			}
		}
		dst = be.AppendUint16(dst, group)
	}
	return dst, true
}

// decimalDigits returns the digits of a number such as -1.50e3, and how many of them come before the point.
func decimalDigits(text string) (digits string, point int, ok bool) {
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		text = text[1:]
	}
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		exponent, err := strconv.Atoi(text[i+1:])
		if err != nil || exponent < -maxPadding || exponent > maxPadding {
			return "", 0, false
		}
		point = exponent
		text = text[:i]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits = whole + fraction
	return digits, point + len(whole), digits != "" && allDigits(digits)
}

func allDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return true
}

// appendPadded appends n, which is not negative, with at least width digits.
func appendPadded(dst []byte, n, width int) []byte {
	for limit := 10; width > 1; width-- {
		if n < limit {
			dst = append(dst, '0')
		}
		limit *= 10
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

// addressCodec is for inet and cidr: a family, the prefix's length, whether it is a cidr, a length and the address.
func addressCodec(cidr bool) *codec {
	const familyV4, familyV6 = 2, 3
	return &codec{
		text: func(dst, src []byte, _ *time.Location) ([]byte, bool) {
			if len(src) < 4 {
				return dst, false
			}
			address, _ := netip.AddrFromSlice(src[4:])
			prefix := netip.PrefixFrom(address, int(src[1]))
			if !cidr && prefix.IsSingleIP() {
				return address.AppendTo(dst), true
			}
			return prefix.AppendTo(dst), prefix.IsValid()
		},
		binary: func(dst []byte, text string) ([]byte, bool) {
			prefix, err := netip.ParsePrefix(text)
			if err != nil {
				address, _ := netip.ParseAddr(text)
				prefix = netip.PrefixFrom(address, address.BitLen())
			}
			head := [4]byte{familyV6, byte(prefix.Bits()), 0, byte(prefix.Addr().BitLen() / 8)}
			if prefix.Addr().Is4() {
				head[0] = familyV4
			}
			if cidr {
				head[2] = 1
			}
			return append(append(dst, head[:]...), prefix.Addr().AsSlice()...), prefix.IsValid()
		},
	}
}
