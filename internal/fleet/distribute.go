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
	mostQueued   = 256 // ranges ahead of the one that is awaited
	mostAttempts = 4
	pollEvery    = 20 * time.Millisecond
	checkEvery   = 500 * time.Millisecond
	// A worker with no heartbeat for this long is taken for dead. It doubles with each attempt at a
	// range, in case the worker was only slow.
	goneAfter       = 5 * time.Second
	unattendedAfter = 4 * time.Second
	patience        = 30 * time.Second // with a database that does not answer
)

// A distribution is the jobs of one command that have not been merged yet, in the order of their lines.
type distribution struct {
	*Queue
	client *river.Client[pgx.Tx]
	ids    []int64
	jobs   []job

	checked, attended time.Time
	told              bool
	heartbeats        map[attempt]heartbeat
}

type attempt struct {
	Job    int64
	Number int
}

// A heartbeat is the server's time of a worker's last sign of life, and our own of when we first saw that.
type heartbeat struct{ at, seen time.Time }

// distribute has the workers do each range of scan, and passes their findings to merge once each, in order.
func (q *Queue) distribute(ctx context.Context, next job, scan ledger.ScanOptions, merge func(job, *findings) error) error {
	head, err := q.log.Head(ctx)
	if broken, ok := errors.AsType[*ledger.BrokenError](err); ok {
		head.Line = broken.Line // the worker that comes to it says so in its turn
	} else if err != nil {
		return err
	}
	first, last := max(scan.From, 1), min(cmp.Or(scan.To, head.Line), head.Line)
	size := cmp.Or(q.RangeSize, DefaultRangeSize)
	next.Version, next.To = build.Version(), first-1
	if q.journal != nil {
		next.Journal = q.journal.String()
	}
	d := &distribution{Queue: q, attended: time.Now()}
	config := &river.Config{Schema: schema, Logger: slog.New(slog.DiscardHandler)}
	if d.client, err = river.NewClient(riverpgxv5.New(q.pool.Pool), config); err != nil {
		return err
	}
	defer d.deleteJobs(ctx, ownJobs, q.id)
	defer everyHeartbeat(ctx, func(ctx context.Context) {
		_, _ = q.pool.Exec(ctx, renewLease, q.id) // await notices if the jobs are lost
		q.sweep(ctx)
	})()
	for next.To < last || len(d.ids) > 0 {
		var more []job
		for next.To < last && len(d.ids)+len(more) < mostQueued {
			next.From, next.To = next.To+1, next.To+min(size, last-next.To)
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

// checkHead makes sure that the chain which the workers judged is this log's. Its last hash fixes all of it.
func (q *Queue) checkHead(ctx context.Context, line int64, judged ledger.Digest) error {
	record, err := q.log.Record(ctx, line)
	if errors.Is(err, ledger.ErrNoRecord) || err == nil && record.Hash != judged {
		return &ledger.BrokenError{Line: line, Reason: "is not the record that a worker judged: the log changed meanwhile, or the worker has another"}
	}
	return err
}

// persist outlasts a restart of the database.
func persist(ctx context.Context, try func() error) error {
	for began := time.Now(); ; time.Sleep(10 * pollEvery) {
		if err := try(); err == nil || ctx.Err() != nil || errors.Is(err, river.ErrNotFound) || time.Since(began) > patience {
			return cmp.Or(ctx.Err(), err)
		}
	}
}

// insert may leave spare jobs if it has to try again. Nobody collects those, so they count for nothing.
func (d *distribution) insert(ctx context.Context, jobs []job) error {
	if len(jobs) == 0 {
		return nil
	}
	var wanted []river.InsertManyParams
	opts := &river.InsertOpts{Queue: d.name, MaxAttempts: mostAttempts, Tags: d.tags()}
	for _, j := range jobs {
		wanted = append(wanted, river.InsertManyParams{Args: j, InsertOpts: opts})
	}
	return persist(ctx, func() error {
		inserted, err := d.client.InsertMany(ctx, wanted)
		if err != nil {
			return err
		}
		for i, result := range inserted {
			d.ids, d.jobs = append(d.ids, result.Job.ID), append(d.jobs, jobs[i])
		}
		return nil
	})
}

const ownJobs = `tags[1] = $1`

// deleteJobs removes jobs, and with them what they quote of runs. Any that it cannot are swept once the command has ended.
func (d *distribution) deleteJobs(ctx context.Context, condition string, arg any) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_, _ = d.pool.Exec(ctx, `DELETE FROM `+jobsTable+` WHERE `+condition, arg)
}

// requeue replaces the jobs, after an erasure or a sweep has deleted them.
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

// await returns the findings of the first job.
func (d *distribution) await(ctx context.Context) (*findings, error) {
	const mostRequeues = 20
	for requeues := 0; ; time.Sleep(pollEvery) {
		var row *rivertype.JobRow
		err := persist(ctx, func() (err error) {
			if row, err = d.client.JobGet(ctx, d.ids[0]); err != nil {
				d.heartbeats = nil // the workers may have been cut off too
				return err
			}
			return d.checkWorkers(ctx)
		})
		if errors.Is(err, river.ErrNotFound) {
			requeues++
			if requeues > mostRequeues {
				return nil, errors.New("its job is deleted again and again")
			}
			if err := d.requeue(ctx); err != nil {
				return nil, err
			}
			continue
		} else if err != nil {
			return nil, err
		}
		if row.State == rivertype.JobStateCompleted {
			d.attended = time.Now()
			var text []byte
			found := new(findings)
			err := json.Unmarshal(row.Output(), &text)
			if err == nil {
				err = json.Unmarshal(text, found)
			}
			if err != nil {
				return nil, fmt.Errorf("a worker's report cannot be read: %w", err)
			}
			return found, nil
		}
		if row.FinalizedAt != nil {
			why := "its workers were lost"
			if n := len(row.Errors); n > 0 && row.Errors[n-1].Attempt == row.Attempt {
				why = row.Errors[n-1].Error
			}
			return nil, fmt.Errorf("given up at attempt %d: %s", row.Attempt, why)
		}
	}
}

const (
	selectRunning = `SELECT id, attempt, attempted_at FROM ` + jobsTable + ` WHERE id = ANY($1) AND state = 'running'`
	takeBack      = `UPDATE ` + jobsTable + ` SET
		state = (CASE WHEN attempt < max_attempts THEN 'available' ELSE 'discarded' END)::` + schema + `.river_job_state,
		finalized_at = CASE WHEN attempt >= max_attempts THEN now() END
		WHERE id = $1 AND attempt = $2 AND attempted_at = $3 AND state = 'running'`
)

// checkWorkers takes back the jobs of workers that have died. River would go by how long
// a job has run, and there is no time that is both quick and longer than every range.
func (d *distribution) checkWorkers(ctx context.Context) error {
	if time.Since(d.checked) < checkEvery {
		return nil
	}
	d.checked = time.Now()
	var running attempt
	var at time.Time
	heartbeats := map[attempt]heartbeat{}
	rows, _ := d.pool.Query(ctx, selectRunning, d.ids) // ForEachRow returns its error
	_, err := pgx.ForEachRow(rows, []any{&running.Job, &running.Number, &at}, func() error {
		last := d.heartbeats[running]
		if !last.at.Equal(at) {
			last = heartbeat{at: at, seen: time.Now()}
			d.attended = last.seen
		}
		heartbeats[running] = last
		return nil
	})
	d.heartbeats = heartbeats
	if err != nil {
		return err
	}
	for held, last := range heartbeats {
		if d.checked.Sub(last.seen) >= goneAfter<<max(held.Number-1, 0) {
			if _, err := d.pool.Exec(ctx, takeBack, held.Job, held.Number, last.at); err != nil {
				return err
			}
		}
	}
	if time.Since(d.attended) > unattendedAfter && !d.told && d.Unattended != nil {
		d.told = true
		d.Unattended()
	}
	return nil
}
