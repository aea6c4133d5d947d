package seal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/note"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/text/textfile"
)

const privatePrefix = "PRIVATE+KEY+"

// Key is a private Ed25519 key. Printing one shows only its name.
type Key struct {
	name string
	// signer is a function because fmt would print the private key inside a struct or a pointer.
	signer func() note.Signer
}

// Name returns the name that the key was made with.
func (k Key) Name() string { return k.name }

func (k Key) String() string { return k.name }

// PublicKey verifies the signatures of a [Key].
type PublicKey struct {
	verifier note.Verifier
	text     string
}

// Name returns the name that the key was made with. Anyone can make a key of any name.
func (k PublicKey) Name() string { return k.verifier.Name() }

// ID returns the name and the short hash by which signatures refer to the key.
func (k PublicKey) ID() string { return keyID(k.Name(), k.verifier.KeyHash()) }

func keyID(name string, hash uint32) string { return fmt.Sprintf("%s+%08x", name, hash) }

// String returns the key as it is in its file.
func (k PublicKey) String() string { return k.text }

// Same reports whether one private key signs for both, whatever their names.
func (k PublicKey) Same(other PublicKey) bool { return k.material() == other.material() }

func (k PublicKey) material() string { return strings.SplitN(k.text, "+", 3)[2] }

// checkName returns an error unless name is valid both as a key's name and as a seal's origin.
func checkName(what, name string) error {
	const maxLength = 200
	forbidden := func(r rune) bool { return r == '+' || unicode.IsSpace(r) || !unicode.IsPrint(r) }
	if name == "" || len(name) > maxLength || !utf8.ValidString(name) || strings.ContainsFunc(name, forbidden) ||
		name[0] == '#' {
		return fmt.Errorf(`%.80q cannot be %s: use up to %d bytes with no space, no "+" and no leading "#"`, name,
			what, maxLength)
	}
	return nil
}

// CheckKeyName returns an error unless a key can have the given name.
func CheckKeyName(name string) error { return checkName("a key's name", name) }

// CreateKeyFiles makes a key pair in stem.key and stem.pub. If either exists
// nothing is changed, and the error matches [fs.ErrExist].
func CreateKeyFiles(stem, name string) (PublicKey, error) {
	if err := CheckKeyName(name); err != nil {
		return PublicKey{}, err
	}
	for _, path := range []string{stem + ".key", stem + ".pub"} {
		if _, err := os.Lstat(path); err == nil {
			return PublicKey{}, &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
		}
	}
	private, public, err := note.GenerateKey(rand.Reader, name)
	if err != nil {
		return PublicKey{}, err
	}
	if err := durable.WriteNew(stem+".key", []byte(private+"\n")); err != nil {
		return PublicKey{}, err
	}
	if err := durable.WriteNew(stem+".pub", []byte(public+"\n")); err != nil {
		return PublicKey{}, errors.Join(err, durable.Remove(stem+".key"))
	}
	verifier, err := note.NewVerifier(public)
	return PublicKey{verifier, public}, err
}

// ReadKey reads a private key's file. Its errors never include the file's contents.
func ReadKey(path string) (Key, error) {
	text, err := readSmallFile(path)
	if err != nil {
		return Key{}, err
	}
	text = strings.TrimSpace(text)
	signer, err := note.NewSigner(text)
	if err == nil {
		return Key{signer.Name(), func() note.Signer { return signer }}, nil
	}
	if _, err := note.NewVerifier(text); err == nil {
		return Key{}, fmt.Errorf("%s is a public key; signing needs the private one, NAME.key", path)
	}
	return Key{}, fmt.Errorf("%s is not a private key as \"reprise keygen\" writes them, or it is damaged", path)
}

// ReadPublicKeys reads files that each have one or more public keys, one per
// line. Blank lines and lines that begin with "#" are skipped.
func ReadPublicKeys(paths ...string) ([]PublicKey, error) {
	var keys []PublicKey
	for _, path := range paths {
		text, err := readSmallFile(path)
		if err != nil {
			return nil, err
		}
		found := false
		for i, line := range strings.Split(text, "\n") {
			line = strings.TrimSpace(line)
			if line == "" || line[0] == '#' {
				continue
			}
			if strings.HasPrefix(line, privatePrefix) {
				return nil, fmt.Errorf("%s holds a private key; checking needs the public one, NAME.pub", path)
			}
			verifier, err := note.NewVerifier(line)
			if err != nil {
				return nil, fmt.Errorf("%s:%d: not a public key as \"reprise keygen\" writes them, or it is damaged",
					path, i+1)
			}
			key := PublicKey{verifier, line}
			found = true
			if !slices.ContainsFunc(keys, func(k PublicKey) bool { return k.ID() == key.ID() && k.Same(key) }) {
				keys = append(keys, key)
			}
		}
		if !found {
			return nil, fmt.Errorf("%s has no public key", path)
		}
	}
	return keys, nil
}

// readSmallFile reads a file of keys, or a seal.
func readSmallFile(path string) (string, error) {
	const maxSize = 1 << 20
	text, err := textfile.ReadFile(path, maxSize)
	return string(text), err
}
