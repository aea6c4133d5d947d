package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/reprise/reprise/internal/pgclient"
)

// Jobs hold drafts, filters and findings, so they must not outlive their command. River cannot ensure that: it
// deletes only finished jobs, and only while a worker is running. Instead, each job has its command's id as its first
// tag, and the command holds a lease on all of them by updating created_at on the newest every second. Every worker
// and command deletes the jobs whose lease has expired. A command that is wrongly presumed dead queues its jobs again.

const (
	jobsTable = schema + ".river_job"
	// directTag is on the jobs of a command that connects without a pooler. Its sessions have its id as their
	// application_name, so pg_stat_activity shows at once that it has died.
	directTag = "direct"

	heartbeatEvery = time.Second

	renewLease = `UPDATE ` + jobsTable + ` SET created_at = now()
		WHERE id = (SELECT max(id) FROM ` + jobsTable + ` WHERE tags[1] = $1)`
	// Jobs with no tags were left by an older release. They may hold recorded data, so they are deleted too.
	deleteAbandoned = `DELETE FROM ` + jobsTable + ` WHERE tags IN (
		SELECT tags FROM ` + jobsTable + ` GROUP BY tags
		HAVING max(created_at) < now() - CASE tags WHEN '{}' THEN interval '1 hour' ELSE interval '15 seconds' END
			OR tags[2] = '` + directTag + `'
				AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = tags[1]))`
)

func (q *Queue) tags() []string {
	if q.pool.Proxied {
		return []string{q.id}
	}
	return []string{q.id, directTag}
}

// sweep deletes the jobs of dead commands, for every log in the database. A failure is left to the next sweep.
func (q *Queue) sweep(ctx context.Context) { _, _ = q.pool.Exec(ctx, deleteAbandoned) }

// everyHeartbeat calls beat every second in the background, until ctx ends or stop is called.
// Either also cancels a call in progress.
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
			attempt, cancel := context.WithTimeout(ctx, databaseTimeout)
			beat(attempt)
			cancel()
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// Clear deletes every job of the log at a postgres:// location. An erasure calls it, because findings may quote the
// erased runs. A running command queues its ranges again. Clear creates no tables in a database that has none.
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
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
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
