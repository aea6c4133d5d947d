// Seal times sealing a log, and checking seals, against verifying its chain, and
// measures a receipt. It needs 500 MB of temporary space for a million records.
//
//	go run ./seal
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
)

var (
	records = flag.Int("records", 1_000_000, "the length of the log")
	rounds  = flag.Int("rounds", 7, "how often each command is timed")
)

func main() { rig.Main(func(dir string) error { return measure(context.Background(), dir) }) }

func measure(ctx context.Context, dir string) error {
	var binary string
	if err := rig.Build(&binary, dir); err != nil {
		return err
	}
	reprise := func(args ...string) ([]byte, error) {
		cmd := exec.Command(binary, args...)
		var stderr bytes.Buffer
		cmd.Dir = dir
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			err = fmt.Errorf("reprise %s: %w\n%s", args[0], err, &stderr)
		}
		return out, err
	}
	audit, err := ledger.OpenFile(ctx, filepath.Join(dir, "audit.jsonl"), ledger.Options{Write: true})
	if err != nil {
		return err
	}
	defer audit.Close()
	if _, err := reprise("keygen", "audit"); err != nil {
		return err
	}

	sealing := []string{"seal", "audit.jsonl", "--key", "audit.key"}
	checking := []string{"audit-verify", "audit.jsonl", "--key", "audit.pub"}
	const seals = 4
	for i := range seals {
		if err := fill(ctx, audit, *records*i/seals, *records*(i+1)/seals); err != nil {
			return err
		}
		text, err := reprise(sealing...)
		if err != nil {
			return err
		}
		path := filepath.Join(dir, fmt.Sprint(i, ".seal"))
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return err
		}
		checking = append(checking, "--seal", path)
	}

	names := []string{"audit-verify", "seal", "audit-verify with 4 seals"}
	times := make([][]time.Duration, len(names))
	for range *rounds {
		for i, args := range [][]string{{"audit-verify", "audit.jsonl"}, sealing, checking} {
			start := time.Now()
			if _, err := reprise(args...); err != nil {
				return err
			}
			times[i] = append(times[i], time.Since(start))
		}
	}
	for i, name := range names {
		took := rig.Median(times[i]).Seconds()
		fmt.Printf("%-26s %6.2f s  %.2fx\n", name, took, took/rig.Median(times[0]).Seconds())
	}
	return measureReceipt(ctx, audit, checking[len(checking)-1], filepath.Join(dir, "audit.pub"))
}

// fill appends records like those of a rule's runs.
func fill(ctx context.Context, audit *ledger.Log, from, to int) error {
	var drafts []ledger.Draft
	for n := from; n < to; n++ {
		drafts = append(drafts, ledger.Draft{Kind: "run", Members: fmt.Appendf(nil,
			`{"artifact_sha256":"%s","input_sha256":"%s","instruction_count":%d,`+
				`"journal_sha256":"%[2]s","output_sha256":"%[2]s",`+
				`"rule_id":"tier","rule_version":"1.0.0","runtime":{"kind":"native","version":"0.1.0"},"success":true}`,
			ledger.Sum(nil), ledger.Sum(fmt.Append(nil, n)), 20+n%90)})
		if len(drafts) == 10_000 || n == to-1 {
			if _, err := audit.Append(ctx, drafts...); err != nil {
				return err
			}
			drafts = drafts[:0]
		}
	}
	return nil
}

// measureReceipt prints the size of the receipt for line 2, which has a link and a proof of the maximum length.
func measureReceipt(ctx context.Context, audit *ledger.Log, sealPath, keyPath string) error {
	claim, err := seal.ReadClaim(sealPath)
	if err != nil {
		return err
	}
	proof, err := seal.Prove(ctx, audit, claim, 2, nil)
	if err != nil {
		return err
	}
	receipt, err := proof.Receipt()
	if err != nil {
		return err
	}
	keys, err := seal.ReadPublicKeys(keyPath)
	if err != nil {
		return err
	}
	if _, err := seal.OpenReceipt(bytes.NewReader(receipt), keys); err != nil {
		return err
	}
	fmt.Printf("%-26s %6d bytes\n", "receipt without journal", len(receipt))
	return nil
}
