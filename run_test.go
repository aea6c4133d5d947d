package reprise_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
)

func TestRecordHoldsTheHashesThatTheFormatSays(t *testing.T) {
	s := audittest.NewSite(t)
	s.Labels = map[string]string{"order": `A"7`}
	s.Unsalted = true
	program := audittest.Governed("Respond with n\n")
	s.Run(program, `{ "z": {"__type": "decimal", "value": "8.40"}, "n": 9007199254740993 }`)
	s.Run(audittest.Governed("Fail with \"no\"\n"), "{}")
	first, _ := s.Record(1)
	second, _ := s.Record(2)
	sum := func(text string) ledger.Digest { return ledger.Sum([]byte(text)) }
	if first.Input != sum(`{"n":9007199254740993,"z":8.4}`) ||
		first.Output != sum(`{"responded":true,"response":9007199254740993,"success":true}`) ||
		first.Artifact != ledger.Sum(program.Artifact()) ||
		first.Labels["order"] != `A"7` || !first.Success || first.Runtime != "native" ||
		second.Output != sum(`{"error":"no","success":false}`) || second.Success {
		t.Errorf("got %+v\nand %+v", first, second)
	}
}

func TestARunThatWroteNeverVanishes(t *testing.T) {
	s := audittest.NewSite(t)
	program := audittest.Governed(
		"Get the current time as now\nTry:\n  Call probe service with 1 as a\nRespond with a\n")
	s.OnProbe(func() error {
		if got := s.Verify().Unrecorded; len(got) != 1 {
			t.Errorf("the write began with %d markers", len(got))
		}
		return nil
	})
	s.Run(program, "{}")
	if got := s.Verify().Unrecorded; got != nil {
		t.Fatalf("a recorded run left %+v", got)
	}

	ctx, stop := context.WithCancel(t.Context())
	s.OnProbe(func() error {
		stop()
		return ctx.Err()
	})
	s.Labels = map[string]string{"order": "7"}
	if _, err := reprise.Run(ctx, program, []byte("{}"), s.Options); !errors.Is(err, context.Canceled) {
		t.Fatalf("Try swallowed the interruption: %v", err)
	}
	if found := s.Verify(); found.Records != 1 || len(found.Unrecorded) != 1 ||
		found.Unrecorded[0].Effect != "service.call" || found.Unrecorded[0].Labels["order"] != "7" {
		t.Errorf("got %+v", found)
	}
}

func TestNoWriteWithoutAMarker(t *testing.T) {
	s := audittest.NewSite(t)
	s.OnProbe(func() error {
		t.Error("the effect happened")
		return nil
	})
	diskFull := func(durable.Step, func() error) error { return errors.New("disk full") }
	defer durable.Intercept(s.Path("journal"), diskFull)()
	program := audittest.Governed("Try:\n  Call probe service with 1 as a\nCall probe service with 2 as a\n")
	_, err := reprise.Run(t.Context(), program, []byte("{}"), s.Options)
	if _, ok := errors.AsType[*reprise.StorageError](err); !ok {
		t.Errorf("got %v", err)
	}
}

// On macOS another case names the same file.
func TestAPathIsProtectedInAnyCase(t *testing.T) {
	s := audittest.NewSite(t)
	s.Protected = []string{s.Path("registry.jsonl")}
	s.Run(audittest.Governed("Append \"x\" to file \"REGISTRY.jsonl\"\nAppend \"x\" to file \"after\"\n"), "{}")
	s.Run(audittest.Governed("Append \"x\" to file \"other\"\n"), "{}")
	for name, written := range map[string]bool{"REGISTRY.jsonl": false, "after": false, "other": true} {
		if _, err := os.Stat(s.Path(name)); (err == nil) != written {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// Someone who has one record, from a receipt for example, knows the next one's link.
// Only the nonce or the salt stops them from confirming a guess at the rest.
func TestTheSameRunAfterTheSameRecordHasAnotherHash(t *testing.T) {
	hashes := map[ledger.Digest]bool{}
	for _, salted := range []bool{false, false, true, true} {
		s := audittest.NewSite(t)
		opts := ledger.Options{Write: true, Now: func() time.Time { return time.Unix(1, 0) }}
		log := must(ledger.OpenFile(t.Context(), s.Path("timeless.jsonl"), opts))
		defer log.Close()
		s.Log = log
		s.Unsalted = !salted
		hashes[s.Run(audittest.Governed("Respond with n\n"), `{"n":1}`).Record.Hash] = true
	}
	if len(hashes) != 4 {
		t.Errorf("4 records have %d hashes", len(hashes))
	}
}
