// Storage measures each back end alone, with no rule and no HTTP: how many runs a
// second it stores durably, and how fast it reads them back. Files are the baseline.
//
//	go run ./storage
//
// It starts PostgreSQL and SeaweedFS on loopback, so they share the cores with it.
// A run is a record of about 590 bytes and a journal of 300.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
	"github.com/reprise/reprise/ledger/s3"
)

var duration = flag.Duration("duration", 4*time.Second, "how long each back end is written to under each load")

// A load is a number of callers. Each waits for one batch of runs before it starts the next.
type load struct{ callers, batch int }

func main() { rig.Main(func(dir string) error { return compare(context.Background(), dir) }) }

func compare(ctx context.Context, dir string) error {
	database, err := testserver.LaunchPostgres()
	if err != nil {
		return err
	}
	defer database.Close()
	bucket, err := testserver.LaunchS3()
	if err != nil {
		return err
	}
	defer bucket.Close()
	for _, variable := range bucket.Env() {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}

	fmt.Printf("%-22s %8s %6s %12s %8s %12s %8s\n",
		"log and store", "callers", "batch", "stored/s", "of files", "read/s", "of files")
	for i, l := range []load{{32, 1}, {256, 1}, {4, 2000}} {
		var files rates
		for j, name := range []string{"file, directory", "PostgreSQL, directory", "PostgreSQL, S3"} {
			place := filepath.Join(dir, fmt.Sprint(i, j))
			prefix := bucket.NewPrefix()
			openLog := func(opts ledger.Options) (*ledger.Log, error) {
				if j == 0 {
					return ledger.OpenFile(ctx, place+".jsonl", opts)
				}
				return postgres.Open(ctx, fmt.Sprintf("%s&log=%d-%d", database.URL, i, j), opts)
			}
			openStore := func(opts ledger.Options) (ledger.Store, error) {
				if j < 2 {
					return ledger.OpenDir(ctx, place, opts)
				}
				return s3.Open(ctx, prefix, opts)
			}
			got, err := measure(ctx, l, openLog, openStore)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if j == 0 {
				files = got
			}
			fmt.Printf("%-22s %8d %6d %12.0f %8.2f %12.0f %8.2f\n",
				name, l.callers, l.batch, got.stored, got.stored/files.stored, got.read, got.read/files.read)
		}
	}
	return nil
}

type rates struct{ stored, read float64 }

func measure(
	ctx context.Context,
	l load,
	openLog func(ledger.Options) (*ledger.Log, error),
	openStore func(ledger.Options) (ledger.Store, error),
) (r rates, err error) {
	audit, err := openLog(ledger.Options{Write: true})
	if err != nil {
		return r, err
	}
	defer audit.Close()
	store, err := openStore(ledger.Options{Write: true})
	if err != nil {
		return r, err
	}
	var runs atomic.Int64
	var callers errgroup.Group
	start := time.Now()
	for range l.callers {
		callers.Go(func() (err error) {
			c := caller{drafts: make([]ledger.Draft, l.batch)}
			for err == nil && time.Since(start) < *duration {
				err = c.record(ctx, audit, store, runs.Add(int64(l.batch)))
			}
			return err
		})
	}
	if err := errors.Join(callers.Wait(), store.Close()); err != nil {
		return r, err
	}
	r.stored = float64(runs.Load()) / time.Since(start).Seconds()

	start = time.Now()
	if store, err = openStore(ledger.Options{}); err != nil {
		return r, err
	}
	defer store.Close()
	summary, err := audit.ScanParallel(ctx, ledger.ScanOptions{}, func() ledger.Worker {
		reader := store.NewReader()
		return ledger.Worker{Prepare: func(records []ledger.Record) error {
			for i := range records {
				hash, _ := records[i].Digest("journal_sha256")
				if _, err := reader.Get(ctx, hash); err != nil {
					return err
				}
			}
			return nil
		}}
	})
	if err == nil && summary.Records != runs.Load() {
		err = fmt.Errorf("%d runs were stored and %d read", runs.Load(), summary.Records)
	}
	r.read = float64(summary.Records) / time.Since(start).Seconds()
	return r, err
}

type caller struct {
	batch   ledger.Batch
	journal [300]byte
	drafts  []ledger.Draft
}

// record stores the runs numbered up to last.
func (c *caller) record(ctx context.Context, audit *ledger.Log, store ledger.Store, last int64) error {
	c.batch.Reset()
	for i := range c.drafts {
		_ = fmt.Append(c.journal[:0], last-int64(i), " ")
		hash := c.batch.Add(c.journal[:])
		members := c.drafts[i].Members[:0]
		for _, key := range []string{
			`{"artifact_sha256":"`,
			`","input_sha256":"`,
			`","instruction_count":42,"journal_sha256":"`,
			`","output_sha256":"`,
		} {
			members, _ = hash.AppendText(append(members, key...))
		}
		members = append(members, `","rule_id":"tier","rule_version":"1.0.0",`+
			`"runtime":{"kind":"native","version":"0.1.0"},"success":true}`...)
		c.drafts[i] = ledger.Draft{Kind: "run", Members: members}
	}
	_, err := audit.AppendWith(ctx, store, &c.batch, c.drafts...)
	return err
}
