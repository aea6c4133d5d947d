package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// Digest is the SHA-256 of a record's line or of an attachment. As text it is
// 64 hexadecimal digits.
type Digest [sha256.Size]byte

const digestDigits = 2 * sha256.Size

// Sum returns the digest of data.
func Sum(data []byte) Digest { return sha256.Sum256(data) }

// ParseDigest reads 64 hexadecimal digits of either case.
func ParseDigest(s string) (Digest, error) {
	var d Digest
	err := d.UnmarshalText([]byte(s))
	return d, err
}

// IsZero reports whether d is the zero Digest, which stands for no record.
func (d Digest) IsZero() bool { return d == Digest{} }

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// AppendText implements [encoding.TextAppender]. It never fails.
func (d Digest) AppendText(dst []byte) ([]byte, error) {
	var digits [digestDigits]byte
	d.encodeHex(&digits)
	return append(dst, digits[:]...), nil
}

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return d.AppendText(nil) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(text []byte) error {
	if len(text) == digestDigits {
		if _, err := hex.Decode(d[:], text); err == nil {
			return nil
		}
	}
	*d = Digest{}
	return fmt.Errorf("%.80q is not a SHA-256 hash: expected 64 hexadecimal digits", string(text))
}

// encodeHex writes d in lower-case hexadecimal. It converts eight digits at a time, unlike hex.Encode, because a
// scan calls it for every line; bench/audit measures that.
func (d *Digest) encodeHex(digits *[digestDigits]byte) {
	for i := range len(d) / 4 {
		x := uint64(binary.LittleEndian.Uint32(d[4*i:]))
		x = (x | x<<16) & 0x0000ffff0000ffff
		x = (x | x<<8) & 0x00ff00ff00ff00ff
		x = (x>>4 | x<<8) & (0x0f * eachByte)
		letters := (x + 6*eachByte) >> 4 & eachByte
		binary.LittleEndian.PutUint64(digits[8*i:], x+'0'*eachByte+letters*('a'-'0'-10))
	}
}

// eachByte times a byte is that byte in all eight places of a word.
const eachByte = 0x0101010101010101
