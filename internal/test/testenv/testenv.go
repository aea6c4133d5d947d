// Package testenv lets a test say what it needs from the machine. Where that is
// missing the test is skipped, except under REPRISE_CI=1, where it fails.
package testenv

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Need returns the path of a program that the test cannot do without.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Lacks(t, "install "+program+" to run this test")
	}
	return path
}

// NeedFile is [Need] for a library or data. remedy says what to install.
func NeedFile(t testing.TB, path, remedy string) {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		Lacks(t, remedy+" to run this test")
	}
}

// Installed returns the path of a file that .ci/run installs, given its name in the tools' directory.
func Installed(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(cmp.Or(os.Getenv("REPRISE_CI_TOOLS"), "/opt/reprise-ci"), name)
	NeedFile(t, path, "install "+path+", as .ci/run does,")
	return path
}

// Lacks skips or fails a test that this machine cannot run. why says what to install or change.
func Lacks(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("REPRISE_CI") == "1" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Samples returns the folder of captures that other tools made. They cannot be redistributed, so a test
// that reads them is built only with the tag "samples", and then fails without them.
func Samples(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("REPRISE_SAMPLES")
	if dir == "" {
		t.Fatal("set REPRISE_SAMPLES to the folder of sample captures, or leave out -tags samples")
	}
	return dir
}
