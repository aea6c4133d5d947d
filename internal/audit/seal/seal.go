// Package seal signs audit logs, so that a third party can verify them.
//
// A seal is a C2SP tlog-checkpoint: a signed statement of how many records a
// log has and of the RFC 6962 Merkle root over their lines. Start with
// [NewSealer] to make one and [NewChecker] to verify a log against seals. A
// [Receipt] proves that one record is under a seal, without the log.
package seal

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// ProofError means that something was well formed but did not verify: a
// signature, a root or a proof. Other errors mean that it could not be checked.
type ProofError struct{ Reason string }

func (e *ProofError) Error() string { return e.Reason }

func proofErrorf(format string, args ...any) error { return &ProofError{fmt.Sprintf(format, args...)} }

// Claim is what a seal says, before its signature has been checked.
type Claim struct {
	Origin string // the log's name
	Size   int64  // how many records are sealed
	Root   tlog.Hash

	text string // the whole signed note
}

// Text returns the seal as it is in a file.
func (c Claim) Text() string { return c.text }

// Seal is a claim that a trusted key signed. It comes only from [Claim.Verify].
type Seal struct {
	Claim
	Signer PublicKey
}

func sign(key Key, origin string, size int64, root tlog.Hash) (Claim, error) {
	text, err := note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", origin, size, root)}, key.signer())
	return Claim{Origin: origin, Size: size, Root: root, text: string(text)}, err
}

// ReadClaim reads a seal's file.
func ReadClaim(path string) (Claim, error) {
	text, err := readSmallFile(path)
	if err != nil {
		return Claim{}, err
	}
	c, err := ParseClaim(text)
	if err != nil {
		return Claim{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// ParseClaim reads a seal. CRLF, spaces at the ends of lines and blank lines around it make no difference.
func ParseClaim(text string) (Claim, error) {
	var tidy strings.Builder
	for line := range strings.Lines(strings.TrimSpace(text)) {
		tidy.WriteString(strings.TrimRight(line, " \t\r\n") + "\n")
	}
	c := Claim{text: tidy.String()}
	_, err := note.Open([]byte(c.text), nil)
	unsigned, ok := errors.AsType[*note.UnverifiedNoteError](err)
	if !ok {
		return Claim{}, errors.New("not a seal: expected three lines, a blank line and a signature, " +
			"as \"reprise seal\" prints them")
	}
	lines := strings.Split(strings.TrimSuffix(unsigned.Note.Text, "\n"), "\n")
	if len(lines) < 3 || slices.Contains(lines, "") {
		return Claim{}, errors.New("not one seal: expected an origin, a size and a root, each on a line; " +
			"keep each seal in its own file")
	}
	c.Origin = lines[0]
	c.Size, err = strconv.ParseInt(lines[1], 10, 64)
	if err != nil || c.Size < 0 || strconv.FormatInt(c.Size, 10) != lines[1] {
		return Claim{}, errors.New("not a seal: its second line is not a number of records")
	}
	c.Root, ok = parseHash(lines[2])
	if !ok {
		return Claim{}, errors.New("not a seal: its third line is not a SHA-256 hash in base64")
	}
	return c, nil
}

// parseHash accepts only the canonical encoding of a hash.
func parseHash(text string) (tlog.Hash, bool) {
	hash, err := tlog.ParseHash(text)
	return hash, err == nil && hash.String() == text
}

// Verify returns the seal if one of keys signed it. Signatures of other keys, such as a witness's, are ignored.
func (c Claim) Verify(keys []PublicKey) (Seal, error) {
	signer, err := findSigner(c.text, keys)
	if err != nil {
		return Seal{}, fmt.Errorf("the seal %w", err)
	}
	// The fields are read again, so that they are the signed ones whatever the caller did to c.
	c, err = ParseClaim(c.text)
	return Seal{c, signer}, err
}

// findSigner returns the first of keys that signed a note. Its errors have no subject; the caller adds one.
func findSigner(text string, keys []PublicKey) (PublicKey, error) {
	var signers []note.Signature
	for _, key := range keys {
		n, err := note.Open([]byte(text), note.VerifierList(key.verifier))
		if err == nil && canonicalBase64(n.Sigs[0].Base64) {
			return key, nil
		}
		if unsigned, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
			signers = unsigned.Note.UnverifiedSigs
			continue
		}
		return PublicKey{}, proofErrorf("does not match its signature by %s: it was changed after it was signed",
			key.ID())
	}
	if len(signers) == 0 {
		return PublicKey{}, proofErrorf("cannot be checked without a key")
	}
	return PublicKey{}, proofErrorf("is signed by %s, which is not among the keys given",
		keyID(signers[0].Name, signers[0].Hash))
}

func canonicalBase64(text string) bool {
	_, err := base64.StdEncoding.Strict().DecodeString(text)
	return err == nil
}
