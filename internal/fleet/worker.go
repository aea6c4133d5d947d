package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/build"
	"github.com/reprise/reprise/ledger"
)

// Work runs jobs until ctx ends. Jobs in progress then get a few seconds to finish, or return to the queue.
func (q *Queue) Work(ctx context.Context, logger *slog.Logger) error {
	// One range uses every core. A second keeps them busy while the first waits for storage.
	const atOnce = 2
	workers := river.NewWorkers()
	river.AddWorker(workers, &worker{Queue: q, logger: logger})
	config := &river.Config{
		ID:              q.id,
		Schema:          schema,
		Workers:         workers,
		Queues:          map[string]river.QueueConfig{q.name: {MaxWorkers: atOnce}},
		Logger:          logger,
		FetchCooldown:   5 * time.Millisecond,
		JobTimeout:      -1,
		SoftStopTimeout: 5 * time.Second,
	}
	if q.pool.Proxied {
		// LISTEN needs a session of its own.
		config.PollOnly = true
		config.FetchPollInterval = 100 * time.Millisecond
	}
	client, err := river.NewClient(riverpgxv5.New(q.pool.Pool), config)
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	stopSweeping := everyHeartbeat(ctx, q.sweep)
	defer stopSweeping()
	logger.Info("working", "log", q.log.String(), "store", q.store.String(), "worker", q.id)
	<-client.Stopped()
	return nil
}

type worker struct {
	river.WorkerDefaults[job]
	*Queue
	logger *slog.Logger
}

// NextRetry retries after a second, because a user is waiting and the back ends have already retried with backoff.
func (*worker) NextRetry(*river.Job[job]) time.Time { return time.Now().Add(time.Second) }

func (w *worker) Work(ctx context.Context, j *river.Job[job]) error {
	switch {
	case j.Args.Version != build.Version():
		return river.JobCancel(fmt.Errorf("a worker runs reprise %s, not %s", build.Version(), j.Args.Version))
	case j.Args.Store != "" && j.Args.Store != w.store.String():
		return river.JobCancel(fmt.Errorf("a worker uses the store %s, not %s", w.store, j.Args.Store))
	}
	logger := w.logger.With("from", j.Args.From, "to", j.Args.To, "attempt", j.Attempt)
	logger.Info("range begun")
	var found findings
	items := newItemWriter()
	ctx, stop := w.heartbeat(ctx, j.ID)
	defer stop()
	err := found.noteError(w.runRange(ctx, &j.Args, &found, items))
	if errors.Is(err, errReportTooLarge) {
		return river.JobCancel(err)
	} else if err != nil {
		return err
	}
	if found.Items, err = items.finish(); err != nil {
		return err
	}
	text, err := json.Marshal(&found, allowInvalidUTF8)
	if err != nil {
		return err
	}
	if len(text) > maxFindingsBytes { // a backtest lists each changed row that a run used
		return river.JobCancel(errReportTooLarge)
	}
	logger.Info("range done")
	return river.RecordOutput(ctx, text)
}

// heartbeat updates a job's row every second until stop is called, to show the command that its worker is alive.
// The returned context ends if the job is deleted.
func (w *worker) heartbeat(ctx context.Context, id int64) (_ context.Context, stop func()) {
	jobCtx, cancel := context.WithCancel(ctx)
	stopBeating := everyHeartbeat(ctx, func(ctx context.Context) {
		tag, err := w.pool.Exec(ctx, `UPDATE `+jobsTable+` SET attempted_at = now() WHERE id = $1`, id)
		if err == nil && tag.RowsAffected() == 0 {
			cancel()
		}
	})
	return jobCtx, func() {
		stopBeating()
		cancel()
	}
}

// runRange replays or backtests a job's range. It puts the totals in found and the reported runs in items.
func (w *worker) runRange(ctx context.Context, j *job, found *findings, items *itemWriter) (err error) {
	scan := ledger.ScanOptions{From: j.From, To: j.To}
	if j.Draft == nil {
		found.Replay, err = reprise.Replay(ctx, w.log, w.store, reprise.ReplayOptions{
			Scan:   scan,
			Report: func(v reprise.Verdict) error { return items.add(&v) },
		})
		return err
	}
	artifact, err := j.draftArtifact()
	if err != nil {
		return err
	}
	draft, err := archive.Load(artifact)
	if err != nil {
		return err
	}
	var wanted selection
	if err := json.Unmarshal(j.Filter, &wanted); err != nil {
		return err
	}
	opts := reprise.BacktestOptions{Filter: wanted.Filter, Scan: scan}
	if wanted.EachRun {
		opts.Report = func(run *reprise.BacktestRun) error { return items.add(run) }
	}
	found.Backtest, err = reprise.Backtest(ctx, draft, w.log, w.store, opts)
	return err
}

// selection says which runs a backtest covers, and whether it reports each one.
type selection struct {
	Filter  reprise.Filter `json:"filter"`
	EachRun bool           `json:"each_run"`
}
