package compat

import (
	"os"
	"testing"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

func TestTheKeyStillFitsARecordingOfTheSecondFormat(t *testing.T) {
	t.Setenv(secret.KeyVariable, "the made-up key of the second format")
	recordings := catalog.Catalog{Dir: t.TempDir()}
	check(os.CopyFS(recordings.Dir, os.DirFS("testdata/v2/data")))
	rec := must(recordings.Open("shop"))
	defer rec.Close()
	keyring := must(recordings.Keyring(rec))
	if keyring == nil || !must(recordings.Verify(t.Context(), rec)) {
		t.Fatal("the key is not the recording's, or the log has no record of it")
	}
	infos := map[string]secret.Info{}
	for op, err := range rec.Operations() {
		check(err)
		for _, info := range op.Secrets {
			infos[info.Label] = info
		}
	}
	want := secret.Info{
		Label:       "cred1",
		Kind:        secret.Credential,
		Fingerprint: keyring.Fingerprint("hunter2"),
		Shape:       secret.Shape{Length: 7, Classes: "a0"},
	}
	if infos["cred1"] != want {
		t.Errorf("the password is described as %+v", infos["cred1"])
	}
	if got := must(keyring.Open(infos["cred4"])); got != "0.5" {
		t.Errorf("the sealed number is %s", got)
	}
}
