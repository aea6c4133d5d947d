//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/internal/test/testserver"
)

const pgbenchClients = "16" // within PgBouncer's default pool

func measurePostgres(r recorder) (err error) {
	server, err := testserver.LaunchScratchPostgres(testserver.PostgresOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	if out, err := exec.Command("pgbench", "--initialize", "--quiet", server.URL).CombinedOutput(); err != nil {
		return fmt.Errorf("pgbench: %w\n%s", err, out)
	}
	pooler, err := testserver.LaunchPgBouncer(server.URL)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pooler.Close()) }()
	pooled, err := url.Parse(pooler.URL)
	if err != nil {
		return err
	}
	for _, mode := range []string{"simple", "prepared"} {
		if err := measureMode(r, mode, server.Addr, *pooled); err != nil {
			return fmt.Errorf("%s queries: %w", mode, err)
		}
	}
	return nil
}

func measureMode(r recorder, mode, server string, pooler url.URL) error {
	send := pgbench(pooler, mode)
	var direct, pooled []float64
	var recorded costs
	for range *rounds {
		directRate, _, err := send(server)
		if err != nil {
			return err
		}
		pooledRate, _, err := send(pooler.Host)
		if err != nil {
			return err
		}
		if err := r.run(&recorded, "postgres://"+server, "abalance", send); err != nil {
			return err
		}
		direct = append(direct, directRate)
		pooled = append(pooled, pooledRate)
	}
	fmt.Printf("pgbench -S -M %s\n", mode)
	fmt.Printf("  %-15s %7.0f statements/s\n", "direct", rig.Median(direct))
	fmt.Printf("  %-15s %7.0f statements/s  %.2f of direct\n",
		"PgBouncer", rig.Median(pooled), medianRatio(pooled, direct))
	fmt.Printf("  %-15s %7.0f statements/s  %.2f of direct  %v\n",
		"reprise record", rig.Median(recorded.rates), medianRatio(recorded.rates, direct), &recorded)
	fmt.Printf("  reprise lost nothing, at %.2f times the rate of PgBouncer\n", medianRatio(recorded.rates, pooled))
	return nil
}

var pgbenchReport = regexp.MustCompile(`(?s)actually processed: (\d+).*tps = ([\d.]+)`)

// pgbench returns a load that signs in as location does.
func pgbench(location url.URL, mode string) load {
	return func(addr string) (rate float64, answered int, err error) {
		location.Host = addr
		out, err := exec.Command("pgbench", "--select-only", "--no-vacuum", "--protocol", mode,
			"--client", pgbenchClients, "--time", strconv.Itoa(*seconds), location.String()).CombinedOutput()
		found := pgbenchReport.FindSubmatch(out)
		if err != nil || found == nil {
			return 0, 0, errors.Join(fmt.Errorf("pgbench: %s", out), err)
		}
		answered, _ = strconv.Atoi(string(found[1]))
		rate, err = strconv.ParseFloat(string(found[2]), 64)
		return rate, answered, err
	}
}
