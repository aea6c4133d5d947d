package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/tape/tapetest"
)

// TestRefund is a test as an agent's author would write it. It replays
// testdata/TestRefund.tape.jsonl; REPRISE_RECORD=1 records that again.
func TestRefund(t *testing.T) {
	deck := tapetest.New(t)
	agent := Agent{BaseURL: "http://offline.invalid", APIKey: "none", Output: io.Discard}
	if tapetest.Recording(deck) {
		server := startServer()
		defer server.Close()
		agent.BaseURL = server.URL
		agent.APIKey = apiKey
	}
	if answer, err := handle(agent, deck); err != nil || answer != "46.90 is on its way back to you." {
		t.Errorf("got %q, %v", answer, err)
	}
}

// TestDemonstration checks that the README shows the program's output.
func TestDemonstration(t *testing.T) {
	var out strings.Builder
	dir := t.TempDir()
	if err := demonstrate(&out, dir); err != nil {
		t.Fatal(err)
	}
	got := regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllString(out.String(), "127.0.0.1:PORT")
	got = strings.ReplaceAll(got, " \n", "\n")
	if !strings.Contains(read(t, "README.md"), "```\n"+got+"```") {
		t.Errorf("the README does not show this output:\n%s", got)
	}
	if strings.Contains(read(t, filepath.Join(dir, "before.tape.jsonl")), apiKey) {
		t.Error("the key is on the tape")
	}
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}
