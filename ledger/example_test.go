package ledger_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/reprise/reprise/ledger"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "ledger")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	noon := func() time.Time { return time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC) }
	audit, err := ledger.OpenFile(ctx, filepath.Join(dir, "audit.jsonl"), ledger.Options{Write: true, Now: noon})
	check(err)
	defer audit.Close()

	_, err = audit.Append(ctx,
		ledger.Draft{Kind: "refund", Members: []byte(`{"amount":12.5,"order":"A-1"}`)},
		ledger.Draft{Kind: "refund", Members: []byte(`{"amount":3,"order":"A-2"}`)},
	)
	check(err)

	summary, err := audit.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for _, r := range records {
			fmt.Printf("%d: %s of %s at %s\n", r.Line, r.Kind(), r.Member("amount"), r.Time().Format(time.Kitchen))
		}
		return nil
	})
	check(err)
	fmt.Println(summary.Records, "records verified")
	// Output:
	// 1: refund of 12.5 at 12:00PM
	// 2: refund of 3 at 12:00PM
	// 2 records verified
}

func ExampleOpenDir() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "ledger")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	store, err := ledger.OpenDir(ctx, dir, ledger.Options{Write: true})
	check(err)
	defer store.Close()

	w, err := store.NewWriter(ctx)
	check(err)
	terms, err := w.Put(ctx, []byte("terms of sale"))
	check(err)
	var batch ledger.Batch
	first, second := batch.Add([]byte("first invoice")), batch.Add([]byte("second invoice"))
	check(w.PutBatch(ctx, &batch))
	// Here the records that name the attachments would be appended.
	check(w.Close())

	check(store.Remove(ctx, func() ([]ledger.Digest, error) { return []ledger.Digest{first}, nil }))
	for _, hash := range []ledger.Digest{terms, first, second} {
		data, err := store.Get(ctx, hash)
		fmt.Printf("%q, found: %t\n", data, err == nil)
	}
	// Output:
	// "terms of sale", found: true
	// "", found: false
	// "second invoice", found: true
}
