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
	"github.com/reprise/reprise/internal/build"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Work does jobs until ctx ends. It then has a few seconds to finish those in hand, and gives the rest back.
func (q *Queue) Work(ctx context.Context, logger *slog.Logger) error {
	// One range uses every core. A second fills the waits of the first.
	const atOnce = 2
	workers := river.NewWorkers()
	river.AddWorker(workers, &worker{Queue: q, logger: logger})
	config := &river.Config{
		ID: q.id, Schema: schema, Workers: workers, Queues: map[string]river.QueueConfig{q.name: {MaxWorkers: atOnce}},
		Logger: logger, FetchCooldown: 5 * time.Millisecond, JobTimeout: -1, SoftStopTimeout: 5 * time.Second,
	}
	if q.pool.Proxied {
		// LISTEN needs a session of its own.
		config.PollOnly, config.FetchPollInterval = true, 100*time.Millisecond
	}
	client, err := river.NewClient(riverpgxv5.New(q.pool.Pool), config)
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	defer everyHeartbeat(ctx, q.sweep)()
	logger.Info("working", "log", q.log.String(), "journal", q.journal.String(), "worker", q.id)
	<-client.Stopped()
	return nil
}

type worker struct {
	river.WorkerDefaults[job]
	*Queue
	logger *slog.Logger
}

// NextRetry is soon, since someone is waiting and the back ends have already been patient.
func (*worker) NextRetry(*river.Job[job]) time.Time { return time.Now().Add(time.Second) }

func (w *worker) Work(ctx context.Context, j *river.Job[job]) error {
	switch {
	case j.Args.Version != build.Version():
		return river.JobCancel(fmt.Errorf("a worker is reprise %s, not %s", build.Version(), j.Args.Version))
	case j.Args.Journal != "" && j.Args.Journal != w.journal.String():
		return river.JobCancel(fmt.Errorf("a worker has the journal %s, not %s", w.journal, j.Args.Journal))
	}
	logger := w.logger.With("from", j.Args.From, "to", j.Args.To, "attempt", j.Attempt)
	logger.Info("range begun")
	var found findings
	items := newItemWriter()
	wanted, stop := w.hold(ctx, j.ID)
	defer stop()
	err := found.keep(w.judge(wanted, &j.Args, &found, items))
	if errors.Is(err, errTooMuch) {
		return river.JobCancel(err)
	} else if err != nil {
		return err
	}
	if found.Items, err = items.finish(); err != nil {
		return err
	}
	text, err := json.Marshal(&found, anyText)
	if err != nil {
		return err
	}
	logger.Info("range done")
	return river.RecordOutput(ctx, text)
}

// hold shows the command that a job's worker is alive, until stop is called. wanted ends if the job is deleted.
func (w *worker) hold(ctx context.Context, id int64) (wanted context.Context, stop func()) {
	wanted, cancel := context.WithCancel(ctx)
	stopBeating := everyHeartbeat(ctx, func(ctx context.Context) {
		tag, err := w.pool.Exec(ctx, `UPDATE `+jobsTable+` SET attempted_at = now() WHERE id = $1`, id)
		if err == nil && tag.RowsAffected() == 0 {
			cancel()
		}
	})
	return wanted, func() {
		stopBeating()
		cancel()
	}
}

func (w *worker) judge(ctx context.Context, j *job, found *findings, items *itemWriter) (err error) {
	scan := ledger.ScanOptions{From: j.From, To: j.To}
	if j.Draft == nil {
		found.Replay, err = reprise.Replay(ctx, w.log, w.journal, reprise.ReplayOptions{
			Scan: scan, Report: func(v reprise.Verdict) error { return items.add(&v) },
		})
		return err
	}
	draft, err := rule.Load(j.Draft)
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
	found.Backtest, err = reprise.Backtest(ctx, draft, w.log, w.journal, opts)
	return err
}

// selection is which runs a backtest tries, and whether it reports each.
type selection struct {
	Filter  reprise.Filter `json:"filter"`
	EachRun bool           `json:"each_run"`
}
