package seal

import (
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/reprise/reprise/ledger"
)

// statement returns the note that is signed for some content. Its third line is never a valid Merkle root,
// so a signed statement cannot be mistaken for a seal, or a seal for a statement.
func statement(purpose string, content []byte) string {
	return fmt.Sprintf("reprise statement 1\n%q\n%s\n", purpose, ledger.Sum(content))
}

// signaturePrefix begins each signature line of a signed note.
const signaturePrefix = "— "

// Sign signs content for one purpose, such as "release approve". The signature
// is the key's name, a space and base64.
func (k Key) Sign(purpose string, content []byte) (string, error) {
	text := statement(purpose, content)
	signed, err := note.Sign(&note.Note{Text: text}, k.signer())
	return strings.TrimSuffix(strings.TrimPrefix(string(signed), text+"\n"+signaturePrefix), "\n"), err
}

// Signer returns which of keys made a signature with [Key.Sign], or a [*ProofError].
func Signer(keys []PublicKey, purpose string, content []byte, signature string) (PublicKey, error) {
	if strings.Contains(signature, "\n") {
		return PublicKey{}, proofErrorf("the signature has more than one line")
	}
	key, err := findSigner(statement(purpose, content)+"\n"+signaturePrefix+signature+"\n", keys)
	if err != nil {
		return PublicKey{}, fmt.Errorf("the statement %w", err)
	}
	return key, nil
}
