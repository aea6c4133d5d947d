package rule_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/reprise/reprise/rule"
)

const (
	zoneRule  = `Respond with date from t in zone "America/New_York"`
	zoneInput = `{"t":"2027-07-01T03:30:00Z"}`

	// storedArtifact names the variable that tells the test that it runs as the other machine.
	storedArtifact = "REPRISE_TEST_ZONE_ARTIFACT"
)

// fixedZoneFile returns a zone with one offset, in version 1 of the format of RFC 8536.
func fixedZoneFile(offset uint32) []byte {
	data := append([]byte("TZif"), make([]byte, 16+4*4)...) // no indicators, leap seconds or transitions
	data = binary.BigEndian.AppendUint32(data, 1)           // types of local time
	data = binary.BigEndian.AppendUint32(data, 4)           // bytes of their names
	data = binary.BigEndian.AppendUint32(data, offset)
	return append(data, "\x00\x00ODD\x00"...)
}

// Package time reads ZONEINFO and TZ once, so the other machine is a second process.
func TestAZonesRulesComeFromTheArtifact(t *testing.T) {
	wantDate := func(p *rule.Program, want string) {
		t.Helper()
		if got := run(t, p, zoneInput, rule.Options{}); string(got.Response) != want {
			t.Errorf("got %s, want %s", got.Output, want)
		}
	}
	if path := os.Getenv(storedArtifact); path != "" {
		wantDate(compiled(t, zoneRule), `"2027-07-01"`) // this machine does have other rules
		artifact, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		wantDate(loaded(t, artifact), `"2027-06-30"`)
		return
	}

	p := compiled(t, zoneRule)
	wantDate(p, `"2027-06-30"`)
	dir := writeFiles(t, map[string][]byte{"America/New_York": fixedZoneFile(9 * 3600), "artifact": p.Artifact()})
	other := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	other.Env = append(os.Environ(), "ZONEINFO="+dir, "TZ=Asia/Tokyo", storedArtifact+"="+filepath.Join(dir, "artifact"))
	if out, err := other.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Errorf("on the other machine: %v\n%s", err, out)
	}
}

func loaded(t testing.TB, artifact []byte) *rule.Program {
	t.Helper()
	p, err := rule.Load(artifact)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// writeFiles returns a new directory that holds files.
func writeFiles(t testing.TB, files map[string][]byte) string {
	dir := t.TempDir()
	for name, data := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
