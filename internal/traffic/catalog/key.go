package catalog

import (
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
)

// Keyring returns the user's key applied to a recording. It returns nil and no error if the recording has no key, or
// if the user has none or another one. It never creates a key.
func (Catalog) Keyring(rec *recording.Recording) (*secret.Keyring, error) {
	if rec.KeyID == "" {
		return nil, nil
	}
	key, err := secret.LoadKey()
	if errors.Is(err, secret.ErrNoKey) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	keyring := key.Keyring(rec.ID)
	if keyring.KeyID() != rec.KeyID {
		return nil, nil
	}
	return keyring, nil
}

// keyForRecording returns the user's key. If there is nowhere to keep one, it returns a key for this recording alone,
// and a warning.
func keyForRecording() (key secret.Key, warning string, err error) {
	key, err = secret.LoadOrCreateKey()
	if !errors.Is(err, secret.ErrNoKey) {
		return key, "", err
	}
	warning = fmt.Sprintf("%v; a replay cannot compare this recording's redacted values or find the places of "+
		"your secrets in it; set %s and record again", err, secret.KeyVariable)
	return secret.NewKey(), warning, nil
}
