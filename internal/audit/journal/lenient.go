package journal

import (
	"bytes"
	"errors"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// ReadOrphan decodes an attachment that may be the journal of a run with no record. It needs only a valid
// header: a malformed input or output is left nil, so that erasure can still search the rest.
//
// The error matches [ledger.ErrNewerFormat] only for a journal of a newer format. Any other attachment
// gives [ErrBadJournal], even a body that happens to have a member named "format".
func (r *Reader) ReadOrphan(data []byte) error {
	_, err := r.split(data)
	if errors.Is(err, ledger.ErrNewerFormat) && !declaresJournal(data) {
		return Mismatchf("it does not start with a journal's header")
	}
	return err
}

// declaresJournal reports whether the first line is an object whose own kind is that of a journal.
func declaresJournal(data []byte) bool {
	header, _ := value.Parse(firstLine(data)) // what is not JSON has no kind
	return header.Field("kind").Text() == headerKind
}

// HasHeader reports whether an attachment begins like a journal. It accepts any format and a header
// that is damaged, so it suits callers for whom missing a journal is the worse mistake.
func HasHeader(data []byte) bool {
	return bytes.Contains(firstLine(data), []byte(`"kind":"`+headerKind+`"`))
}

// NamedHashes returns the hashes of the artifact and the bodies that a journal names. It only searches the
// text, so it works on any format and on a damaged journal, and may also return hashes that are mere data.
func NamedHashes(data []byte) []ledger.Digest {
	const digits = 2 * len(ledger.Digest{})
	var hashes []ledger.Digest
	for {
		_, rest, found := bytes.Cut(data, []byte(`sha256":"`))
		if !found || len(rest) < digits {
			return hashes
		}
		if hash, err := ledger.ParseDigest(string(rest[:digits])); err == nil {
			hashes = append(hashes, hash)
		}
		data = rest
	}
}

func firstLine(data []byte) []byte {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	return line
}
