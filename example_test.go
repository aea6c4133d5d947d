package reprise_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

func ExampleRun() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()
	log := must(ledger.OpenFile(ctx, filepath.Join(dir, "audit.jsonl"), ledger.Options{Write: true}))
	defer log.Close()
	journal := must(ledger.OpenDir(ctx, filepath.Join(dir, "audit.jsonl.attachments"), ledger.Options{Write: true}))
	defer journal.Close()

	program := must(rule.Compile("fee.dvl", []byte(`
Rule:
  id: bank.fee
  version: 1.0.0
Permissions:
  Call exchange service

Call exchange service with currency as rate
Respond with amount times rate times 0.01
`), rule.Limits{}))
	exchange := func(context.Context, []byte) ([]byte, error) { return []byte("1.17"), nil }

	result := must(reprise.Run(ctx, program, []byte(`{"amount": 250, "currency": "EUR"}`), reprise.Options{
		Log: log, Journal: journal, Services: map[string]reprise.Service{"exchange": exchange},
	}))
	fmt.Printf("%s, at line %d\n", result.Response, result.Record.Line)

	// The replay needs neither the program nor the service.
	summary := must(reprise.Replay(ctx, log, journal, reprise.ReplayOptions{}))
	fmt.Println(summary.Counts.OK(), summary.Counts.Passed)
	// Output:
	// 2.925, at line 1
	// true 1
}

func ExampleFunc() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()
	log := must(ledger.OpenFile(ctx, filepath.Join(dir, "audit.jsonl"), ledger.Options{Write: true}))
	defer log.Close()
	journal := must(ledger.OpenDir(ctx, filepath.Join(dir, "audit.jsonl.attachments"), ledger.Options{Write: true}))
	defer journal.Close()

	liveScore := func(_ context.Context, customer string) (int, error) {
		fmt.Println("looking up", customer)
		return 710, nil
	}
	approve := &reprise.Func[string, bool]{
		ID: "credit.approve", Version: "1.0.0",
		Do: func(ctx context.Context, deck tape.Deck, customer string) (bool, error) {
			score, err := tape.Func(deck, "bureau", "score", liveScore)(ctx, customer)
			return score > 700, err
		},
	}
	approved, record, err := approve.Run(ctx, "C-17", reprise.Options{Log: log, Journal: journal})
	fmt.Println(approved, record.Line, err)

	summary := must(reprise.Replay(ctx, log, journal, reprise.ReplayOptions{Functions: []reprise.Function{approve}}))
	fmt.Println(summary.Counts.OK())
	// Output:
	// looking up C-17
	// true 1 <nil>
	// true
}
