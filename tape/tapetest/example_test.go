package tapetest_test

import (
	"fmt"
	"testing"

	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/hosttape"
	"github.com/reprise/reprise/tape/tapetest"
)

// TestInvoiceDate replays testdata/TestInvoiceDate.tape.jsonl.
func TestInvoiceDate(t *testing.T) {
	clock := hosttape.NewClock(tapetest.New(t))

	if due := clock.Now().AddDate(0, 0, 30).Format("2006-01-02"); due != "2024-03-01" {
		t.Errorf("due on %s", due)
	}
}

func ExampleNew() {
	// In a file of tests, this is func TestInvoiceDate.
	_ = func(t *testing.T) {
		clock := hosttape.NewClock(tapetest.New(t))
		t.Log("issued on", clock.Now())
	}
}

func ExampleRecording() {
	fmt.Println(tapetest.Recording(tape.NewRecorder()), tapetest.Recording(new(tape.Tape).Play()))
	// Output: true false
}
