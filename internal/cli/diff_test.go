package cli

import "testing"

func TestTapeScripts(t *testing.T) { runScripts(t, "testdata/tape", nil) }
