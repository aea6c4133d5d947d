package catalog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
)

const (
	// maxWaiting bounds the memory of the secrets that wait for a rewrite. Past it, storing waits instead.
	maxWaiting = 8 << 20
	// restFactor is how many times as long as a rewrite took the next one waits, so that a large recording with many
	// revelations spends little of its time on them.
	restFactor = 4
	retryAfter = time.Second
)

// A sweeper takes secrets out of the lines that an appender stored before they were known. It writes a copy of the file
// and renames it over the original, so the recording is whole at every moment. The storing goroutine calls its methods.
type sweeper struct {
	out *appender

	waiting   *redact.Sweep
	failed    []*redact.Sweep // to be tried again
	failure   error           // why they failed
	running   *rewrite
	attached  map[string]bool // what the appender has attached since that began
	restUntil time.Time
	latest    time.Time // when the operation began that began last
}

// collect notes what an operation that has just been redacted reveals.
func (s *sweeper) collect(redactor *redact.Redactor, began time.Time) {
	if began.After(s.latest) {
		s.latest = began
	}
	redactor.Collect(s.waiting, began, s.latest)
}

func (s *sweeper) hasWork() bool { return !s.waiting.Empty() || len(s.failed) > 0 }

// advance starts or completes a rewrite if it is time to. No line may be buffered.
func (s *sweeper) advance() {
	size := s.waiting.Size()
	for _, failed := range s.failed {
		size += failed.Size()
	}
	if size > maxWaiting && s.out.failure == nil {
		if err := s.finish(); err != nil {
			s.out.fail(err)
		}
		return
	}
	if s.running != nil {
		select {
		case <-s.running.done:
			s.complete()
		default:
		}
	} else if s.hasWork() && time.Now().After(s.restUntil) {
		s.start()
	}
}

// finish returns once everything that was revealed has been taken out, or cannot be.
func (s *sweeper) finish() error {
	if s.running != nil {
		s.complete()
	}
	if s.hasWork() {
		s.start()
		s.complete()
	}
	if s.failure != nil {
		return fmt.Errorf("a credential that a later request revealed may still be in %s, so do not share it: %w",
			filepath.Dir(s.out.path), s.failure)
	}
	return nil
}

// cancel is for a recording that is being discarded.
func (s *sweeper) cancel() {
	if s.running != nil {
		<-s.running.done
		s.running.release()
	}
}

func (s *sweeper) start() {
	sweeps := s.failed
	if !s.waiting.Empty() {
		sweeps = append(sweeps, s.waiting)
		s.waiting = new(redact.Sweep)
	}
	s.failed = nil
	s.attached = map[string]bool{}
	s.running = startRewrite(s.out.path, &s.out.size, sweeps)
}

// complete waits for the running rewrite, and puts its copy in the original's place.
func (s *sweeper) complete() {
	r := s.running
	<-r.done
	defer r.release()
	s.failure = r.err
	if s.failure == nil && r.copy != nil {
		s.failure = s.swap(r)
	}
	if s.failure == nil {
		s.failure = s.removeAttachments(r)
	}
	s.running = nil
	s.attached = nil
	s.restUntil = time.Now().Add(restFactor * time.Since(r.began))
	if s.failure != nil {
		s.failed = r.sweeps
		s.restUntil = s.restUntil.Add(retryAfter)
	}
}

func (s *sweeper) swap(r *rewrite) error {
	// If a sync of the original has failed, what was read from it cannot be trusted.
	if err := errors.Join(r.catchUp(), s.out.file.Sync()); err != nil {
		return err
	}
	// Windows renames no file that is open.
	if err := errors.Join(r.copy.Close(), r.original.Close()); err != nil {
		return err
	}
	var renameErr error
	err := s.out.file.reopen(func() { renameErr = durable.Rename(r.copy.Name(), s.out.path) })
	if err != nil {
		s.out.fail(err)
	}
	if renameErr != nil {
		return renameErr
	}
	s.out.size.Store(r.written)
	s.out.hash = r.hash
	return nil
}

// removeAttachments removes the attachments that no line has any more, once the rename is durable.
func (s *sweeper) removeAttachments(r *rewrite) error {
	if err := durable.SyncDir(filepath.Dir(s.out.path)); err != nil {
		return err
	}
	dir := recording.AttachmentsDir(s.out.path)
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		name := file.Name()
		if len(name) == 2*sha256.Size && !r.attached[name] && !s.attached[name] {
			err = errors.Join(err, durable.Remove(filepath.Join(dir, name)))
		}
	}
	return errors.Join(err, durable.SyncDir(dir))
}
