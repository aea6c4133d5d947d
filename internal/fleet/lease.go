package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/reprise/reprise/internal/pgclient"
)

// Jobs hold drafts, filters and findings, so they must not outlast their command, and River deletes only finished
// jobs, and only while a worker runs. So each job has its command's id as its first tag, and the command holds a lease
// on them all by renewing created_at on the newest. Every worker and command deletes the jobs whose lease has run out.
// A command that is taken for dead by mistake queues its jobs again.

const (
	jobsTable = schema + ".river_job"
	// directTag marks the jobs of a command with no pooler before it. Its sessions carry its id, so its death shows at once.
	directTag = "direct"

	heartbeatEvery = time.Second

	renewLease = `UPDATE ` + jobsTable + ` SET created_at = now()
		WHERE id = (SELECT max(id) FROM ` + jobsTable + ` WHERE tags[1] = $1)`
	// Jobs with no tags are from a release that had no leases.
	deleteAbandoned = `DELETE FROM ` + jobsTable + ` WHERE tags IN (
		SELECT tags FROM ` + jobsTable + ` GROUP BY tags
		HAVING max(created_at) < now() - CASE tags WHEN '{}' THEN interval '1 hour' ELSE interval '15 seconds' END
			OR tags[2] = '` + directTag + `' AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = tags[1]))`
)

func (q *Queue) tags() []string {
	if q.pool.Proxied {
		return []string{q.id}
	}
	return []string{q.id, directTag}
}

// sweep deletes the jobs of commands that have died, whatever their log. If it fails, the next sweep does it.
func (q *Queue) sweep(ctx context.Context) { _, _ = q.pool.Exec(ctx, deleteAbandoned) }

// everyHeartbeat calls beat in the background until ctx ends or stop is called. That cancels a beat under way.
func everyHeartbeat(ctx context.Context, beat func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(heartbeatEvery):
			}
			attempt, cancel := context.WithTimeout(ctx, patience)
			beat(attempt)
			cancel()
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// Clear deletes every job of the log at a postgres:// location, as an erasure must. A command that is
// still running has its ranges done again. Clear creates nothing in a database that never had jobs.
func Clear(ctx context.Context, location string) error {
	config, err := pgclient.Parse(location)
	if err != nil {
		return err
	}
	pool, err := config.Connect(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	name, err := queueName(ctx, pool, config.Log)
	if err != nil {
		return err
	}
	err = pool.Read(ctx, pgclient.Scan(), `DELETE FROM `+jobsTable+` WHERE queue = $1`, name)
	if err != nil && !pgclient.HasCode(err, pgclient.UndefinedTable) {
		return fmt.Errorf("deleting from %s: %w", jobsTable, err)
	}
	return nil
}
