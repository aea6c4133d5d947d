package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise/reprise/internal/durable"
)

// KeyVariable is the environment variable that holds the user's key. It takes the place of the key's file.
const KeyVariable = "REPRISE_KEY"

// minKey is the length of the shortest key that is accepted. A recording lets its reader test guesses at the key.
const minKey = 16

// ErrNoKey is wrapped when the user has no key, or there is nowhere to keep one.
var ErrNoKey = errors.New("there is no key")

// A Key is the user's key, which lies outside every data directory.
type Key struct{ text string }

// NewKey returns a random key, and does not store it.
func NewKey() Key { return Key{rand.Text() + rand.Text()} }

// LoadKey returns the key in [KeyVariable], or else the one in the user's configuration directory.
func LoadKey() (Key, error) {
	if text := strings.TrimSpace(os.Getenv(KeyVariable)); text != "" {
		return parseKey(text, KeyVariable)
	}
	path, err := KeyFile()
	if err != nil {
		return Key{}, err
	}
	// Stat fails too if the directory is closed to this user, as another user's home is.
	if _, err := os.Stat(path); err != nil {
		return Key{}, fmt.Errorf("%w: %w", ErrNoKey, err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return Key{}, fmt.Errorf("reading your key: %w", err)
	}
	return parseKey(strings.TrimSpace(string(text)), path)
}

// LoadOrCreateKey is [LoadKey], but makes the key's file if there is no key yet.
func LoadOrCreateKey() (Key, error) {
	key, err := LoadKey()
	if !errors.Is(err, ErrNoKey) {
		return key, err
	}
	path, err := KeyFile()
	if err != nil {
		return Key{}, err
	}
	err = durable.MkdirAll(filepath.Dir(path))
	if err == nil {
		err = durable.WriteNew(path, []byte(NewKey().text+"\n"))
	}
	// If another process made the file first, its key is the one to use.
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return Key{}, fmt.Errorf("%w: %w", ErrNoKey, err)
	}
	return LoadKey()
}

// KeyFile returns where the key is kept when [KeyVariable] is not set. The file may not exist.
func KeyFile() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoKey, err)
	}
	return filepath.Join(dir, "reprise", "key"), nil
}

func parseKey(text, source string) (Key, error) {
	if len(text) < minKey {
		return Key{}, fmt.Errorf("the key in %s has %d characters, and needs at least %d\n"+
			"hint: make one with: openssl rand -hex 32", source, len(text), minKey)
	}
	return Key{text}, nil
}

func (k Key) derive(recordingID, purpose string) []byte {
	derived, err := hkdf.Key(sha256.New, []byte(k.text), []byte(recordingID), "reprise "+purpose, sha256.Size)
	if err != nil {
		panic(err) // only a length that is too great can fail it
	}
	return derived
}

// A Keyring is the user's key applied to one recording, so that nothing can be matched between two recordings. It is
// safe for concurrent use.
type Keyring struct {
	fileKey        []byte
	id             string
	fingerprintKey []byte
	sealer         cipher.AEAD
}

// Keyring applies k to the recording with the given id.
func (k Key) Keyring(recordingID string) *Keyring {
	block, err := aes.NewCipher(k.derive(recordingID, "seal"))
	if err != nil {
		panic(err) // only a key of the wrong size can fail it
	}
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err) // only another cipher than AES can fail it
	}
	return &Keyring{
		fileKey:        k.derive(recordingID, "file"),
		id:             hex.EncodeToString(k.derive(recordingID, "key id")[:8]),
		fingerprintKey: k.derive(recordingID, "fingerprint"),
		sealer:         sealer,
	}
}

// KeyID returns what a recording's header holds to tell its key from another.
func (k *Keyring) KeyID() string { return k.id }

// Passphrase returns what encrypts the file that name stands for, such as a snapshot.
func (k *Keyring) Passphrase(name string) string {
	mac := hmac.New(sha256.New, k.fileKey)
	mac.Write([]byte(name))
	return hex.EncodeToString(mac.Sum(nil))
}

const fingerprintSize = 12

// Fingerprint returns a keyed hash of a value. Without the key it cannot confirm a guess.
func (k *Keyring) Fingerprint(value string) string {
	mac := hmac.New(sha256.New, k.fingerprintKey)
	mac.Write([]byte(value))
	return hex.EncodeToString(mac.Sum(nil)[:fingerprintSize])
}

// Seal encrypts the value of a label, for [Info.Sealed].
func (k *Keyring) Seal(label, value string) string {
	return base64.RawURLEncoding.EncodeToString(k.sealer.Seal(nil, nil, []byte(value), []byte(label)))
}

// Open returns the value that was sealed.
func (k *Keyring) Open(info Info) (string, error) {
	if info.Sealed == "" {
		return "", fmt.Errorf("the value of %.40q was not stored", info.Label)
	}
	sealed, err := base64.RawURLEncoding.DecodeString(info.Sealed)
	var plain []byte
	if err == nil {
		plain, err = k.sealer.Open(nil, nil, sealed, []byte(info.Label))
	}
	if err != nil {
		return "", fmt.Errorf("the sealed value of %.40q is damaged, or is from another key or recording", info.Label)
	}
	return string(plain), nil
}
