package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/reprise/reprise/internal/build"
	"github.com/reprise/reprise/ledger"
)

const (
	maxQueued = 256 // how many ranges may be in the queue at once
	// Fewer are queued if their copies of a draft would take more than maxQueuedBytes.
	minQueued      = 4
	maxQueuedBytes = 32 << 20

	maxAttempts = 4
	pollEvery   = 20 * time.Millisecond
	checkEvery  = 500 * time.Millisecond
	// A worker with no heartbeat for this long is presumed dead. The time doubles with each attempt at a
	// range, in case the worker was only slow.
	heartbeatTimeout = 5 * time.Second
	unattendedAfter  = 4 * time.Second  // see Queue.Unattended
	databaseTimeout  = 30 * time.Second // how long to keep retrying a database that does not respond
)

// A distribution is the state of one command: the jobs that it has queued and not yet merged, in line order.
type distribution struct {
	*Queue
	client *river.Client[pgx.Tx]
	ids    []int64 // River's id for each of jobs
	jobs   []job

	lastCheck    time.Time // when checkWorkers last ran
	lastActivity time.Time // when a worker was last seen on any job
	warned       bool      // Unattended has been called
	heartbeats   map[attempt]heartbeat
}

type attempt struct {
	Job    int64
	Number int
}

// A heartbeat is a worker's latest update to its job. The two times come from different clocks, and are never
// compared with each other.
type heartbeat struct {
	at   time.Time // by the database's clock
	seen time.Time // when this process first saw that value
}

// mergeFunc adds the findings of one range to a command's result.
type mergeFunc func(job, *findings) error

// distribute splits scan into ranges and queues a copy of next for each. It calls merge once for each range, in order.
func (q *Queue) distribute(ctx context.Context, next job, scan ledger.ScanOptions, merge mergeFunc) error {
	head, err := q.log.Head(ctx)
	if broken, ok := errors.AsType[*ledger.BrokenError](err); ok {
		head.Line = broken.Line // the worker that reaches this line will report it, in order
	} else if err != nil {
		return err
	}
	first := max(scan.From, 1)
	last := min(cmp.Or(scan.To, head.Line), head.Line)
	size := cmp.Or(q.RangeSize, DefaultRangeSize)
	next.Version = build.Version()
	next.To = first - 1
	if q.store != nil {
		next.Store = q.store.String()
	}
	d := &distribution{Queue: q, lastActivity: time.Now()}
	config := &river.Config{Schema: schema, Logger: slog.New(slog.DiscardHandler)}
	if d.client, err = river.NewClient(riverpgxv5.New(q.pool.Pool), config); err != nil {
		return err
	}
	defer d.deleteJobs(ctx, ownJobs, q.id)
	stopRenewing := everyHeartbeat(ctx, func(ctx context.Context) {
		_, _ = q.pool.Exec(ctx, renewLease, q.id) // await notices if the jobs are lost
		q.sweep(ctx)
	})
	defer stopRenewing()
	room := min(max(maxQueuedBytes/(len(next.Draft)+1), minQueued), maxQueued)
	for next.To < last || len(d.ids) > 0 {
		var more []job
		for next.To < last && len(d.ids)+len(more) < room {
			next.From = next.To + 1
			next.To += min(size, last-next.To)
			more = append(more, next)
		}
		if err := d.insert(ctx, more); err != nil {
			return err
		}
		found, err := d.await(ctx)
		if err != nil {
			return fmt.Errorf("lines %d-%d: %w", d.jobs[0].From, d.jobs[0].To, err)
		}
		if err := merge(d.jobs[0], found); err != nil {
			return err
		}
		if d.jobs[0].To == last {
			if err := q.checkHead(ctx, last, found.head()); err != nil {
				return err
			}
		}
		if scan.Progress != nil {
			scan.Progress(d.jobs[0].To-first+1, last-first+1)
		}
		d.deleteJobs(ctx, `id = $1`, d.ids[0])
		d.ids, d.jobs = d.ids[1:], d.jobs[1:]
	}
	return nil
}

// checkHead verifies that the workers read the same chain as this command. Comparing the last hash is enough,
// because it covers every earlier record.
func (q *Queue) checkHead(ctx context.Context, line int64, reported ledger.Digest) error {
	record, err := q.log.Record(ctx, line)
	if errors.Is(err, ledger.ErrNoRecord) || err == nil && record.Hash != reported {
		return &ledger.BrokenError{
			Line:   line,
			Reason: "is not the record that a worker read: the log changed meanwhile, or the worker has a different log",
		}
	}
	return err
}

// retry calls try until it succeeds or databaseTimeout has passed, so that a command survives a database restart.
func retry(ctx context.Context, try func() error) error {
	began := time.Now()
	for {
		err := try()
		if err == nil || ctx.Err() != nil || errors.Is(err, river.ErrNotFound) || time.Since(began) > databaseTimeout {
			return cmp.Or(ctx.Err(), err)
		}
		time.Sleep(10 * pollEvery)
	}
}

// insert queues jobs. A retry may leave duplicates in the queue, which is harmless: their findings are never read.
func (d *distribution) insert(ctx context.Context, jobs []job) error {
	if len(jobs) == 0 {
		return nil
	}
	var wanted []river.InsertManyParams
	opts := &river.InsertOpts{Queue: d.name, MaxAttempts: maxAttempts, Tags: d.tags()}
	for _, j := range jobs {
		wanted = append(wanted, river.InsertManyParams{Args: j, InsertOpts: opts})
	}
	return retry(ctx, func() error {
		inserted, err := d.client.InsertMany(ctx, wanted)
		if err != nil {
			return err
		}
		for i, result := range inserted {
			d.ids = append(d.ids, result.Job.ID)
			d.jobs = append(d.jobs, jobs[i])
		}
		return nil
	})
}

// ownJobs is the SQL condition for the jobs of the command whose id is $1.
const ownJobs = `tags[1] = $1`

// deleteJobs deletes jobs, and with them any recorded data in their findings. If it fails, a sweep deletes them
// after the command has ended.
func (d *distribution) deleteJobs(ctx context.Context, condition string, arg any) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_, _ = d.pool.Exec(ctx, `DELETE FROM `+jobsTable+` WHERE `+condition, arg)
}

// requeue queues the unmerged jobs again, after an erasure or a sweep has deleted them.
func (d *distribution) requeue(ctx context.Context) error {
	d.deleteJobs(ctx, ownJobs, d.id)
	ids, jobs := d.ids, d.jobs
	d.ids, d.jobs = nil, nil
	err := d.insert(ctx, jobs)
	if err != nil {
		d.ids, d.jobs = ids, jobs
	}
	return err
}

// await waits for the first unmerged job and returns its findings.
func (d *distribution) await(ctx context.Context) (*findings, error) {
	const maxRequeues = 20
	for requeues := 0; ; time.Sleep(pollEvery) {
		var row *rivertype.JobRow
		err := retry(ctx, func() (err error) {
			if row, err = d.client.JobGet(ctx, d.ids[0]); err != nil {
				d.heartbeats = nil // the workers may have lost the database too, so restart their timeouts
				return err
			}
			return d.checkWorkers(ctx)
		})
		if errors.Is(err, river.ErrNotFound) {
			requeues++
			if requeues > maxRequeues {
				return nil, errors.New("its job keeps being deleted")
			}
			if err := d.requeue(ctx); err != nil {
				return nil, err
			}
			continue
		} else if err != nil {
			return nil, err
		}
		if row.State == rivertype.JobStateCompleted {
			d.lastActivity = time.Now()
			return decodeFindings(row.Output())
		}
		if row.FinalizedAt != nil {
			why := "its workers stopped responding"
			if n := len(row.Errors); n > 0 && row.Errors[n-1].Attempt == row.Attempt {
				why = row.Errors[n-1].Error
			}
			return nil, fmt.Errorf("failed at attempt %d: %s", row.Attempt, why)
		}
	}
}

// decodeFindings reads a job's output. The worker stores its JSON as a byte string, which the database leaves as it is.
func decodeFindings(output []byte) (*findings, error) {
	var text []byte
	found := new(findings)
	err := json.Unmarshal(output, &text)
	if err == nil {
		err = json.Unmarshal(text, found)
	}
	if err != nil {
		return nil, fmt.Errorf("a worker's report cannot be read: %w", err)
	}
	return found, nil
}

const (
	selectRunning = `SELECT id, attempt, attempted_at FROM ` + jobsTable + ` WHERE id = ANY($1) AND state = 'running'`
	releaseJob    = `UPDATE ` + jobsTable + ` SET
		state = (CASE WHEN attempt < max_attempts THEN 'available' ELSE 'discarded' END)::` + schema + `.river_job_state,
		finalized_at = CASE WHEN attempt >= max_attempts THEN now() END
		WHERE id = $1 AND attempt = $2 AND attempted_at = $3 AND state = 'running'`
)

// checkWorkers makes the jobs of dead workers available again. River's own rescue goes by how long a job has run,
// and no such timeout is both short enough for a waiting user and longer than every range.
func (d *distribution) checkWorkers(ctx context.Context) error {
	if time.Since(d.lastCheck) < checkEvery {
		return nil
	}
	d.lastCheck = time.Now()
	var running attempt
	var at time.Time
	heartbeats := map[attempt]heartbeat{}
	rows, _ := d.pool.Query(ctx, selectRunning, d.ids) // ForEachRow returns its error
	_, err := pgx.ForEachRow(rows, []any{&running.Job, &running.Number, &at}, func() error {
		last := d.heartbeats[running]
		if !last.at.Equal(at) {
			last = heartbeat{at: at, seen: time.Now()}
			d.lastActivity = last.seen
		}
		heartbeats[running] = last
		return nil
	})
	d.heartbeats = heartbeats
	if err != nil {
		return err
	}
	for held, last := range heartbeats {
		if d.lastCheck.Sub(last.seen) >= heartbeatTimeout<<max(held.Number-1, 0) {
			if _, err := d.pool.Exec(ctx, releaseJob, held.Job, held.Number, last.at); err != nil {
				return err
			}
		}
	}
	if time.Since(d.lastActivity) > unattendedAfter && !d.warned && d.Unattended != nil {
		d.warned = true
		d.Unattended()
	}
	return nil
}
